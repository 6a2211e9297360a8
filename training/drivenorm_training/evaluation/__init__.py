"""How fair the score is: on simulated drivers, on recorded ones, and beside simpler scores."""
