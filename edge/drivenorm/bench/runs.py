"""The timed runs: single ticks, the logger flat out, and the logger on a paced bus."""

import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drivenorm.bench.device import bytes_written
from drivenorm.bench.paced_bus import PacedBus
from drivenorm.bench.timed_logger import TimedLogger
from drivenorm.bench.traffic import Traffic
from drivenorm.live.buses.generic import GenericSource
from drivenorm.live.buses.source import SLICE_S, VIRTUAL, Reception
from drivenorm.live.clock import SteadyClock
from drivenorm.live.receiver import Receiver
from drivenorm.model.parts import Model
from drivenorm.pipeline.decode import Decoder
from drivenorm.pipeline.grid import Grid
from drivenorm.pipeline.signals import Rows
from drivenorm.pipeline.stream import Pipeline
from drivenorm_dbc.plan import DecodePlan

_TIMED_TICKS = 10_000
_LEAD_IN_S = 15  # fills the first window
_TRIAL_S = 0.25
_SATURATING_FRAMES_PER_S = 1e9
_RATE_STEP = 0.7


@dataclass(frozen=True)
class FlatOutRun:
    latencies_s: dict[str, list[float]]
    bytes_per_hour: float
    busy_frames: list[int]  # the first frame of each slice that ran the network


@dataclass(frozen=True)
class PacedRun:
    latencies_s: dict[str, list[float]]
    cpu_share: float
    frames_per_s: float  # as received
    lost_count: int


def time_ticks(samples: Rows, model: Model) -> list[float]:
    """Feed one tick at a time. Return the seconds taken by those that ran the network."""
    ticks = [tick[None].copy() for batch in Grid().resample(samples) for tick in batch]
    latencies_s: list[float] = []
    while len(latencies_s) < _TIMED_TICKS:
        pipeline = Pipeline(model)
        for tick in ticks:
            former, started_s = pipeline.aggin, time.perf_counter()
            pipeline.feed(tick)
            taken_s = time.perf_counter() - started_s
            if pipeline.aggin != former and not math.isnan(pipeline.aggin):
                latencies_s.append(taken_s)
        if not latencies_s:
            break
    return latencies_s


@dataclass(frozen=True)
class Rig:
    """A logger that can be run on some traffic. Its stores come and go under `folder`."""

    traffic: Traffic
    plan: DecodePlan
    model: Model
    folder: Path

    def samples(self) -> Rows:
        return Decoder(self.plan).decode(self.traffic.frames)

    def flat_out(self) -> FlatOutRun:
        busy_frames, first = [], 0
        with self._logger() as logger:
            written_before = bytes_written()
            for frames in self.traffic.slices():
                now_s = frames["time_s"][-1]
                if taken_s := logger.take(Reception(frames), now_s):
                    logger.latencies_s["end_to_end"].append(taken_s)
                    busy_frames.append(first)
                logger.commit_if_due(now_s)
                first += len(frames)
            bytes_per_s = (bytes_written() - written_before) / self.traffic.duration_s
        return FlatOutRun(logger.latencies_s, 3600 * bytes_per_s, busy_frames)

    def busiest_start(self, busy_frames: list[int], duration_s: float) -> int:
        """The frame from which the network runs most often in the given time."""
        ends = np.searchsorted(busy_frames, np.add(busy_frames, self._frames_in(duration_s)))
        return busy_frames[np.argmax(ends - np.arange(len(ends)))]

    def paced(self, first: int, frames_per_s: float, duration_s: float) -> PacedRun:
        with self._logger() as logger:
            lead_in = self.traffic.frames[max(first - self._frames_in(_LEAD_IN_S), 0) : first]
            logger.take(Reception(lead_in), 0)
            logger.latencies_s.clear()
            bus = PacedBus(self.traffic, first, frames_per_s)
            started_s, cpu_before_s, received = bus.now_s(), time.process_time(), 0
            for reception in self._receptions(bus, started_s + duration_s):
                logger.take(reception, now_s := bus.now_s())
                logger.latencies_s["end_to_end"].extend(bus.now_s() - reception.frames["time_s"])
                logger.commit_if_due(now_s)
                received += reception.counts.frames
            cpu_s, elapsed_s = time.process_time() - cpu_before_s, bus.now_s() - started_s
        return PacedRun(logger.latencies_s, cpu_s / elapsed_s, received / elapsed_s, bus.lost_count)

    def lossless_frames_per_s(self) -> float:
        """Step down from what the logger takes in when flooded, until it loses no frame."""
        rate = self.paced(0, _SATURATING_FRAMES_PER_S, _TRIAL_S).frames_per_s
        while (run := self.paced(0, rate, _TRIAL_S)).lost_count:
            rate *= _RATE_STEP
        return min(rate, run.frames_per_s)

    def _frames_in(self, duration_s: float) -> int:
        return round(duration_s * len(self.traffic.frames) / self.traffic.duration_s)

    def _receptions(self, bus: PacedBus, until_s: float) -> Iterator[Reception]:
        receiver = Receiver(lambda: GenericSource(bus, VIRTUAL, self.plan.keys, SteadyClock()))
        try:
            for reception in receiver.receptions():
                if bus.now_s() > until_s - SLICE_S:
                    receiver.stop()
                yield reception
        finally:
            receiver.stop()

    @contextmanager
    def _logger(self) -> Iterator[TimedLogger]:
        with (
            tempfile.TemporaryDirectory(dir=self.folder) as store,
            closing(TimedLogger(self.plan, self.model, Path(store))) as logger,
        ):
            yield logger
