"""The gAE's input: one window for each tick at which the driver accelerates with the pedal down.

Training and inference both get their windows here. The pedal enters only as a shape, divided by
its own mean, so the network cannot tell a light pedal map from a heavy one: twice the pedal is
always twice the normalized pedal.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drivenorm.jit import Record, helper
from drivenorm.pipeline.history import LENGTH, ago, mean_acceleration_mps2
from drivenorm.pipeline.rest import PRESSED_PCT, above_rest_pct
from drivenorm.pipeline.signals import IMPOSSIBLE_MPS2, TICKS_PER_S

BEFORE_S, AFTER_S = 10, 5
SPEED_SCALE_KMH = 50.0

_SPAN_S = BEFORE_S + AFTER_S
MAX_LATE_TICKS = LENGTH - 2 * _SPAN_S * TICKS_PER_S
_MAX_FEATURE_MPS2 = 4.0
_MIN_GATE_MPS2 = 0.1  # less is the ripple of steady driving
_MAX_FEATURE_KMH = 200.0

# Columns of `features`: what the network sees. A bundle lists these names as its contract.
FEATURE_NAMES = (
    "speed",
    "cycle_speed",
    "gate",
    *(f"acceleration{second + 0.5:+}s" for second in range(-BEFORE_S, AFTER_S)),
    *(f"pedal_shape{second:+}s" for second in range(-BEFORE_S, AFTER_S + 1)),
)
SPEED_FEATURE, CYCLE_SPEED_FEATURE, GATE_FEATURE, FIRST_ACCELERATION = range(4)
FIRST_PEDAL_SHAPE = FIRST_ACCELERATION + _SPAN_S

# Columns of `moments`: the middle of each window, in real units.
MOMENT_COLUMN_COUNT = 4
MOMENT_TICK, MOMENT_SPEED_KMH, MOMENT_PEDAL_PCT, MOMENT_REST_PCT = range(MOMENT_COLUMN_COUNT)


@dataclass(frozen=True, slots=True)
class Windows:
    """Buffers whose first rows hold the latest windows."""

    features: NDArray[np.float32]
    moments: NDArray[np.float64]

    @classmethod
    def allocate(cls, capacity: int) -> "Windows":
        features = np.zeros((capacity, len(FEATURE_NAMES)), np.float32)
        return cls(features, np.zeros((capacity, MOMENT_COLUMN_COUNT)))


@helper
def cut_windows(
    history: Record,
    tick_count: int,
    rest_pct: float,
    cycle_top_kmh: float,
    features: NDArray[np.float32],
    moments: NDArray[np.float64],
    row: int,
) -> int:
    """Cut the windows that end at the last `tick_count` ticks. Return the next free row."""
    history.tick_count -= tick_count
    for _ in range(tick_count):
        history.tick_count += 1
        row += _cut_window(history, rest_pct, cycle_top_kmh, features[row], moments[row])
    return row


@helper
def _cut_window(
    history: Record, rest_pct: float, cycle_top_kmh: float, features: Record, moment: Record
) -> bool:
    """Fill one row of each kind. Return whether the window passed the gate."""
    middle = ago(history, AFTER_S * TICKS_PER_S)
    gate_mps2 = mean_acceleration_mps2(history, AFTER_S + 1, AFTER_S - 1)
    pedal_pct = history.mean_pedal_pct[middle]
    if not (gate_mps2 > _MIN_GATE_MPS2 and above_rest_pct(pedal_pct, rest_pct) > PRESSED_PCT):
        return False
    if not (_fill_accelerations(history, features) and _fill_shape(history, rest_pct, features)):
        return False
    speed_kmh = history.mean_speed_kmh[middle]
    features[SPEED_FEATURE] = min(speed_kmh, _MAX_FEATURE_KMH) / SPEED_SCALE_KMH
    # The window is paired with the moment at which the cycle accelerates at the nearest speed.
    features[CYCLE_SPEED_FEATURE] = min(speed_kmh, cycle_top_kmh) / SPEED_SCALE_KMH
    features[GATE_FEATURE] = min(gate_mps2, _MAX_FEATURE_MPS2)
    moment[MOMENT_TICK] = history.tick_count
    moment[MOMENT_SPEED_KMH] = speed_kmh
    moment[MOMENT_PEDAL_PCT] = pedal_pct
    moment[MOMENT_REST_PCT] = rest_pct
    return True


@helper
def _fill_accelerations(history: Record, features: Record) -> bool:
    for second in range(_SPAN_S):
        mps2 = mean_acceleration_mps2(history, _SPAN_S - second, _SPAN_S - second - 1)
        if not abs(mps2) < IMPOSSIBLE_MPS2:
            return False
        features[FIRST_ACCELERATION + second] = min(
            max(mps2, -_MAX_FEATURE_MPS2), _MAX_FEATURE_MPS2
        )
    return True


@helper
def _fill_shape(history: Record, rest_pct: float, features: Record) -> bool:
    total_pct = 0.0
    for second in range(_SPAN_S + 1):
        pedal_pct = history.mean_pedal_pct[ago(history, (_SPAN_S - second) * TICKS_PER_S)]
        if np.isnan(pedal_pct):
            return False
        pressed_pct = max(pedal_pct - rest_pct, 0.0)
        features[FIRST_PEDAL_SHAPE + second] = pressed_pct
        total_pct += pressed_pct
    for second in range(_SPAN_S + 1):
        features[FIRST_PEDAL_SHAPE + second] *= (_SPAN_S + 1) / total_pct
    return True
