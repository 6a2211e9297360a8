"""A closed-loop simulator: a driver of known style works a vehicle's pedal along a road.

It needs no torch, so `demo` and `simulate` run in the base install.
"""
