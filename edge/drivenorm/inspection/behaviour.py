"""How much a signal acts like a speed, a pedal, a brake switch or cruise control, from 0 to 1.

No test depends on a signal's scale, since its unit may be unknown.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from drivenorm.inspection.series import Values
from drivenorm.inspection.traffic import STEP_S

_SECOND = round(1 / STEP_S)
MIN_STEPS = 10 * _SECOND  # fewer show nothing
_ENOUGH_LEVELS = 16  # a switch or a set speed has few
_LEADS = (0, _SECOND // 2, _SECOND)
_AT_REST_SHARE = 0.04  # of a signal's range


@dataclass(frozen=True)
class Motion:
    """What the likeliest speed says that the vehicle does."""

    acceleration: Values  # in the speed's unit per second
    is_moving: NDArray[np.bool_]
    is_slowing: NDArray[np.bool_]  # the harder part of all slowing down

    @classmethod
    def from_speed(cls, speed: Values) -> Self:
        acceleration = np.full(len(speed), np.nan)
        half = _SECOND // 2 + 1
        acceleration[half:-half] = (speed[2 * half :] - speed[: -2 * half]) / (2 * half * STEP_S)
        falls = acceleration[acceleration < 0]
        hard = np.quantile(falls, 0.3) if len(falls) else -np.inf
        return cls(acceleration, speed > 0.02 * np.nanmax(speed, initial=0), acceleration <= hard)


def like_a_speed(values: Values) -> float:
    """It rises and falls through many levels, smoothly, and is not negative."""
    steps = np.diff(values[::_SECOND])
    steps, known = steps[~np.isnan(steps)], values[~np.isnan(values)]
    if not steps.any():
        return 0.0
    smoothness = 1.5 - 2.5 * np.quantile(np.abs(steps), 0.99) / np.ptp(known)
    turns = min(steps[steps > 0].sum(), -steps[steps < 0].sum()) / np.ptp(known)
    persistence = correlation(steps[1:], steps[:-1])  # noise and counters do not keep their slope
    positive = float(np.mean(known >= 0))
    return _all_of(smoothness, 0.3 + 3 * turns, 0.3 + persistence, _variety(known), positive)


def like_a_pedal(values: Values, motion: Motion) -> float:
    """It leads the acceleration, and is back at rest when the vehicle brakes."""
    known = values[~np.isnan(values)]
    gain = np.where(motion.is_moving, np.maximum(motion.acceleration, 0), np.nan)
    leading = max(correlation(values[: len(values) - lead], gain[lead:]) for lead in _LEADS)
    resting = _share(is_at_rest(values), motion.is_slowing & ~np.isnan(values), unknown=0.5)
    return _all_of(1.4 * leading, resting, _variety(known), float(np.mean(known >= -1)))


def like_a_brake(is_on: Values, motion: Motion, pedal: Values | None) -> float | None:
    """It is on when the vehicle slows hard, and not with the pedal. None: it is never on."""
    if not (is_on == 1).any():
        return None
    is_driven = motion.is_moving & (motion.acceleration > 0) if pedal is None else _is_down(pedal)
    when_slowing = _share(is_on == 1, motion.is_slowing, unknown=0.5)
    return max(when_slowing - 2 * _share(is_on == 1, is_driven, unknown=0), 0.0)


def like_cruise(is_on: Values, motion: Motion, pedal: Values | None) -> float | None:
    """While it is on the vehicle moves with the pedal at rest, and does not just slow down."""
    if not (is_on == 1).any() or pedal is None:
        return None
    is_cruising = (is_on == 1) & motion.is_moving
    with_pedal = _share(_is_down(pedal), is_cruising, unknown=1)
    keeping_speed = _share(motion.acceleration >= 0, is_cruising, unknown=0)
    return _all_of(1 - 3 * with_pedal, 3 * keeping_speed)


def is_at_rest(values: Values) -> NDArray[np.bool_]:
    low, high = np.nanquantile(values, (0.02, 1))
    return np.asarray(values <= low + _AT_REST_SHARE * (high - low))


def correlation(first: Values, second: Values) -> float:
    is_known = ~np.isnan(first + second)
    if is_known.sum() < 3:
        return 0.0
    first, second = (part - part.mean() for part in (first[is_known], second[is_known]))
    spread = float(np.linalg.norm(first)) * float(np.linalg.norm(second))
    return float(first @ second) / spread if spread else 0.0


def ratio(values: Values, reference: Values) -> float:
    """Return the factor that best turns `reference` into `values`."""
    is_known = ~np.isnan(values + reference)
    return float(values[is_known] @ reference[is_known] / np.square(reference[is_known]).sum())


def _all_of(*signs: float) -> float:
    """Each sign counts fully from 1 up, and rules the signal out from 0 down."""
    return float(np.prod(np.clip(signs, 0, 1)))


def _is_down(pedal: Values) -> NDArray[np.bool_]:
    return ~is_at_rest(pedal) & ~np.isnan(pedal)


def _variety(known: Values) -> float:
    return (len(np.unique(known)) - 2) / _ENOUGH_LEVELS


def _share(holds: NDArray[np.bool_], among: NDArray[np.bool_], unknown: float) -> float:
    return float(holds[among].mean()) if among.any() else unknown
