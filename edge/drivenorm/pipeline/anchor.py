"""Tying a network to a reference cycle, by scoring a drive that tracks the cycle exactly."""

import math
from dataclasses import replace

import numpy as np

from drivenorm.model.cycle import Cycle
from drivenorm.model.parts import Anchor, Model
from drivenorm.pipeline.estimates import estimate_motion, estimate_pedal
from drivenorm.pipeline.signals import COLUMN_COUNT, PEDAL, SPEED, TIME, Rows
from drivenorm.pipeline.stream import Pipeline
from drivenorm.pipeline.tally import stacked
from drivenorm_dbc.errors import InputError
from drivenorm_dbc.units import KMH_PER_MPS

# A mid-size saloon at full pedal, and its driver, who follows the cycle without its ripple.
_LAUNCH_MPS2, _POWER_W_PER_KG = 5.0, 85.0
_FOOT_SMOOTHING = np.array([1, 2, 1]) / 4


def anchored(model: Model) -> Model:
    samples = tracking_samples(model.cycle)
    trips = stacked(trip.tally for trip in Pipeline(model).feed_whole([samples]))
    if not trips["pedal_evidence_ticks"].any():
        raise InputError(
            f"the cycle {model.cycle.name} cannot be a reference: it has no whole acceleration."
        )
    own_aggin = float(np.mean(samples[:, PEDAL] ** 2 * model.cycle.is_accelerating))
    log_ntp2 = estimate_pedal(trips, model.calibration).log
    motion = estimate_motion(trips, model.calibration).log
    return replace(model, anchor=Anchor(motion, own_aggin / math.exp(log_ntp2)))


def tracking_samples(cycle: Cycle) -> Rows:
    """The cycle in a car whose pedal gives a share of the force that it has at each speed."""
    samples = np.full((len(cycle.speed_kmh), COLUMN_COUNT), np.nan)
    samples[:, TIME], samples[:, SPEED] = np.arange(len(samples)), cycle.speed_kmh
    is_driven = (cycle.speed_kmh > 0) | cycle.is_accelerating
    power_share = cycle.speed_kmh / KMH_PER_MPS * _LAUNCH_MPS2 / _POWER_W_PER_KG
    travel = cycle.force_mps2 * np.hypot(1, power_share) / _LAUNCH_MPS2
    samples[:, PEDAL] = 100 * np.convolve(travel.clip(0, 1) * is_driven, _FOOT_SMOOTHING)[1:-1]
    return samples
