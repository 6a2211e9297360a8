"""The experiments of He, Zhang, Xu and Yu (doi 10.1631/FITEE.2000667), on simulated drivers."""
