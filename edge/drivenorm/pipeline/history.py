"""The last few seconds of speed and pedal, with their one-second means.

The means make whole km/h at 1 Hz and a fine signal at 100 Hz look alike. NaN spreads from a tick
to every mean that holds it, so nothing computed from them reaches across a gap.
"""

import numpy as np

from drivenorm.jit import Record, helper
from drivenorm.pipeline.signals import STANDSTILL_KMH, TICKS_PER_S
from drivenorm_dbc.units import KMH_PER_MPS

LENGTH = 2048  # a power of two; what a window does not need lets windows be cut late
_FILLED_TICKS = 20 * TICKS_PER_S  # longer than a window

HISTORY = np.dtype(
    [
        ("tick_count", "i8"),
        ("speed_kmh", "f8", LENGTH),
        ("pedal_pct", "f8", LENGTH),
        ("mean_speed_kmh", "f8", LENGTH),
        ("mean_pedal_pct", "f8", LENGTH),
        ("held_ticks", "i8", LENGTH),  # how long the speed had stayed the same
    ]
)


@helper
def ago(history: Record, ticks: int) -> int:
    """Return the place of the tick that came `ticks` before the latest."""
    return int((history.tick_count - ticks) & (LENGTH - 1))


@helper
def mean_acceleration_mps2(history: Record, from_s_ago: int, to_s_ago: int) -> float:
    earlier = history.mean_speed_kmh[ago(history, from_s_ago * TICKS_PER_S)]
    later = history.mean_speed_kmh[ago(history, to_s_ago * TICKS_PER_S)]
    return float((later - earlier) / (KMH_PER_MPS * (from_s_ago - to_s_ago)))


@helper
def remember(history: Record, speed_kmh: float, pedal_pct: float, rest_pct: float) -> None:
    if not history.tick_count:
        _fill(history, np.nan, np.nan)
    before = ago(history, 0)
    was_known = not np.isnan(history.speed_kmh[before] + history.pedal_pct[before])
    if speed_kmh < STANDSTILL_KMH and not was_known and not np.isnan(pedal_pct):
        # Take a standing vehicle to have stood for a while, so that its launch counts in full.
        _fill(history, speed_kmh, rest_pct)

    history.tick_count += 1
    now = ago(history, 0)
    is_held = speed_kmh == history.speed_kmh[before]
    history.held_ticks[now] = history.held_ticks[before] + 1 if is_held else 0
    history.speed_kmh[now] = speed_kmh
    history.pedal_pct[now] = pedal_pct
    speed_sum = pedal_sum = 0.0
    for ticks in range(TICKS_PER_S):
        speed_sum += history.speed_kmh[ago(history, ticks)]
        pedal_sum += history.pedal_pct[ago(history, ticks)]
    history.mean_speed_kmh[now] = speed_sum / TICKS_PER_S
    history.mean_pedal_pct[now] = pedal_sum / TICKS_PER_S


@helper
def _fill(history: Record, speed_kmh: float, pedal_pct: float) -> None:
    for ticks in range(_FILLED_TICKS):
        at = ago(history, ticks)
        history.speed_kmh[at] = history.mean_speed_kmh[at] = speed_kmh
        history.pedal_pct[at] = history.mean_pedal_pct[at] = pedal_pct
        history.held_ticks[at] = 0
