"""What fixes the scale of nTP, which the paper's loss leaves free.

Every stretch of a group must score what the whole group's gated pedal energy comes to, band by
band, over the reference cycle. That needs no style labels. One common factor then makes a drive of
the cycle itself score its own mean TP².
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from drivenorm.model.cycle import Cycle
from drivenorm.pipeline.aggin import shrunk_level
from drivenorm_training.corpus import gated_mean_square
from drivenorm_training.simulator.drive import follow_trace
from drivenorm_training.simulator.vehicle import Vehicle
from drivenorm_training.stretches import GatedSums, Group, cut_drive, gated_sums

_PRIOR_GATE_SUM = 10.0


@dataclass(frozen=True)
class Anchor:
    cycle: Cycle
    typical_levels: NDArray[np.float64]
    scale: float = 1.0
    standard_need: float = 1.0  # the AggIn of following the cycle in the standard vehicle

    @classmethod
    def from_groups(cls, groups: Sequence[Group], cycle: Cycle) -> Self:
        sums = [group.reference for group in groups]
        levels = np.array([energy / gate for gate, energy in sums if gate.all()])
        typical = np.exp(np.log(levels).mean(axis=0))
        unscaled = cls(cycle, typical / typical.mean())
        ticks = follow_trace(cycle.speed_kmh, Vehicle(), np.random.default_rng(0))
        need = gated_mean_square(ticks, cycle)
        scale = need / unscaled.banded_energy(gated_sums(cut_drive(ticks, cycle)))
        return cls(cycle, unscaled.typical_levels, scale, need)

    def banded_energy(self, sums: GatedSums) -> float:
        """The estimate without a network: TP² weighted by ReLU(a) within speed bands."""
        gate, energy = sums
        pooled = (energy / self.typical_levels).sum() / gate.sum()
        levels = shrunk_level(energy, gate, pooled * self.typical_levels, _PRIOR_GATE_SUM)
        return self.scale * float(self.cycle.band_shares @ levels)

    def log_aggin(self, group: Group) -> float:
        return float(np.log(group.own_aggin or self.banded_energy(group.reference)))

    def log_effort(self, group: Group) -> float:
        if group.own_aggin:
            return 0.0
        return float(np.log(self.banded_energy(group.yardstick) / self.standard_need))
