"""What a log and a DBC hold, and which of their signals are the speed, the pedal and the rest."""
