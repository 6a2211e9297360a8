"""From held ticks to the signals as they most likely ran.

The grid holds a sample until the next, as a logger that forward-fills its rows does, and a step
would pass for an acceleration. So only a *change* of value counts as a sample here, and a line is
drawn to it. Ticks wait ten seconds for the changes after them.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from drivenorm.jit import Record, helper, kernel
from drivenorm.pipeline.glitches import (
    EXCURSION,
    LEAP,
    bridge_excursion,
    draw_line,
    has_leap_lasted,
    is_leaping,
    note_surge,
    takes_back_surge,
)
from drivenorm.pipeline.signals import (
    COLUMN_COUNT,
    IMPOSSIBLE_MPS2,
    MAX_PEDAL_PCT,
    MAX_SPEED_KMH,
    MAX_TICKS_PER_BATCH,
    MIN_PEDAL_PCT,
    PEDAL,
    SPEED,
    TICKS_PER_S,
    TIME,
    Rows,
)
from drivenorm_dbc.units import KMH_PER_MPS

# An interpolated tick has four more columns: what is known of the sensors, and what was repaired.
SPEED_PERIOD_S, PEDAL_PERIOD_S, SPEED_RESOLUTION_KMH, FLAGS = range(COLUMN_COUNT, COLUMN_COUNT + 4)
OVERSPEED, OVERTRAVEL, BRIDGED_LEAP, LASTING_LEAP, BRIDGED_EXCURSION, OVERDUE = (
    1 << n for n in range(6)
)

DELAY_TICKS = 10 * TICKS_PER_S
MAX_GAP_TICKS = 35  # no line is drawn across more

_RING_TICKS = 128
_MAX_RESOLUTION = 1.7  # whole mph, in km/h
_MAX_PERIOD_TICKS = 5 * TICKS_PER_S
_PERIOD_MEMORY_TICKS = 300 * TICKS_PER_S
_FAST_PERIOD_TICKS, _OVERDUE_PERIODS = 3, 1.6
_KMH_PER_TICK_PER_MPS2 = KMH_PER_MPS / TICKS_PER_S
_UNREMARKABLE_MPS2, _BRISK_MPS2 = 1.5, 2.0

_SIGNAL = np.dtype(
    [
        ("value", "f8"),  # NaN after a gap
        ("step", "f8"),  # the latest change
        ("held_ticks", "i8"),  # since that change
        ("missing_ticks", "i8"),  # the last of those, in which the grid had no value
        ("resolution", "f8"),  # the smallest change
        ("period_ticks", "f8"),
        ("ticks_by_interval", "f8", _MAX_PERIOD_TICKS + 1),  # how time divides among intervals
        ("interval_ticks", "f8"),  # their sum
    ]
)
_STATE = np.dtype(
    [
        ("taken", "i8"),
        ("given", "i8"),
        ("latest_s", "f8"),
        ("speed", _SIGNAL),
        ("pedal", _SIGNAL),
        ("leap", LEAP),
        ("excursion", EXCURSION),
    ]
)


class Interpolator:
    """The delay line. A break empties it."""

    def __init__(self) -> None:
        self._state = np.zeros(1, _STATE)
        self._ring = np.zeros((FLAGS + 1, _RING_TICKS))
        self._output = np.empty((MAX_TICKS_PER_BATCH + DELAY_TICKS + 1, FLAGS + 1))

    def interpolate(self, ticks: Rows) -> Rows:
        """Take a batch of the grid's. Return what has waited long enough, until the next call."""
        return self._output[: _interpolate(self._state, self._ring, ticks, self._output)]

    def fork(self) -> Self:
        """A copy that can be ended while this one goes on."""
        fork = object.__new__(type(self))
        fork._state, fork._ring, fork._output = self._state.copy(), self._ring.copy(), self._output
        return fork


@kernel
def _interpolate(states: NDArray[np.void], ring: Rows, ticks: Rows, output: Rows) -> int:
    state: Record = states[0]
    count = 0
    for at in range(len(ticks)):
        is_break = np.isnan(ticks[at, TIME])
        if not is_break:
            _take(state, ring, ticks[at])
        while state.taken - state.given > (0 if is_break else DELAY_TICKS):
            _give(state, ring, output[count])
            count += 1
        if is_break:
            output[count] = np.nan
            count += 1
            state.taken = state.given = 0
    return count


