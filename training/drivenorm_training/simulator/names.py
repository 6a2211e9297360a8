"""What can be asked of the simulator. Kept apart so that `--help` need not load numba."""

STYLES = ("mild", "moderate", "aggressive")
ROADS = ("city", "jam", "suburb", "hills", "motorway")
VEHICLES = ("saloon", "hatchback", "electric", "pickup", "van")
