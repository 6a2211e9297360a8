"""The gAE's input: one window of speed and pedal for each acceleration.

Training and inference both get their windows here. A window has three parts. The *context* is what
the road asked for, and is all that the encoder sees. The *measures* say how hard the driver went
about it. The *course* of speed and pedal is what the decoder rebuilds.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from drivenorm.jit import Record, helper
from drivenorm.pipeline.history import at_tick
from drivenorm.pipeline.interpolation import PEDAL_PERIOD_S, SPEED_PERIOD_S
from drivenorm.pipeline.signals import TICKS_PER_S, TIME, Rows
from drivenorm.pipeline.tally import band_of
from drivenorm_dbc.units import KMH_PER_MPS

MAX_PERIOD_S = 2.5  # a slower sensor blurs more than can be allowed for
SPEED_SCALE_KMH = 50.0

_BEFORE_S = (4, 10, 30)
_COURSE_POINTS = 6

# Columns of `features`. A bundle lists these names as its contract.
CONTEXT_NAMES = ("root_start", "log_gain", "end_speed", *(f"speed-{s}s" for s in _BEFORE_S))
SPEED_COURSE_NAMES = ("log_duration", "log_peak", *(f"speed{at}" for at in range(_COURSE_POINTS)))
PEDAL_COURSE_NAMES = tuple(f"pedal{at}" for at in range(_COURSE_POINTS))
FEATURE_NAMES = (
    *CONTEXT_NAMES,
    *("cycle_speed", "gain", "log_power", "log_footwork", "has_pedal"),
    *SPEED_COURSE_NAMES,
    *PEDAL_COURSE_NAMES,
)
ROOT_START, LOG_GAIN, END_SPEED, FIRST_BEFORE = range(4)
CYCLE_SPEED, GAIN, LOG_POWER, LOG_FOOTWORK, HAS_PEDAL, LOG_DURATION, LOG_PEAK, FIRST_SPEED = range(
    len(CONTEXT_NAMES), len(CONTEXT_NAMES) + 8
)
FIRST_PEDAL = FIRST_SPEED + _COURSE_POINTS

# What people are told of each acceleration, in real units.
FACTS = np.dtype([(name, "f8") for name in ("time_s", "from_kmh", "to_kmh")])

# Every signal is blurred until it looks as it would through the same slow sensor.
_BLUR_S = 1.7
_MIN_BLUR_S = 0.2
_MISSED_MOVES_S = 0.15  # a foot also moves and comes back between two samples
_BLUR_TICKS = int(_BLUR_S * TICKS_PER_S)
# The foot moves before the speed shows it, and the speed may be logged late.
_PEDAL_BEFORE_TICKS, _PEDAL_AFTER_TICKS = 4 * TICKS_PER_S, 2 * TICKS_PER_S
TICKS_NEEDED_AFTER = _PEDAL_AFTER_TICKS + _BLUR_TICKS

_MAX_MPS2 = 7.0  # more is a fault of the sensor
_LAUNCH_MPS = 2.0  # at a standstill force costs no power, yet it is effort
_PRESSED_PCT, _MIN_PRESSED_SHARE = 1.5, 0.5
_QUICKNESS_FLOOR_PER_S = 0.05  # of the peak, for a foot that hardly moves
_MAX_START_MPS, _MAX_GAIN_MPS = 36.0, 28.0  # real drivers give too few examples past these


@dataclass(frozen=True, slots=True)
class Windows:
    """One row for each acceleration."""

    features: NDArray[np.float32]
    facts: NDArray[np.void]

    @classmethod
    def allocate(cls, capacity: int) -> Self:
        return cls(np.zeros((capacity, len(FEATURE_NAMES)), np.float32), np.zeros(capacity, FACTS))

    def __len__(self) -> int:
        return len(self.facts)


@helper
def cut_window(
    history: Record,
    start: int,
    end: int,
    tick: Rows,
    rest_pct: float,
    tally: Record,
    features: NDArray[np.float32],
    facts: Record,
) -> bool:
    """Describe the acceleration between two ticks of the history. Say whether it counts."""
    if tick[SPEED_PERIOD_S] > MAX_PERIOD_S:
        tally.slow_speed_accelerations += 1
        return False
    if not _fill_motion(history, start, end, tick[SPEED_PERIOD_S], features):
        return False
    facts.time_s = tick[TIME] - (history.tick_count - start) / TICKS_PER_S
    facts.from_kmh = history.mean_speed_kmh[at_tick(start + TICKS_PER_S // 2)]
    facts.to_kmh = history.mean_speed_kmh[at_tick(end + TICKS_PER_S // 2)]
    _fill_context(history, start, facts, features)
    for each in range(start, end):
        tally.band_ticks[band_of(history.speed_kmh[at_tick(each)])] += 1

    features[LOG_FOOTWORK] = features[HAS_PEDAL] = 0
    features[FIRST_PEDAL:] = 0
    if tick[PEDAL_PERIOD_S] > MAX_PERIOD_S:
        tally.slow_pedal_accelerations += 1
    elif _is_pedal_down(history, start, end, rest_pct):
        _fill_pedal(history, start, end, tick[PEDAL_PERIOD_S], rest_pct, features)
        tally.pedal_evidence_ticks += features[HAS_PEDAL] * (end - start)
    return True


@helper
def _fill_context(history: Record, start: int, facts: Record, features: Record) -> None:
    start_mps = min(facts.from_kmh / KMH_PER_MPS, _MAX_START_MPS)
    gain_mps = min((facts.to_kmh - facts.from_kmh) / KMH_PER_MPS, _MAX_GAIN_MPS)
    features[ROOT_START] = math.sqrt(start_mps + 1) / 3 - 1
    features[LOG_GAIN] = math.log(gain_mps) - 1.5
    features[END_SPEED] = (start_mps + gain_mps) * KMH_PER_MPS / SPEED_SCALE_KMH
    features[GAIN] = gain_mps
    change_mps = 0.0
    for at, seconds in enumerate(_BEFORE_S):
        before_kmh = history.mean_speed_kmh[at_tick(start - seconds * TICKS_PER_S)]
        if not np.isnan(before_kmh):  # or else it is taken to be as it was later
            change_mps = (before_kmh - facts.from_kmh) / KMH_PER_MPS
        features[FIRST_BEFORE + at] = math.tanh(change_mps / (4 + 0.4 * seconds))


@helper
def _fill_motion(history: Record, start: int, end: int, period_s: float, features: Record) -> bool:
    """The measure is the peak of speed times acceleration: the power that the driver calls for."""
    speed_kmh = history.blurred
    first, last = start - TICKS_PER_S, end + TICKS_PER_S
    _blur(history.speed_kmh, first, last, _sensor_blur_s2(period_s), speed_kmh)
    peak_mps2 = peak_w_per_kg = 0.0
    for at in range(TICKS_PER_S, TICKS_PER_S + end - start + 1):
        mps2 = (speed_kmh[at + TICKS_PER_S] - speed_kmh[at - TICKS_PER_S]) / (2 * KMH_PER_MPS)
        if not mps2 < _MAX_MPS2:
            return False
        peak_mps2 = max(peak_mps2, mps2)
        peak_w_per_kg = max(peak_w_per_kg, mps2 * (speed_kmh[at] / KMH_PER_MPS + _LAUNCH_MPS))
    first_kmh, last_kmh = speed_kmh[TICKS_PER_S], speed_kmh[TICKS_PER_S + end - start]
    if not (peak_mps2 > 0 and last_kmh > first_kmh):
        return False
    features[LOG_POWER] = math.log(peak_w_per_kg)
    features[LOG_DURATION] = math.log((end - start) / TICKS_PER_S)
    features[LOG_PEAK] = math.log(peak_mps2)
    for point in range(_COURSE_POINTS):
        point_kmh = speed_kmh[TICKS_PER_S + _course_tick(point, end - start)]
        features[FIRST_SPEED + point] = (point_kmh - first_kmh) / (last_kmh - first_kmh)
    return True


@helper
def _is_pedal_down(history: Record, start: int, end: int, rest_pct: float) -> bool:
    """An acceleration with the pedal up is a slope's, or cruise control's."""
    pressed_ticks = 0
    for each in range(start - TICKS_PER_S, end - TICKS_PER_S):
        pressed_ticks += history.mean_pedal_pct[at_tick(each)] > rest_pct + _PRESSED_PCT
    return pressed_ticks >= _MIN_PRESSED_SHARE * (end - start)


@helper
def _fill_pedal(
    history: Record, start: int, end: int, period_s: float, rest_pct: float, features: Record
) -> None:
    """The measure, *footwork*, is how quickly the pedal moves, averaged over the way that it goes.

    That tells drivers apart far better than the pedal's level, which is mostly the vehicle's
    physics. It is in percent as logged a second, so twice the pedal gives twice the footwork.
    """
    pedal_pct = history.blurred
    first, last = start - _PEDAL_BEFORE_TICKS, end + _PEDAL_AFTER_TICKS
    sensor_blur_s2 = _sensor_blur_s2(period_s) + _MISSED_MOVES_S * period_s
    _blur(history.pedal_pct, first, last, sensor_blur_s2, pedal_pct)
    peak_pct = travel_pct = squares_pct2 = 0.0
    for at in range(last - first):
        move_pct = abs(pedal_pct[at + 1] - pedal_pct[at])
        travel_pct += move_pct
        squares_pct2 += move_pct**2
        peak_pct = max(peak_pct, pedal_pct[at] - rest_pct)
    if not (travel_pct > 0 and peak_pct > 0):  # also where the pedal has a gap
        return
    pct_per_s = TICKS_PER_S * squares_pct2 / travel_pct
    features[HAS_PEDAL] = 1
    features[LOG_FOOTWORK] = math.log(pct_per_s + _QUICKNESS_FLOOR_PER_S * peak_pct)
    for point in range(_COURSE_POINTS):
        point_pct = pedal_pct[_PEDAL_BEFORE_TICKS + _course_tick(point, end - start)]
        features[FIRST_PEDAL + point] = max(point_pct - rest_pct, 0.0) / peak_pct


@helper
def _course_tick(point: int, tick_count: int) -> int:
    return (point + 1) * tick_count // (_COURSE_POINTS + 1)


@helper
def _sensor_blur_s2(period_s: float) -> float:
    """The squared half-width of the triangle that blurs as much as sampling does.

    The slope of a line between samples is the true slope's mean over a period, which is a blur of
    variance period²/12. A triangle of half-width h has variance h²/6.
    """
    return period_s**2 / 2


@helper
def _blur(ring: Rows, first: int, last: int, sensor_blur_s2: float, blurred: Rows) -> None:
    """Smooth with a triangle, the narrower the more the sensor has smoothed already."""
    half_ticks = TICKS_PER_S * math.sqrt(max(_BLUR_S**2 - sensor_blur_s2, _MIN_BLUR_S**2))
    reach = int(half_ticks)
    for tick in range(first, last + 1):
        total = weights = 0.0
        for offset in range(-reach, reach + 1):
            value = ring[at_tick(tick + offset)]
            if not np.isnan(value):
                total += (half_ticks - abs(offset)) * value
                weights += half_ticks - abs(offset)
        is_known = not np.isnan(ring[at_tick(tick)])
        blurred[tick - first] = total / weights if is_known else np.nan
