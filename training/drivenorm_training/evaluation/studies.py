"""Sets of drives in which each driver drives several times."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drivenorm.pipeline.signals import Rows
from drivenorm_dbc.errors import InputError
from drivenorm_dbc.plan import DecodePlan
from drivenorm_training.folders import driver_paths, entries_of, samples_in
from drivenorm_training.simulator.drive import simulate_named
from drivenorm_training.simulator.names import ROADS, STYLES

DRIVERS_PER_STYLE = 6


@dataclass(frozen=True)
class Drive:
    driver: str
    road: str
    style: str | None
    samples: Rows


@dataclass(frozen=True)
class Study:
    name: str
    drives: list[Drive]


def simulated_study(duration_s: float, seed: int, has_leaders: bool = True) -> Study:
    """Eighteen drivers of one vehicle on five roads."""
    styles = [style for style in STYLES for _ in range(DRIVERS_PER_STYLE)]
    first_seed = seed * len(styles)
    drives = [
        Drive(
            f"{style}-{number}",
            road,
            style,
            simulate_named(style, road, "saloon", duration_s, first_seed + number, has_leaders),
        )
        for number, style in enumerate(styles)
        for road in ROADS
    ]
    return Study(f"simulated, {'behind other vehicles' if has_leaders else 'free traffic'}", drives)


def recorded_study(root: Path, plan: DecodePlan | None, warn: Callable[[str], None]) -> Study:
    """Read `ROOT/<driver>/<drive>`, or `ROOT/<drive>` of one driver.

    A driver's folder that starts with a style (`mild-3`) is of that style, and a drive that is
    named after a road (`jam.csv`) is on that road.
    """
    if not root.is_dir():
        raise InputError(f"{root}: is no folder. Give one with a folder of drives for each driver.")
    drives = []
    for driver in driver_paths(root):
        style = next((style for style in STYLES if driver.name.startswith(style)), None)
        for path in entries_of(driver):
            if batches := list(samples_in(path, root, plan, warn)):
                drives.append(
                    Drive(driver.name, path.name.partition(".")[0], style, np.vstack(batches))
                )
    return Study(root.resolve().name, drives)
