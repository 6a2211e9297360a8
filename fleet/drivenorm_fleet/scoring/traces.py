"""Each trip's speed and pedal, once a second, for the report to draw."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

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


@dataclass(frozen=True)
class TracedTrip:
    trip: Trip
    trace: bytes  # km/h and percent in turn, a pair for each second; empty if no samples are left
    log: int  # which of the logs that were scored together it began in


class TracingPipeline:
    """A pipeline that holds the open trip's ticks, and no others."""

    def __init__(self, model: Model) -> None:
        self._ticks = [np.empty((0, PEDAL + 1))]
        self.pipeline = Pipeline(model, lambda new: self._ticks.append(new[:, : PEDAL + 1].copy()))
        self._began_in: int | None = None

    def feed(self, batches: Iterable[Rows], log: int) -> Iterator[TracedTrip]:
        for samples in batches:
            ended = self.pipeline.feed(samples)
            is_driving = self.pipeline.open_trip() is not None
            if ended or not is_driving:
                ticks = np.concatenate(self._ticks)
                for trip in ended:
                    own, ticks = _cut(ticks, trip)
                    began_in = log if self._began_in is None else self._began_in
                    yield TracedTrip(trip, _pack(own, trip.rest_pct or 0), began_in)
                    self._began_in = None
                self._ticks = [ticks if is_driving else ticks[-TRIP_TIMEOUT_S * TICKS_PER_S :]]
            if is_driving and self._began_in is None:
                self._began_in = log


def _cut(ticks: Rows, trip: Trip) -> tuple[Rows, Rows]:
    """Clocks restart, so a trip is found not by its time but as the next to hold any movement."""
    moving = int(np.argmax(np.abs(ticks[:, SPEED]) >= STANDSTILL_KMH))
    first, last = (
        moving + round((time_s - ticks[moving, TIME]) * TICKS_PER_S)
        for time_s in (trip.start_s, trip.end_s)
    )
    return ticks[first : last + 1], ticks[last + 1 :]


def _pack(ticks: Rows, rest_pct: float) -> bytes:
    seconds = ticks[::TICKS_PER_S]
    pedal_pct = above_rest_pct(seconds[:, PEDAL], rest_pct)
    values = np.column_stack([np.abs(seconds[:, SPEED]), pedal_pct]).round().clip(0, MISSING - 1)
    return np.asarray(np.nan_to_num(values, nan=MISSING), np.uint8).tobytes()
