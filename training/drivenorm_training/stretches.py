"""Training examples: stretches of driving, cut into windows by the logger's own pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from drivenorm.model.cycle import Cycle
from drivenorm.pipeline.grid import Grid
from drivenorm.pipeline.plausibility import find_fault
from drivenorm.pipeline.rest import above_rest_pct
from drivenorm.pipeline.signals import BREAK, TICKS_PER_S, Rows
from drivenorm.pipeline.tally import BAND_COUNT, BAND_STARTS_KMH
from drivenorm.pipeline.trips import TripFollower
from drivenorm.pipeline.windows import (
    FEATURE_NAMES,
    FIRST_PEDAL_SHAPE,
    GATE_FEATURE,
    MOMENT_PEDAL_PCT,
    MOMENT_SPEED_KMH,
    MOMENT_TICK,
)

GatedSums: TypeAlias = NDArray[np.float64]  # for each speed band, Σ ReLU(a) and Σ ReLU(a)·TP²

# Neighbouring windows are nearly the same, so most are skipped. Not every tenth, which would
# always meet a 1 Hz signal in the same phase.
_STRIDE_TICKS = 13
WINDOW_S = _STRIDE_TICKS / TICKS_PER_S


@dataclass(frozen=True)
class Stretch:
    """The gated windows of some minutes of one driver, in order."""

    features: NDArray[np.float32]
    energy: NDArray[np.float32]  # TP² in the middle of each
    band: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.band)

    def split(self, count: int) -> list[Self]:
        columns = (np.array_split(column, count) for column in vars(self).values())
        return [type(self)(*parts) for parts in zip(*columns, strict=True)]

    def brisker(self, factor: float) -> Self:
        """The same pedal work, as if it gave `factor` times the acceleration."""
        scales = np.ones(len(FEATURE_NAMES), np.float32)
        scales[GATE_FEATURE:FIRST_PEDAL_SHAPE] = factor
        return replace(self, features=self.features * scales)


@dataclass(frozen=True)
class Group:
    """Stretches of one driver in one vehicle, which should all get the same score."""

    stretches: list[Stretch]
    reference: GatedSums  # the driving that this score is read from
    yardstick: GatedSums  # the same in the standard vehicle
    own_aggin: float | None = None  # where the stretches follow the reference cycle itself
    has_twins: bool = False  # the first two stretches are one drive, through unlike sensors


def gated_sums(stretches: Sequence[Stretch]) -> GatedSums:
    sums = np.zeros((2, BAND_COUNT))
    for stretch in stretches:
        gate = stretch.features[:, GATE_FEATURE]
        sums += [np.bincount(stretch.band, x, BAND_COUNT) for x in (gate, gate * stretch.energy)]
    return sums


def cut_trips(batches: Iterable[Rows], cycle: Cycle) -> Iterator[Stretch]:
    """Yield one stretch for each trip whose signals are sound."""
    grid, follower = Grid(), TripFollower(cycle.top_accelerating_kmh)
    features, moments = [], []
    for ticks in (ticks for samples in batches for ticks in grid.resample(samples)):
        while len(ticks):
            taken, count, has_ended = follower.follow(ticks)
            ticks = ticks[taken:]
            is_kept = follower.windows.moments[:count, MOMENT_TICK] % _STRIDE_TICKS == 0
            features.append(follower.windows.features[:count][is_kept])
            moments.append(follower.windows.moments[:count][is_kept])
            if not has_ended:
                continue
            if (trip := follower.trip()) and not find_fault(trip.tally[0]):
                yield _stretch(np.vstack(features), np.vstack(moments), trip.rest_pct or 0)
            follower.start_anew()
            features, moments = [], []


def cut_drive(samples: Rows, cycle: Cycle) -> list[Stretch]:
    return list(cut_trips([samples, BREAK], cycle))


def _stretch(features: NDArray[np.float32], moments: NDArray[np.float64], rest: float) -> Stretch:
    pressed_pct = above_rest_pct(moments[:, MOMENT_PEDAL_PCT], rest)
    band = np.digitize(moments[:, MOMENT_SPEED_KMH], BAND_STARTS_KMH) - 1
    return Stretch(features, (pressed_pct**2).astype(np.float32), band)