@helper
def _give(state: Record, ring: Rows, row: Rows) -> None:
    place = state.given % _RING_TICKS
    for column in range(COLUMN_COUNT):
        row[column] = ring[column, place]
    row[SPEED_PERIOD_S] = state.speed.period_ticks / TICKS_PER_S
    row[PEDAL_PERIOD_S] = state.pedal.period_ticks / TICKS_PER_S
    row[SPEED_RESOLUTION_KMH] = state.speed.resolution
    row[FLAGS] = ring[FLAGS, place]
    state.given += 1


@helper
def _take(state: Record, ring: Rows, tick: Rows) -> None:
    now = state.taken
    if not now or tick[TIME] <= state.latest_s:  # nothing reaches across a step of the clock
        _start(state.speed)
        _start(state.pedal)
        state.leap.ticks = 0
        state.excursion.has_surged = state.excursion.has_plunged = False
    state.taken += 1
    state.latest_s = tick[TIME]
    for column in range(COLUMN_COUNT):
        ring[column, now % _RING_TICKS] = tick[column]
    # Some vehicles count reversing as negative.
    flags = _take_speed(state, ring[SPEED], now, abs(tick[SPEED]))
    flags |= _take_pedal(state.pedal, ring[PEDAL], now, tick[PEDAL])
    ring[FLAGS, now % _RING_TICKS] = flags


@helper
def _start(signal: Record) -> None:
    signal.value = np.nan
    signal.resolution = _MAX_RESOLUTION
    signal.period_ticks = TICKS_PER_S
    signal.ticks_by_interval[:] = 0
    signal.interval_ticks = 0


@helper
def _take_speed(state: Record, ring: Rows, now: int, speed_kmh: float) -> int:
    speed = state.speed
    flags = OVERSPEED if speed_kmh > MAX_SPEED_KMH else 0
    was_leaping = state.leap.ticks > 0
    if is_leaping(state.leap, speed, speed_kmh):
        if not has_leap_lasted(state.leap):
            speed_kmh = speed.value
        else:
            leap_ticks, state.leap.ticks = state.leap.ticks, 0
            if speed_kmh > speed.value:
                note_surge(state.excursion, now, speed_kmh, now - leap_ticks, speed.value)
            if not takes_back_surge(state.excursion, now, speed_kmh):
                _lose(speed, ring, now, leap_ticks - 1)
                flags |= LASTING_LEAP
    elif was_leaping:
        flags |= BRIDGED_LEAP
    if not _has_changed(speed, ring, now, speed_kmh if speed_kmh <= MAX_SPEED_KMH else np.nan):
        return flags

    line_ticks = _speed_line_ticks(speed, abs(speed_kmh - speed.value))
    if not line_ticks:
        _lose(speed, ring, now, 1)
        _has_changed(speed, ring, now, speed_kmh)
        return flags
    if bridge_excursion(state.excursion, speed, ring, now, line_ticks):
        flags |= BRIDGED_EXCURSION
    else:
        draw_line(ring, now - line_ticks, speed.value, now)
    # In forward-filled rows, an overdue sample is older than its time says.
    is_slow = speed.period_ticks > _FAST_PERIOD_TICKS
    if is_slow and _OVERDUE_PERIODS * speed.period_ticks < speed.held_ticks <= MAX_GAP_TICKS:
        flags |= OVERDUE
    _note_change(speed, speed_kmh)
    return flags


@helper
def _speed_line_ticks(speed: Record, step_kmh: float) -> int:
    """How long the change took, or zero if no vehicle could have made it."""
    if speed.held_ticks <= MAX_GAP_TICKS:
        is_jump = step_kmh > IMPOSSIBLE_MPS2 * _KMH_PER_TICK_PER_MPS2 * speed.held_ticks
        return 0 if speed.missing_ticks and is_jump else int(speed.held_ticks)
    # After a long hold nothing says when the change began: a logger may wake late at a launch.
    if step_kmh > _BRISK_MPS2 * _KMH_PER_TICK_PER_MPS2 * MAX_GAP_TICKS:
        return 0
    unremarkable_ticks = step_kmh / (_UNREMARKABLE_MPS2 * _KMH_PER_TICK_PER_MPS2)
    return min(max(_usual_line_ticks(speed), int(unremarkable_ticks)), MAX_GAP_TICKS)


