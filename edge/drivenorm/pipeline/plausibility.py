"""Telling a wrong signal or unit from a real drive, so that it never gets a score."""

import math

from drivenorm.jit import Record, helper
from drivenorm.pipeline.history import ago, mean_acceleration_mps2
from drivenorm.pipeline.signals import IMPOSSIBLE_MPS2, TICKS_PER_S
from drivenorm.pipeline.tally import add_moments, variance

MAX_SPEED_KMH = 300
MAX_PEDAL_PCT = 125

_GLITCH_SHARE = 0.01  # of the ticks; fewer than this are dropouts, not a wrong signal
_ACCELERATING_MPS2, _BRAKING_MPS2 = 0.5, -1.0
_MIN_TICKS = 10 * TICKS_PER_S
_MIN_CONTRAST = 0.3  # between the pedal when accelerating and when braking, in deviations


@helper
def count_signs(tally: Record, history: Record) -> None:
    tally.speed_jumps += abs(mean_acceleration_mps2(history, 1, 0)) > IMPOSSIBLE_MPS2
    mps2 = mean_acceleration_mps2(history, 2, 0)
    pedal_pct = history.mean_pedal_pct[ago(history, TICKS_PER_S)]
    if pedal_pct >= 0 and mps2 > _ACCELERATING_MPS2:
        add_moments(tally.accelerating_pedal_moments, pedal_pct, 1.0)
    elif pedal_pct >= 0 and mps2 < _BRAKING_MPS2:
        add_moments(tally.braking_pedal_moments, pedal_pct, 1.0)


def find_fault(sums: Record) -> str | None:
    """Say what is wrong with the signals, if anything."""
    tolerated = _GLITCH_SHARE * sums["speed_ticks"]
    if sums["overspeed_ticks"] > tolerated:
        return (
            f"The speed is often over {MAX_SPEED_KMH} km/h. Check its signal and its unit: "
            "km/h read as m/s comes out 3.6 times too high."
        )
    if sums["speed_jumps"] > 2 * tolerated + _MIN_TICKS:
        return "The speed jumps as no vehicle can. Check its signal, its unit and the DBC."
    if sums["overtravel_ticks"] > tolerated:
        return (
            f"The pedal is often over {MAX_PEDAL_PCT}%. Check its signal and its unit: "
            "it may count 0-255, or be a percentage read as a fraction."
        )
    accelerating, braking = sums["accelerating_pedal_moments"], sums["braking_pedal_moments"]
    if accelerating[0] < _MIN_TICKS:
        return None
    if accelerating[1] <= accelerating[0]:
        return (
            "The pedal stays under 1% while the vehicle accelerates. Check its signal and its "
            "unit: a pedal that runs from 0 to 1 has the unit `fraction`."
        )
    if braking[0] >= _MIN_TICKS:
        contrast_pct = accelerating[1] / accelerating[0] - braking[1] / braking[0]
        deviation_pct = math.sqrt((variance(accelerating) + variance(braking)) / 2)
        if contrast_pct <= _MIN_CONTRAST * deviation_pct + 1e-6:
            return (
                "The pedal is no further down when accelerating than when braking. "
                "Check that the signal is the accelerator pedal."
            )
    return None
