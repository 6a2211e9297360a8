"""Where the pedal rests: 0% in many cars, 14% in others.

The rest is the lowest level at which the pedal is often found while the vehicle slows or stands.
A plain minimum would be fooled for good by one zero from a sensor that is starting up.
"""

import numpy as np

from drivenorm.jit import Record, helper
from drivenorm.pipeline.history import ago, mean_acceleration_mps2
from drivenorm.pipeline.signals import TICKS_PER_S

MAX_REST_PCT = 30
PRESSED_PCT = 1.0  # above rest

_BINS_PER_PCT = 2
_BIN_COUNT = MAX_REST_PCT * _BINS_PER_PCT + 2  # with an empty bin at each end
_SLOWING_MPS2 = -0.3
_STANDING_TICKS = 3 * TICKS_PER_S  # of each stop, so that one long wait cannot outvote a drive
_MIN_SHARE_OF_COMMONEST = 0.15

REST = np.dtype(
    [
        ("is_known", "i8"),
        ("pct", "f8"),  # zero until it is known
        ("counts", "f8", _BIN_COUNT),
        ("sums_pct", "f8", _BIN_COUNT),
    ]
)


@helper
def above_rest_pct(pedal_pct: float, rest_pct: float) -> float:
    """TP: the pedal in percent of its travel above rest."""
    return 100 * max(pedal_pct - rest_pct, 0.0) / (100 - rest_pct)


@helper
def watch_rest(rest: Record, history: Record, standing_ticks: int) -> None:
    if standing_ticks:
        is_released, pedal_pct = standing_ticks <= _STANDING_TICKS, _pedal_pct(history, 0)
    else:
        is_released = mean_acceleration_mps2(history, 2, 0) < _SLOWING_MPS2
        pedal_pct = _pedal_pct(history, 3 * TICKS_PER_S // 2)  # the middle of that span
    if is_released and pedal_pct < MAX_REST_PCT:
        at = 1 + int(pedal_pct * _BINS_PER_PCT)
        rest.counts[at] += 1
        rest.sums_pct[at] += pedal_pct
        if not rest.is_known or history.tick_count % TICKS_PER_S == 0:
            _estimate(rest)


@helper
def _pedal_pct(history: Record, ticks_ago: int) -> float:
    return float(history.pedal_pct[ago(history, ticks_ago)])


@helper
def _estimate(rest: Record) -> None:
    commonest = 0.0
    for at in range(1, _BIN_COUNT - 1):
        commonest = max(commonest, _around(rest.counts, at))
    peak = 1
    while _around(rest.counts, peak) < _MIN_SHARE_OF_COMMONEST * commonest:
        peak += 1
    while peak < _BIN_COUNT - 2 and rest.counts[peak + 1] > rest.counts[peak]:
        peak += 1
    rest.pct = _around(rest.sums_pct, peak) / _around(rest.counts, peak)
    rest.is_known = True


@helper
def _around(bins: Record, at: int) -> float:
    return float(bins[at - 1] + bins[at] + bins[at + 1])
