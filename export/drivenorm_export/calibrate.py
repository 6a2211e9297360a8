"""Setting a model's scales and interval by running the logger's pipeline on simulated drives."""

import math
from collections.abc import Iterator

import msgspec
import numpy as np

from drivenorm.model.bundle import Model
from drivenorm.model.calibration import Calibration
from drivenorm.pipeline.aggin import log_deviation
from drivenorm.pipeline.result import Z_90, summarize
from drivenorm.pipeline.signals import Rows
from drivenorm.pipeline.stream import Pipeline
from drivenorm.pipeline.tally import merged
from drivenorm.pipeline.trips import Trip
from drivenorm_dbc.errors import InputError
from drivenorm_training.corpus import varied_drives
from drivenorm_training.simulator.drive import follow_trace
from drivenorm_training.simulator.sensors import random_sensors
from drivenorm_training.simulator.vehicle import Vehicle

_DRIVER_COUNT = 60
_DRIVE_S = 1800
_COVERAGE = 0.9


def calibrate(model: Model) -> Calibration:
    rng = np.random.default_rng(0)
    drivers = [
        [
            trip
            for ticks in varied_drives(_DRIVE_S, rng)[-1]
            for trip in _trips(model, random_sensors(rng).record(ticks, rng))
        ]
        for _ in range(_DRIVER_COUNT)
    ]
    sums = merged(trip.tally for trips in drivers for trip in trips)[0]
    on_cycle = summarize(_trips(model, follow_trace(model.cycle.speed_kmh, Vehicle(), rng)), model)
    if on_cycle.relative_aggin is None:
        raise InputError(f"the cycle {model.cycle.name} cannot be a reference. {on_cycle.reason}")
    calibration = msgspec.structs.replace(
        model.calibration,
        effort_scale=1 / on_cycle.relative_aggin,
        typical_novelty=float(sums["novelty"] / sums["band_weight"].sum()),
    )
    misses = [miss for trips in drivers for miss in _misses(trips, model, calibration)]
    interval_scale = float(np.quantile(misses, _COVERAGE)) / Z_90
    return msgspec.structs.replace(calibration, interval_scale=interval_scale)


def _misses(trips: list[Trip], model: Model, calibration: Calibration) -> Iterator[float]:
    """How many deviations each of one driver's trips lies from their long-run score."""
    long_run = summarize(trips, model).aggin
    for trip in trips:
        if long_run and (aggin := summarize([trip], model).aggin):
            yield abs(math.log(aggin / long_run)) / log_deviation(trip.tally[0], calibration)


def _trips(model: Model, samples: Rows) -> list[Trip]:
    return Pipeline(model).feed_whole([samples])
