"""The stages joined: the one pipeline that live, replay, training and benchmarks all run."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from drivenorm.model.bundle import Model
from drivenorm.pipeline.aggin import Accumulator
from drivenorm.pipeline.grid import Grid
from drivenorm.pipeline.result import Result, mark_unusual, summarize
from drivenorm.pipeline.signals import BREAK, TICKS_PER_S, TIME, Rows
from drivenorm.pipeline.trips import Trip, TripFollower


class Pipeline:
    """Takes samples in batches of any size, and returns trips as they end.

    `aggin` is the open trip's index after the latest window, however thin its evidence; NaN
    before the first. `on_ticks` sees every batch of ticks, and must copy what it keeps.
    """

    def __init__(self, model: Model, on_ticks: Callable[[Rows], None] | None = None) -> None:
        self.model = model
        self.aggin = np.nan
        self.tick_count = 0
        self._on_ticks = on_ticks
        self._grid = Grid()
        self._follower = TripFollower(model.cycle.top_accelerating_kmh)
        self._infer = model.network.bind(self._follower.windows.features)
        self._accumulator = Accumulator(model.cycle, model.calibration)

    def feed(self, samples: Rows) -> list[Trip]:
        ended: list[Trip] = []
        for ticks in self._grid.resample(samples):
            if self._on_ticks:
                self._on_ticks(ticks)
            self._feed_ticks(ticks, ended)
        return ended

    def feed_whole(self, batches: Iterable[Rows]) -> list[Trip]:
        """Feed a whole recording, and close its last trip."""
        return [trip for samples in batches for trip in self.feed(samples)] + self.close()

    def advance(self, time_s: float) -> list[Trip]:
        """Say that nothing arrived until `time_s`, so that a trip can end on a silent bus."""
        return self.close() if self._grid.has_timed_out(time_s) else []

    def close(self) -> list[Trip]:
        """End the open trip. What is fed afterwards starts another, on any clock."""
        return self.feed(BREAK)

    def open_trip(self) -> Trip | None:
        """The trip so far, or None before the vehicle has moved."""
        return self._follower.trip()

    def result(self, trips: list[Trip]) -> Result:
        """Sum up everything fed so far, given the trips that it returned."""
        each = mark_unusual([summarize([trip], self.model) for trip in trips])
        whole = summarize(trips, self.model)
        return replace(
            whole,
            duration_s=self.tick_count / TICKS_PER_S,
            warnings=(*self._grid.warnings(), *whole.warnings),
            trips=each,
        )

    def _feed_ticks(self, ticks: Rows, ended: list[Trip]) -> None:
        follower = self._follower
        while True:
            taken, window_count, has_ended = follower.follow(ticks)
            self.tick_count += taken
            if window_count:
                outputs = self._infer(window_count)
                self.aggin = self._accumulator.add(
                    follower.tally, follower.windows.moments, outputs
                )
            if not has_ended:
                return
            self.tick_count -= int(np.isnan(ticks[taken - 1, TIME]))  # a break is no tick
            if trip := follower.trip():
                ended.append(trip)
            follower.start_anew()
            self._accumulator.start_anew()
            self.aggin = np.nan
            ticks = ticks[taken:]
