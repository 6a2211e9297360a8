"""Each trip's speed and pedal, once a second, for the report to draw."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from drivenorm.model.parts import Model
from drivenorm.pipeline.rest import above_rest_pct
from drivenorm.pipeline.signals import (
    PEDAL,
    SPEED,
    STANDSTILL_KMH,
    TICKS_PER_S,
    TIME,
    TRIP_TIMEOUT_S,
    Rows,
)
from drivenorm.pipeline.stream import Pipeline
from drivenorm.pipeline.trips import Trip

MISSING = 255

_LOG = PEDAL + 1  # a column beside the ticks' own
# After so long a standstill, no trip is open and none can begin further back. It is well over the
# timeout, since ticks reach the trips late.
_STANDSTILL_TICKS = 2 * TRIP_TIMEOUT_S * TICKS_PER_S


@dataclass(frozen=True)
class TracedTrip:
    trip: Trip
    trace: bytes  # km/h and percent in turn, a pair for each second; empty if no samples are left
    log: int  # which of the logs that were scored together it began in
    stored_id: str | None = None  # if a store holds it


class TracingPipeline:
    """A pipeline that holds the open trip's ticks, and no others."""

    def __init__(self, model: Model) -> None:
        # Apart from this object, so that no cycle keeps a finished pipeline's buffers alive.
        self._held = _HeldTicks()
        self.pipeline = Pipeline(model, self._held.keep)

    def feed(self, batches: Iterable[Rows], log: int) -> Iterator[TracedTrip]:
        held = self._held
        held.log = log
        for samples in batches:
            if ended := self.pipeline.feed(samples):
                ticks = np.concatenate(held.batches)
                for trip in ended:
                    own, ticks = _cut(ticks, trip)
                    began_in = int(own[np.argmax(_is_moving(own)), _LOG])
                    yield TracedTrip(trip, _pack(own, trip.rest_pct or 0), began_in)
                held.batches = [ticks.copy()]  # a view would keep the ended trips' ticks
            if held.standing_ticks > 2 * _STANDSTILL_TICKS:
                held.batches = [np.concatenate(held.batches)[-_STANDSTILL_TICKS:]]
                held.standing_ticks = _STANDSTILL_TICKS


@dataclass
class _HeldTicks:
    batches: list[Rows] = field(default_factory=list)
    standing_ticks: int = 0
    log: int = 0

    def keep(self, ticks: Rows) -> None:
        self.batches.append(np.column_stack([ticks[:, :_LOG], np.full(len(ticks), self.log)]))
        moving = np.flatnonzero(_is_moving(ticks))
        if len(moving):
            self.standing_ticks = len(ticks) - 1 - int(moving[-1])
        else:
            self.standing_ticks += len(ticks)


def _is_moving(ticks: Rows) -> NDArray[np.bool_]:
    return np.abs(ticks[:, SPEED]) >= STANDSTILL_KMH


def _cut(ticks: Rows, trip: Trip) -> tuple[Rows, Rows]:
    """Return the trip's ticks and those after. Clocks restart, so its start may occur earlier."""
    count = int(trip.tally["ticks"].item())

    def spans_trip(own: Rows) -> bool:
        return own[-1, TIME] == trip.end_s and not np.isnan(own[:, TIME]).any()

    starts = np.flatnonzero(ticks[:, TIME] == trip.start_s)
    fitting = [at for at in starts if spans_trip(ticks[at : at + count])]
    first = max(fitting, key=lambda at: bool(_is_moving(ticks[at : at + count]).any()))
    return ticks[first : first + count], ticks[first + count :]


def _pack(ticks: Rows, rest_pct: float) -> bytes:
    seconds = ticks[::TICKS_PER_S]
    pedal_pct = above_rest_pct(seconds[:, PEDAL], rest_pct)
    values = np.column_stack([np.abs(seconds[:, SPEED]), pedal_pct]).round().clip(0, MISSING - 1)
    return np.asarray(np.nan_to_num(values, nan=MISSING), np.uint8).tobytes()
