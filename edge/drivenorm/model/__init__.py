"""A trained model as the logger uses it: network, reference cycle and calibration, in a bundle."""
