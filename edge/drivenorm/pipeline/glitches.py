"""Bridging a speed that leaps away for a moment, such as a lone 0xFF or a dropout to zero.

The one-second means would thin it to an acceleration that a vehicle could have. A leap that lasts
shows in them, and no window reaches across it.
"""

import numpy as np

from drivenorm.jit import Record, helper
from drivenorm.pipeline.history import ago
from drivenorm.pipeline.signals import IMPOSSIBLE_MPS2, TICKS_PER_S
from drivenorm_dbc.units import KMH_PER_MPS

_NOISE_KMH = 8.0
_MAX_KMH_PER_TICK = IMPOSSIBLE_MPS2 * KMH_PER_MPS / TICKS_PER_S
_MAX_BRIDGED_TICKS = 5

GLITCH = np.dtype([("ticks", "i8"), ("limit_kmh", "f8")])


@helper
def bridged_kmh(glitch: Record, history: Record, tally: Record, speed_kmh: float) -> float:
    """Return the speed to go by: the one before, until a leap has lasted."""
    before = ago(history, 0)
    before_kmh = float(history.speed_kmh[before]) if history.tick_count else np.nan
    if not glitch.ticks:
        # A slow signal is a staircase, whose steps may be as high as they were long.
        held_ticks = min(history.held_ticks[before], _MAX_BRIDGED_TICKS)
        glitch.limit_kmh = _NOISE_KMH + _MAX_KMH_PER_TICK * held_ticks
    leap_kmh = abs(speed_kmh - before_kmh)
    if leap_kmh > glitch.limit_kmh and glitch.ticks < _MAX_BRIDGED_TICKS:
        glitch.ticks += 1
        return before_kmh
    tally.glitches += glitch.ticks > 0 and leap_kmh <= glitch.limit_kmh
    glitch.ticks = 0
    return speed_kmh
