"""The running sums that every figure of a result is read from.

They only ever add, so trips merge by addition. Sums over the pedal are kept as *moments*
(Σw, Σw·p, Σw·p²): the rest position, which is best known at the end of a trip, can then be taken
off every earlier tick too.
"""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from drivenorm.jit import Record, helper
from drivenorm.pipeline.rest import MAX_REST_PCT

Tally: TypeAlias = NDArray[np.void]  # of one element, since that is what kernels can write to

BAND_STARTS_KMH = (0.0, 15.0, 30.0, 45.0, 65.0)  # the cells of the reference cycle
BAND_COUNT = len(BAND_STARTS_KMH)
RDE_PARTS = ("urban", "rural", "motorway")
POWER_BINS, POWER_BIN_W_PER_KG = 80, 0.5

_BY_BAND, _BY_PART = (BAND_COUNT,), (len(RDE_PARTS),)
_SHAPES: dict[str, tuple[int, ...]] = {
    # Every tick.
    "ticks": (),
    "speed_ticks": (),
    "distance_m": (),
    "idle_ticks": (),
    "coast_ticks": (),
    "cruise_ticks": (),
    "fuel_ticks": (),
    "fuel_l": (),
    "fuel_distance_m": (),
    "pedal_moments": (MAX_REST_PCT + 1, 3),  # by whole percent; the last row takes the rest
    "harsh_accelerations": (),
    "harsh_brakings": (),
    # Every second.
    "part_s": _BY_PART,
    "part_distance_m": _BY_PART,
    "part_work_j_per_kg": _BY_PART,
    "part_power_counts": (len(RDE_PARTS), POWER_BINS),
    # Signs of a wrong signal or unit.
    "overspeed_ticks": (),
    "overtravel_ticks": (),
    "glitches": (),
    "speed_jumps": (),
    "launch_ticks": (),
    "accelerating_pedal_moments": (3,),
    "braking_pedal_moments": (3,),
    # Every window.
    "band_ticks": _BY_BAND,
    "band_weight": _BY_BAND,
    "band_moments": (BAND_COUNT, 3),  # weighted by the window's weight and squared factor
    "log_effort": (),  # weighted
    "doubt": (),  # weighted
    "novelty": (),  # weighted
    "speed_error_moments": (3,),
    # Every acceleration, from the gate's opening to its closing.
    "episodes": (),
    "episode_energy": (),
    "episode_products": (3,),  # Σweight², Σweight·energy, Σenergy²
}
TALLY = np.dtype([(name, "f8", shape) for name, shape in _SHAPES.items()])


def merged(tallies: Iterable[Tally]) -> Tally:
    total = np.zeros(1, TALLY)
    for tally in tallies:
        total.view(np.float64)[:] += tally.view(np.float64)
    return total


def zeroed_at_rest(tally: Tally, rest_pct: float) -> Tally:
    """Return the sums as they would be had the pedal rested at zero."""
    zeroed = tally.copy()
    for moments in (*zeroed["pedal_moments"][0], *zeroed["band_moments"][0]):
        weight, first, _ = moments
        if first > weight * rest_pct:
            first = (first - weight * rest_pct) * 100 / (100 - rest_pct)
            moments[1:] = first, energy_above_rest(moments, rest_pct)
        else:
            moments[1:] = 0
    return zeroed


@helper
def add_moments(moments: Record, value: float, weight: float) -> None:
    moments[0] += weight
    moments[1] += weight * value
    moments[2] += weight * value * value


@helper
def energy_above_rest(moments: Record, rest_pct: float) -> float:
    """Σw·TP², from the moments of the pedal as logged."""
    shifted = moments[2] - 2 * rest_pct * moments[1] + rest_pct * rest_pct * moments[0]
    return float(max(shifted, 0.0) * (100 / (100 - rest_pct)) ** 2)


@helper
def variance(moments: Record) -> float:
    if not moments[0]:
        return 0.0
    return float(max(moments[2] / moments[0] - (moments[1] / moments[0]) ** 2, 0.0))


@helper
def band_of(speed_kmh: float) -> int:
    band = -1
    for start_kmh in BAND_STARTS_KMH:
        band += speed_kmh >= start_kmh
    return band
