"""The gAE in torch, its data, and the simulator."""
