"""Fuel: measured where the vehicle sends it, and a modelled index that the road cannot move.

The index is the fuel that a typical petrol car burns on the reference cycle when it changes
speed as hard as this driver accelerates, over what it burns when it tracks the cycle exactly.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from drivenorm.jit import Record
from drivenorm.model.cycle import Cycle, road_load_mps2
from drivenorm_dbc.units import KMH_PER_MPS

_Floats: TypeAlias = NDArray[np.float64]

_MIN_DISTANCE_M = 100

# Round figures for a mid-size car with a warm two-litre engine. None is fitted to data.
_MASS_KG = 1600
_ROTATING_MASS_FACTOR = 1.05
_DRIVELINE_EFFICIENCY, _INDICATED_EFFICIENCY = 0.88, 0.4
_FRICTION_FUEL_J_PER_REV = 450
PETROL_J_PER_L = 32e6
_IDLE_RPM, _RPM_PER_KMH = 750, 12
_DOWNSHIFT_NM = 130
_FUEL_CUT_FROM_KMH = 25

_HARDNESSES = 2 ** np.linspace(-0.75, 2, 12)  # of changes of speed, against the cycle's own


@dataclass(frozen=True)
class Fuel:
    """Each name says whether its figure is measured or modelled."""

    measured_l: float | None
    measured_l_per_100km: float | None
    modelled_index: float | None

    @classmethod
    def from_sums(cls, sums: Record, cycle: Cycle, relative_aggin: float | None) -> Self:
        litres, distance_m = float(sums["fuel_l"]), float(sums["fuel_distance_m"])
        return cls(
            litres if sums["fuel_ticks"] else None,
            1e5 * litres / distance_m if distance_m >= _MIN_DISTANCE_M else None,
            None if relative_aggin is None else modelled_index(cycle, relative_aggin),
        )


def modelled_index(cycle: Cycle, relative_aggin: float) -> float:
    return float(np.interp(relative_aggin, *_index_curve(cycle)))


def modelled_litres(speed_mps: _Floats, step_s: _Floats | float = 1.0) -> _Floats:
    """The fuel for each step between two speeds: the engine's friction, plus its work."""
    mean_mps = _midpoints(speed_mps)
    mean_kmh = mean_mps * KMH_PER_MPS
    mps2 = _ROTATING_MASS_FACTOR * np.diff(speed_mps) / step_s + road_load_mps2(mean_mps)
    engine_w = _MASS_KG * np.maximum(mps2, 0) * mean_mps / _DRIVELINE_EFFICIENCY
    revs_per_s = np.maximum(
        (_IDLE_RPM + _RPM_PER_KMH * mean_kmh) / 60, engine_w / (2 * np.pi * _DOWNSHIFT_NM)
    )
    fuel_w = _FRICTION_FUEL_J_PER_REV * revs_per_s + engine_w / _INDICATED_EFFICIENCY
    is_cut = (mps2 < 0) & (mean_kmh > _FUEL_CUT_FROM_KMH)
    return np.where(is_cut, 0, fuel_w) * step_s / PETROL_J_PER_L


def driven_cycle(cycle: Cycle, hardness: float) -> tuple[_Floats, _Floats]:
    """Drive the cycle's route with every change of speed `hardness` times as hard.

    Return the speed in m/s at each place where the cycle has a sample, and the seconds from one
    place to the next. Stops stay where they are, and last as long.
    """
    cycle_mps = cycle.speed_kmh / KMH_PER_MPS
    # Slowing down is speeding up, seen from the route's end.
    speed_mps = _accelerated(_accelerated(cycle_mps, hardness)[::-1], hardness)[::-1]
    mean_mps, step_m = _midpoints(speed_mps), _midpoints(cycle_mps)
    return speed_mps, np.divide(
        step_m, mean_mps, out=np.ones_like(step_m), where=step_m * mean_mps > 0
    )


def relative_aggin_at(cycle: Cycle, hardness: float) -> float:
    """The pedal energy of such accelerations, if the pedal is in proportion to the force."""
    mps2 = cycle.acceleration_mps2[cycle.is_accelerating]
    load_mps2 = road_load_mps2(cycle.speed_kmh[cycle.is_accelerating] / KMH_PER_MPS)
    return float(np.sum((hardness * mps2 + load_mps2) ** 2) / np.sum((mps2 + load_mps2) ** 2))


@lru_cache(maxsize=4)
def _index_curve(cycle: Cycle) -> tuple[_Floats, _Floats]:
    litres = [modelled_litres(*driven_cycle(cycle, hardness)).sum() for hardness in _HARDNESSES]
    return (
        np.array([relative_aggin_at(cycle, hardness) for hardness in _HARDNESSES]),
        np.array(litres) / modelled_litres(cycle.speed_kmh / KMH_PER_MPS).sum(),
    )


def _accelerated(speed_mps: _Floats, hardness: float) -> _Floats:
    """Who reaches an acceleration's top speed early holds it; who is late stays slower."""
    # Over the same distance, the gain in v² is in proportion to the acceleration.
    gains = np.maximum(np.diff(speed_mps**2, prepend=speed_mps[0] ** 2), 0)
    tops = np.flatnonzero(np.append(gains[1:] == 0, True))
    next_top = tops[np.searchsorted(tops, np.arange(len(gains)))]
    ceiling = np.where(gains > 0, speed_mps[next_top], speed_mps) ** 2
    # v²[i] = min(v²[i − 1] + hardness × gains[i], ceiling[i]), without the loop.
    gained = hardness * np.cumsum(gains)
    squares = gained + np.minimum.accumulate(ceiling - gained)
    return np.asarray(np.sqrt(squares.round(6).clip(0)))  # rounding noise must not split a plateau


def _midpoints(values: _Floats) -> _Floats:
    return (values[1:] + values[:-1]) / 2
