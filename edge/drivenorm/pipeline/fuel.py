"""Fuel: measured where the vehicle sends it, and a modelled index that the road cannot move."""

from dataclasses import dataclass
from typing import Self

from drivenorm.jit import Record
from drivenorm.model.cycle import Cycle

_MIN_DISTANCE_M = 100


@dataclass(frozen=True)
class Fuel:
    """Each name says whether its figure is measured or modelled."""

    measured_l: float | None
    measured_l_per_100km: float | None

    @classmethod
    def from_sums(cls, sums: Record, cycle: Cycle, relative_aggin: float | None) -> Self:
        litres, distance_m = float(sums["fuel_l"]), float(sums["fuel_distance_m"])
        return cls(
            litres if sums["fuel_ticks"] else None,
            1e5 * litres / distance_m if distance_m >= _MIN_DISTANCE_M else None,
        )
