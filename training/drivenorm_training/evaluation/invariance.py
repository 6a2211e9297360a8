"""What must not move the score: the sensors, a wait, and for the relative score the vehicle."""

from collections.abc import Callable, Sequence

import numpy as np

from drivenorm.model.parts import Model
from drivenorm.pipeline.signals import BREAK, PEDAL, SPEED, TICKS_PER_S, TIME, Rows
from drivenorm_training.evaluation.estimators import score
from drivenorm_training.evaluation.studies import Drive
from drivenorm_training.simulator.drive import simulate_named
from drivenorm_training.simulator.names import ROADS, STYLES, VEHICLES
from drivenorm_training.simulator.sensors import Sensors

_PARKED_TICKS = 120 * TICKS_PER_S


def _through(sensors: Sensors) -> Callable[[Rows], Rows]:
    return lambda ticks: sensors.record(ticks, np.random.default_rng(0))


def _parked_first(ticks: Rows) -> Rows:
    parked = np.repeat(ticks[:1], _PARKED_TICKS, axis=0)
    parked[:, TIME] -= np.arange(_PARKED_TICKS, 0, -1) / TICKS_PER_S
    parked[:, [SPEED, PEDAL]] = 0
    return np.vstack([parked, ticks])


def _heavier_foot(ticks: Rows) -> Rows:
    heavier = ticks.copy()
    heavier[:, PEDAL] = np.minimum(1.2 * ticks[:, PEDAL], 100)
    return heavier


CHANGES: dict[str, Callable[[Rows], Rows]] = {
    "1 Hz, whole km/h": _through(Sensors(period_s=1, speed_step_kmh=1)),
    "pedal resting at 14%": _through(Sensors(rest_pct=14)),
    "two minutes parked first": _parked_first,
    "1.2 times the pedal": _heavier_foot,
}


def changed_score_ratios(drives: Sequence[Drive], model: Model) -> dict[str, list[float]]:
    """For each change, each drive's AggIn after it over its AggIn before."""
    before = np.array([score(drive.samples, model).aggin for drive in drives], float)
    return {
        name: (
            np.array([score(change(d.samples), model).aggin for d in drives], float) / before
        ).tolist()
        for name, change in CHANGES.items()
    }


def vehicle_spreads(model: Model, duration_s: float, seed: int) -> list[tuple[float, float]]:
    """For drivers of each style: how far AggIn and relative AggIn stray between five vehicles.

    Each is the largest departure from the driver's mean, over all five roads together.
    """
    spreads = []
    for number, style in enumerate(STYLES * 2):
        scores = []
        for vehicle in VEHICLES:
            drives = [simulate_named(style, r, vehicle, duration_s, seed + number) for r in ROADS]
            result = score(np.vstack([row for ticks in drives for row in (ticks, BREAK)]), model)
            scores.append((result.aggin, result.relative_aggin))
        table = np.array(scores, float)
        aggin, relative = np.abs(table / table.mean(axis=0) - 1).max(axis=0).tolist()
        spreads.append((aggin, relative))
    return spreads
