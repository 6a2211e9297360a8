"""The two log scores of some trips, each with how far it may be from the driver's long-run value.

Three things make a score stray: which accelerations happened to come, what the day and its traffic
were like, and kinds of road that were not driven. More driving shrinks the first two.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from drivenorm.model.calibration import Calibration
from drivenorm.pipeline.aggin import PedalReader
from drivenorm.pipeline.signals import TICKS_PER_S
from drivenorm.pipeline.tally import (
    TOTAL,
    WEIGHT,
    WEIGHT2,
    WEIGHT2_VALUE,
    WEIGHT2_VALUE2,
    Tally,
    merged,
)

_Floats: TypeAlias = NDArray[np.float64]

Z_90 = 1.645  # deviations to either end of a 90% interval

_ACCELERATION_DEVIATION = 0.5  # of a log score from a single acceleration
_SPELL_TICKS = 3600 * TICKS_PER_S  # a longer trip meets as many kinds of traffic as several
_PRIOR_TRIPS = 6  # the population's scatter between trips counts for this many of a driver's own


class Estimate(NamedTuple):
    log: float
    deviation: float

    def interval(self) -> tuple[float, float, float]:
        """The log score, and the two ends of its 90% interval."""
        return self.log, self.log - Z_90 * self.deviation, self.log + Z_90 * self.deviation


def estimate_motion(trips: Tally, calibration: Calibration) -> Estimate:
    """`trips` has one element for each trip, and some have accelerations."""
    by_situation = trips["motion_evidence"][:, :, WEIGHT].sum(axis=0)
    unlike = by_situation / by_situation.sum() - calibration.situation_shares
    own = _mean_motion(trips["motion_evidence"].sum(axis=1), trips["ticks"], calibration)
    road_variance = unlike**2 @ calibration.situation_variances
    return Estimate(own.log, math.sqrt(own.deviation**2 + road_variance))


def estimate_situation(trips: Tally, situation: int, calibration: Calibration) -> Estimate:
    return _mean_motion(trips["motion_evidence"][:, situation], trips["ticks"], calibration)


def estimate_pedal(trips: Tally, calibration: Calibration) -> Estimate:
    reader = PedalReader(calibration)
    trips = trips[trips["pedal_evidence"][:, WEIGHT] > 0]
    each = [reader.read(trips[at : at + 1]) for at in range(len(trips))]
    whole = reader.read(merged(trips)) if len(trips) > 1 else each[0]
    own_variance = _variance_of_mean(
        np.array([reading.log_ntp2 for reading in each]),
        trips["pedal_evidence"],
        trips["ticks"],
        calibration.pedal_trip_variance,
    )
    road_variance = calibration.pedal_unit_variance * whole.leverage
    return Estimate(whole.log_ntp2, math.sqrt(own_variance + road_variance))


def _mean_motion(evidence: _Floats, ticks: _Floats, calibration: Calibration) -> Estimate:
    has_evidence = evidence[:, WEIGHT] > 0
    evidence, ticks = evidence[has_evidence], ticks[has_evidence]
    logs = evidence[:, TOTAL] / evidence[:, WEIGHT]
    own_variance = _variance_of_mean(logs, evidence, ticks, calibration.motion_trip_variance)
    mean = evidence[:, TOTAL].sum() / evidence[:, WEIGHT].sum()
    return Estimate(float(mean), math.sqrt(own_variance))


def _variance_of_mean(
    logs: _Floats, evidence: _Floats, ticks: _Floats, trip_variance: float
) -> float:
    """Of the weighted mean of the trips' log scores."""
    variances = sampling_variances(evidence) + trip_variance / np.maximum(ticks / _SPELL_TICKS, 1)
    shares = evidence[:, WEIGHT] / evidence[:, WEIGHT].sum()
    # Some drivers are steadier than others, which several trips begin to show.
    misfit = ((logs - shares @ logs) ** 2 / variances).sum()
    unsteadiness = (_PRIOR_TRIPS + misfit) / (_PRIOR_TRIPS + len(logs) - 1)
    return float(unsteadiness * (shares**2 @ variances))


def sampling_variances(evidence: _Floats) -> _Floats:
    """Of each row's weighted mean, from the scatter of its accelerations."""
    weight = evidence[:, WEIGHT]
    mean = evidence[:, TOTAL] / weight
    spread = evidence[:, WEIGHT2_VALUE2] - mean * (
        2 * evidence[:, WEIGHT2_VALUE] - mean * evidence[:, WEIGHT2]
    )
    # A handful of accelerations can agree by luck, so one more of typical scatter joins them.
    mean_share = evidence[:, WEIGHT2] / weight**2
    return np.asarray(spread.clip(0) / weight**2 + (_ACCELERATION_DEVIATION * mean_share) ** 2)
