"""What every way of normalizing has in common, and the two that fit nothing to a driver."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from drivenorm.model.cycle import Cycle
from drivenorm.model.parts import Model
from drivenorm.pipeline.signals import BREAK, PEDAL, TICKS_PER_S, Rows
from drivenorm_dbc.errors import InputError
from drivenorm_training.evaluation.estimators import score

Series: TypeAlias = NDArray[np.float64]  # one value a second

_SPEED_ERROR_FLOOR_KMH = 1.0


@dataclass(frozen=True)
class Normalized:
    """A driver's score, and the traces over the cycle where the method draws them."""

    aggin: float
    pedal_pct: Series | None = None
    speed_kmh: Series | None = None

    @classmethod
    def of(cls, pedal_pct: Series, speed_kmh: Series, cycle: Cycle) -> Self:
        """Score passes over the cycle, one in each row, and keep the first to show."""
        error_kmh = max(float(np.std(speed_kmh - cycle.speed_kmh)), _SPEED_ERROR_FLOOR_KMH)
        return cls(float(np.mean(pedal_pct**2) / error_kmh), pedal_pct[0], speed_kmh[0])


@dataclass(frozen=True)
class Fit:
    """A method made ready for one driver."""

    normalize: Callable[[], Normalized]
    losses: list[float] = field(default_factory=list)  # one for each iteration


@dataclass(frozen=True)
class Task:
    """All that a method is given. It never learns the driver's style."""

    drives: Sequence[Rows]  # the simulator's exact ticks
    cycle: Cycle
    max_iterations: int


Normalizer: TypeAlias = Callable[[Task], Fit]


def raw(task: Task) -> Fit:
    return Fit(lambda: Normalized(float(np.mean(np.vstack(task.drives)[:, PEDAL] ** 2))))


def pretrained(model: Model, task: Task) -> Fit:
    def normalize() -> Normalized:
        result = score(np.vstack([rows for ticks in task.drives for rows in (ticks, BREAK)]), model)
        if not (result.aggin and result.band_ntp_pct):
            raise InputError(
                f"{model.identity}: gives a simulated driver no score: {result.reason}"
            )
        return Normalized(result.aggin, model.cycle.normalized_pedal_pct(result.band_ntp_pct))

    return Fit(normalize)


def by_second(ticks: Rows, column: int) -> Series:
    """A signal's mean over each whole second."""
    seconds = len(ticks) // TICKS_PER_S
    return np.asarray(ticks[: seconds * TICKS_PER_S, column].reshape(seconds, -1).mean(axis=1))