@helper
def _take_pedal(pedal: Record, ring: Rows, now: int, pedal_pct: float) -> int:
    # Far outside its travel the value is a fault code, such as 0xFF.
    is_valid = MIN_PEDAL_PCT <= pedal_pct <= MAX_PEDAL_PCT
    within_pct = min(max(pedal_pct, 0.0), 100.0) if is_valid else np.nan
    if _has_changed(pedal, ring, now, within_pct):
        # Unlike a speed, a foot often stays put and then moves quickly.
        has_stayed = pedal.held_ticks > _OVERDUE_PERIODS * pedal.period_ticks + pedal.missing_ticks
        line_ticks = _usual_line_ticks(pedal) if has_stayed else pedal.held_ticks
        draw_line(ring, now - min(line_ticks, MAX_GAP_TICKS), pedal.value, now)
        _note_change(pedal, within_pct)
    return OVERTRAVEL if pedal_pct > MAX_PEDAL_PCT else 0


@helper
def _usual_line_ticks(signal: Record) -> int:
    return int(signal.period_ticks + 0.5 + signal.missing_ticks)


@helper
def _has_changed(signal: Record, ring: Rows, now: int, value: float) -> bool:
    """Write the latest value, and say whether a line is to be drawn to it."""
    ring[now % len(ring)] = value
    signal.held_ticks += 1
    if np.isnan(signal.value):
        signal.value, signal.step = value, 0.0
        signal.held_ticks = signal.missing_ticks = 0
        return False
    if np.isnan(value):
        signal.missing_ticks += 1
        # The grid went on holding the last sample for some periods after it came.
        stale_ticks = min(signal.held_ticks - signal.missing_ticks, int(3 * signal.period_ticks))
        if signal.missing_ticks + stale_ticks >= MAX_GAP_TICKS:
            _lose(signal, ring, now, signal.missing_ticks + min(stale_ticks, _MAX_PERIOD_TICKS) - 1)
        return False
    if value == signal.value and signal.missing_ticks:
        draw_line(ring, now - signal.missing_ticks - 1, value, now)
        signal.missing_ticks = 0
    return bool(value != signal.value)


@helper
def _lose(signal: Record, ring: Rows, now: int, tick_count: int) -> None:
    """Make the ticks before now unknown."""
    for tick in range(max(now - tick_count, 0), now):
        ring[tick % len(ring)] = np.nan
    signal.value = np.nan


@helper
def _note_change(signal: Record, value: float) -> None:
    step = value - signal.value
    signal.resolution = min(signal.resolution, abs(step))
    # A long interval shows a slow sensor only in the middle of a clear rise or fall. Elsewhere the
    # signal may just have stayed the same.
    is_clear = min(abs(step), abs(signal.step)) > 1.5 * signal.resolution
    is_under_way = is_clear and step * signal.step > 0
    if is_under_way or signal.held_ticks < signal.period_ticks / 2:
        _learn_period(signal, min(signal.held_ticks, _MAX_PERIOD_TICKS))
    signal.value, signal.step = value, step
    signal.held_ticks = signal.missing_ticks = 0


@helper
def _learn_period(signal: Record, interval_ticks: int) -> None:
    """The period is the median interval by time, so uneven rows count by what they blur."""
    ticks_by_interval = signal.ticks_by_interval
    if signal.interval_ticks > _PERIOD_MEMORY_TICKS:
        signal.interval_ticks /= 2
        for length in range(len(ticks_by_interval)):
            ticks_by_interval[length] /= 2
    ticks_by_interval[interval_ticks] += interval_ticks
    signal.interval_ticks += interval_ticks
    length, left_ticks = 1, signal.interval_ticks / 2
    while left_ticks > ticks_by_interval[length]:
        left_ticks -= ticks_by_interval[length]
        length += 1
    signal.period_ticks = length - 0.5 + left_ticks / ticks_by_interval[length]
