"""Finding whole accelerations: the gate opens when the speed rises, and closes after a lull."""

import numpy as np

from drivenorm.jit import Record, helper
from drivenorm.pipeline.history import at_tick
from drivenorm.pipeline.signals import TICKS_PER_S
from drivenorm.pipeline.windows import TICKS_NEEDED_AFTER
from drivenorm_dbc.units import KMH_PER_MPS

LULL_TICKS = 2 * TICKS_PER_S  # a gear change does not end an acceleration

_RISING_MPS2 = 0.15  # less is the ripple of steady driving
_MIN_GAIN_MPS = 0.8
_MAX_TICKS = 120 * TICKS_PER_S  # what the history can hold, with the time before
_MEAN_LAG_TICKS = TICKS_PER_S // 2  # a one-second mean belongs to its middle
_LAG_TICKS = max(TICKS_NEEDED_AFTER - LULL_TICKS, TICKS_PER_S + _MEAN_LAG_TICKS)

GATE = np.dtype([("start", "i8"), ("end", "i8"), ("is_open", "i8"), ("spoilt_until", "i8")])


@helper
def has_gate_closed(gate: Record, history: Record, is_on_cruise: bool) -> bool:
    """Say whether `gate.start` to `gate.end` is now a whole acceleration of the driver's."""
    tick = history.tick_count - _LAG_TICKS
    mps2 = (_speed_mps(history, tick + TICKS_PER_S) - _speed_mps(history, tick - TICKS_PER_S)) / 2
    # An acceleration that touches a gap was only partly seen.
    if np.isnan(mps2):
        gate.spoilt_until = max(gate.spoilt_until, tick + 1)
    if is_on_cruise:
        gate.spoilt_until = history.tick_count
    if mps2 > _RISING_MPS2:
        if not gate.is_open:
            gate.is_open, gate.start = True, tick
        gate.end = tick + 1
    if not gate.is_open or (tick - gate.end < LULL_TICKS and tick - gate.start < _MAX_TICKS):
        return False
    gate.is_open = False
    gain_mps = _speed_mps(history, gate.end) - _speed_mps(history, gate.start)
    return bool(gain_mps > _MIN_GAIN_MPS and gate.start > gate.spoilt_until)


@helper
def _speed_mps(history: Record, tick: int) -> float:
    return float(history.mean_speed_kmh[at_tick(tick + _MEAN_LAG_TICKS)] / KMH_PER_MPS)
