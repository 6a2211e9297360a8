"""Setting a model's scales and interval by running the logger's pipeline on simulated drives."""

import math

import msgspec
import numpy as np

from drivenorm.model.bundle import Model
from drivenorm.model.calibration import Calibration
from drivenorm.pipeline.aggin import sampling_variance
from drivenorm.pipeline.result import summarize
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
_COVERAGE, _Z = 0.9, 1.645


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
    return msgspec.structs.replace(
        model.calibration,
        effort_scale=1 / on_cycle.relative_aggin,
        road_deviation=_road_deviation(drivers, model),
        typical_novelty=float(sums["novelty"] / sums["band_weight"].sum()),
    )


def _road_deviation(drivers: list[list[Trip]], model: Model) -> float:
    """The least that makes 90% of the trips' intervals hold their driver's long-run score."""
    needed_variances = []
    for trips in drivers:
        long_run = summarize(trips, model).aggin
        for trip in trips:
            if long_run and (aggin := summarize([trip], model).aggin):
                miss = math.log(aggin / long_run) / _Z
                needed_variances.append(miss**2 - sampling_variance(trip.tally[0]))
    return math.sqrt(max(np.quantile(needed_variances, _COVERAGE), 1e-4))


def _trips(model: Model, samples: Rows) -> list[Trip]:
    return Pipeline(model).feed_whole([samples])
