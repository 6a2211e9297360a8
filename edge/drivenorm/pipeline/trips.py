"""Following ticks through a trip: where it ends, what it adds up to, and its windows.

A trip ends at a break, or after five minutes in which the vehicle was not seen to move. Whether a
stop is a red light or the trip's end is only known afterwards, so its ticks wait in a second
tally, which joins the trip when the vehicle moves on.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drivenorm.jit import Record, helper, kernel
from drivenorm.pipeline.glitches import GLITCH, bridged_kmh
from drivenorm.pipeline.habits import (
    HARSHNESS,
    Event,
    begins_harsh_event,
    count_habits,
    last_second_mps2,
)
from drivenorm.pipeline.history import HISTORY, ago, remember
from drivenorm.pipeline.plausibility import MAX_PEDAL_PCT, MAX_SPEED_KMH, MIN_PEDAL_PCT, count_signs
from drivenorm.pipeline.rest import MAX_REST_PCT, REST, watch_rest
from drivenorm.pipeline.signals import (
    CRUISE,
    FUEL,
    MAX_TICKS_PER_BATCH,
    PEDAL,
    SPEED,
    STANDSTILL_KMH,
    TICKS_PER_S,
    TIME,
    TRIP_TIMEOUT_S,
    Rows,
)
from drivenorm.pipeline.tally import TALLY, Tally, add_moments, zeroed_at_rest
from drivenorm.pipeline.windows import MAX_LATE_TICKS, Windows, cut_windows
from drivenorm_dbc.units import KMH_PER_MPS

MAX_EVENTS_PER_TRIP = 1000  # later ones are counted, but not listed

_DRIVING, _WAITING = range(2)
_STATE = np.dtype(
    [
        ("has_moved", "i8"),
        ("is_parked", "i8"),
        ("start_s", "f8"),
        ("end_s", "f8"),
        ("latest_s", "f8"),
        ("standing_ticks", "i8"),
        ("uncut_ticks", "i8"),
        ("event_count", "i8"),
        ("events", "f8", (MAX_EVENTS_PER_TRIP, 3)),
        ("glitch", GLITCH),
        ("harshness", HARSHNESS),
        ("history", HISTORY),
        ("rest", REST),
    ]
)


@dataclass(frozen=True)
class Trip:
    """All that is kept of a trip. Times are on the source's clock."""

    start_s: float
    end_s: float
    rest_pct: float | None  # None if the pedal was never seen released
    events: tuple[Event, ...]
    tally: Tally  # with the pedal zeroed at rest, so that it adds to any other trip's


class TripFollower:
    """Holds the open trip."""

    def __init__(self, cycle_top_kmh: float) -> None:
        self.windows = Windows.allocate(MAX_TICKS_PER_BATCH + MAX_LATE_TICKS)
        self._cycle_top_kmh = cycle_top_kmh
        self._state = np.zeros(1, _STATE)
        self._tallies = np.zeros(2, TALLY)
        self._sums = self._tallies.view(np.float64).reshape(2, -1)
        self.tally = self._tallies[:_WAITING]

    def follow(self, ticks: Rows) -> tuple[int, int, bool]:
        """Take ticks up to the trip's end. Return ticks taken, windows cut, and if it ended."""
        windows = self.windows
        return _follow(
            self._state,
            self._tallies,
            self._sums,
            ticks,
            self._cycle_top_kmh,
            windows.features,
            windows.moments,
        )

    def trip(self) -> Trip | None:
        """The trip so far, or None before the vehicle has moved."""
        state = self._state[0]
        if not state["has_moved"]:
            return None
        rest = state["rest"]
        return Trip(
            float(state["start_s"]),
            float(state["end_s"]),
            float(rest["pct"]) if rest["is_known"] else None,
            tuple(Event.at(*row) for row in state["events"][: state["event_count"]].tolist()),
            zeroed_at_rest(self.tally, float(rest["pct"])),
        )

    def start_anew(self) -> None:
        is_parked = self._state["is_parked"].item()
        self._state.fill(0)
        self._sums.fill(0)
        self._state["is_parked"] = is_parked


