"""Smoothing a signal until it looks the same through any sensor.

The slope of a line between two samples is the true slope's mean over a period, which is a blur of
variance period²/12. A triangle of half-width h adds h²/6. So the slower the sensor, the narrower
the triangle, and their sum stays the same.
"""

import math

import numpy as np

from drivenorm.jit import helper
from drivenorm.pipeline.history import at_tick
from drivenorm.pipeline.signals import TICKS_PER_S, Rows

MAX_PERIOD_S = 2.5  # a slower sensor blurs more than can be allowed for

_MIN_HALF_WIDTH_S = 0.2


@helper
def is_too_slow(period_s: float) -> bool:
    return period_s > MAX_PERIOD_S + 1 / TICKS_PER_S  # a period is known only to a tick


@helper
def half_width_ticks(blur_s: float, period_s: float, missed_moves_s: float) -> float:
    """`missed_moves_s` allows for a signal that also moves and comes back between samples."""
    remaining_s2 = blur_s**2 - period_s**2 / 2 - missed_moves_s * min(period_s, 1.0)
    return TICKS_PER_S * math.sqrt(max(remaining_s2, _MIN_HALF_WIDTH_S**2))


@helper
def blurred(ring: Rows, tick: int, half_ticks: float) -> float:
    """One tick of a signal in the history. It is known if that tick is."""
    if np.isnan(ring[at_tick(tick)]):
        return np.nan
    total = weights = 0.0
    for offset in range(-int(half_ticks), int(half_ticks) + 1):
        value = ring[at_tick(tick + offset)]
        if not np.isnan(value):
            total += (half_ticks - abs(offset)) * value
            weights += half_ticks - abs(offset)
    return total / weights