@kernel
def _follow(
    states: NDArray[np.void],
    tallies: NDArray[np.void],
    sums: NDArray[np.float64],
    ticks: Rows,
    cycle_top_kmh: float,
    features: NDArray[np.float32],
    moments: NDArray[np.float64],
) -> tuple[int, int, bool]:
    state: Record = states[0]
    waiting: Record = tallies[_WAITING]
    count = 0
    for at in range(len(ticks)):
        tick = ticks[at]
        if np.isnan(tick[TIME]):
            _join_waiting(state, sums)
            state.is_parked = False
            return at + 1, _cut(state, cycle_top_kmh, features, moments, count), True
        if not state.has_moved and not waiting.ticks:
            state.start_s = tick[TIME]
        state.latest_s = tick[TIME]

        # Some vehicles count reversing as negative.
        speed_kmh = bridged_kmh(state.glitch, state.history, tallies[_DRIVING], abs(tick[SPEED]))
        is_moving = speed_kmh >= STANDSTILL_KMH
        if is_moving:
            if waiting.ticks:
                _join_waiting(state, sums)
            state.has_moved, state.is_parked, state.end_s = True, False, tick[TIME]
        _remember(state, tick, speed_kmh)
        if state.is_parked:
            continue
        _count(state, tallies[_DRIVING if is_moving else _WAITING], tick)
        state.uncut_ticks += 1
        # A log can begin with the pedal down. Its windows wait a while for the rest to be seen.
        if state.rest.is_sure or state.history.tick_count >= MAX_LATE_TICKS:
            count = _cut(state, cycle_top_kmh, features, moments, count)
        if waiting.ticks >= TRIP_TIMEOUT_S * TICKS_PER_S:
            state.is_parked = True
            return at + 1, count, True
    return len(ticks), count, False


@helper
def _cut(
    state: Record,
    cycle_top_kmh: float,
    features: NDArray[np.float32],
    moments: NDArray[np.float64],
    row: int,
) -> int:
    tick_count, state.uncut_ticks = state.uncut_ticks, 0
    rest_pct = state.rest.pct
    return cut_windows(state.history, tick_count, rest_pct, cycle_top_kmh, features, moments, row)


@helper
def _join_waiting(state: Record, sums: NDArray[np.float64]) -> None:
    for at in range(sums.shape[1]):
        sums[_DRIVING, at] += sums[_WAITING, at]
        sums[_WAITING, at] = 0
    state.end_s = state.latest_s


@helper
def _remember(state: Record, tick: Record, speed_kmh: float) -> None:
    # Far outside its travel the value is a fault code, such as 0xFF.
    is_drivers = MIN_PEDAL_PCT <= tick[PEDAL] <= MAX_PEDAL_PCT and not tick[CRUISE] > 0
    pedal_pct = min(max(tick[PEDAL], 0.0), 100.0) if is_drivers else np.nan
    speed_kmh = speed_kmh if speed_kmh <= MAX_SPEED_KMH else np.nan
    remember(state.history, speed_kmh, pedal_pct, state.rest.pct)
    is_standing = is_drivers and speed_kmh < STANDSTILL_KMH
    state.standing_ticks = state.standing_ticks + 1 if is_standing else 0
    watch_rest(state.rest, state.history, state.standing_ticks)


@helper
def _count(state: Record, tally: Record, tick: Record) -> None:
    history = state.history
    speed_kmh, pedal_pct = history.speed_kmh[ago(history, 0)], history.pedal_pct[ago(history, 0)]
    tally.ticks += 1
    tally.overspeed_ticks += abs(tick[SPEED]) > MAX_SPEED_KMH
    tally.overtravel_ticks += tick[PEDAL] > MAX_PEDAL_PCT
    if np.isnan(speed_kmh):
        return
    step_m = speed_kmh / (KMH_PER_MPS * TICKS_PER_S)
    tally.speed_ticks += 1
    tally.distance_m += step_m
    if not np.isnan(pedal_pct):
        add_moments(tally.pedal_moments[min(int(pedal_pct), MAX_REST_PCT)], pedal_pct, 1.0)
    if tick[FUEL] >= 0:
        tally.fuel_ticks += 1
        tally.fuel_l += tick[FUEL] / (3600 * TICKS_PER_S)
        tally.fuel_distance_m += step_m
    count_signs(tally, history)
    count_habits(tally, history, tick, state.rest.pct)
    mps2 = last_second_mps2(history)
    if begins_harsh_event(state.harshness, history, mps2):
        _record_event(state, tally, tick[TIME], speed_kmh, mps2)


@helper
def _record_event(
    state: Record, tally: Record, time_s: float, speed_kmh: float, mps2: float
) -> None:
    tally.harsh_accelerations += mps2 > 0
    tally.harsh_brakings += mps2 < 0
    if state.event_count < MAX_EVENTS_PER_TRIP:
        event = state.events[state.event_count]
        event[0], event[1], event[2] = time_s, speed_kmh, mps2
        state.event_count += 1
