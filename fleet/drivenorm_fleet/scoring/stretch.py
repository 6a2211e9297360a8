"""Scoring a *stretch*: logs that continue one another, as when a logger splits a trip over files.

A stretch is the unit of the cache. Its trips are those that `drivenorm replay` finds in a folder.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TypeAlias

import numpy as np

from drivenorm.model.parts import Model
from drivenorm.pipeline.signals import BREAK, TIME, TRIP_TIMEOUT_S, Rows
from drivenorm.pipeline.trips import Trip
from drivenorm.sources.recording import MAX_OVERLAP_S, Recording
from drivenorm.store.reader import is_store, read_samples, read_trips
from drivenorm_fleet.roster import Log, Problem
from drivenorm_fleet.scoring.cache import Cache, key_of
from drivenorm_fleet.scoring.survey import Content, problem_of
from drivenorm_fleet.scoring.traces import TracedTrip, TracingPipeline

Surveyed: TypeAlias = tuple[Log, Content]


@dataclass
class Stretch:
    """Names no file, so that it stays true when files are moved."""

    digests: list[str] = field(default_factory=list)
    end_s: float = math.nan
    trips: list[TracedTrip] = field(default_factory=list)
    warnings: list[tuple[int, str]] = field(default_factory=list)  # with the log's position

    def is_continued_by(self, content: Content) -> bool:
        return -MAX_OVERLAP_S <= content.start_s - self.end_s < TRIP_TIMEOUT_S

    def is_first_of(self, queue: Sequence[Surveyed]) -> bool:
        count = len(self.digests)
        is_same = self.digests == [content.digest for _, content in queue[:count]]
        return is_same and not (count < len(queue) and self.is_continued_by(queue[count][1]))


@dataclass(frozen=True)
class Outcome:
    stretch: Stretch
    is_reused: bool = False
    failure: Problem | None = None  # of the log that follows the stretch


def first_stretch(queue: Sequence[Surveyed], model: Model, cache: Cache) -> Outcome:
    """Score the stretch with which these logs begin. They are in time order and share a plan."""
    log, content = queue[0]
    key = key_of(log.plan, content.digest, model.identity)
    if (known := cache.load(key, Stretch)) and known.is_first_of(queue):
        return Outcome(known, is_reused=True)
    outcome = _score(queue, model)
    if not outcome.failure:  # its cause may pass, as a missing permission does
        cache.save(key, outcome.stretch)
    return outcome


def _score(queue: Sequence[Surveyed], model: Model) -> Outcome:
    stretch, tracer = Stretch(), TracingPipeline(model)
    for at, (log, content) in enumerate(queue):
        if at and not stretch.is_continued_by(content):
            break
        try:
            read = _read_store if is_store(log.path) else _read_file
            stretch.warnings += [(at, text) for text in read(log, tracer, stretch)]
        except Exception as error:
            # What came before the damage may be garbage too, so start again without this log.
            before = _score(queue[:at], model)
            return Outcome(before.stretch, failure=before.failure or problem_of(log, error))
        stretch.digests.append(content.digest)
    stretch.trips += tracer.feed([BREAK], len(stretch.digests) - 1)
    stretch.warnings += [(0, text) for text in tracer.pipeline.result([]).warnings]
    return Outcome(stretch)


def _read_file(log: Log, tracer: TracingPipeline, stretch: Stretch) -> list[str]:
    recording = Recording(log.path, log.plan)
    stretch.trips += tracer.feed(_left_open(recording.samples(), stretch), len(stretch.digests))
    return [text.removeprefix(f"{log.path.name}: ") for text in recording.warnings]


def _left_open(batches: Iterable[Rows], stretch: Stretch) -> Iterator[Rows]:
    """Leave out the break at a file's end, and note how far its clock got."""
    owes_break = False
    for samples in batches:
        if owes_break:
            yield BREAK
        if not (owes_break := bool(np.isnan(samples[:, TIME]).all())):
            stretch.end_s = float(samples[-1, TIME])
            yield samples


def _read_store(log: Log, tracer: TracingPipeline, stretch: Stretch) -> list[str]:
    """Count each stored trip once. Its samples give its trace, and its sums under another model."""
    records = [
        each for each in read_trips(log.path) if log.only_driver in (None, each.driver or "")
    ]
    # A logger's clock may restart, and no model changes a distance, so that tells trips apart.
    replayed = tracer.feed(chain(read_samples(log.path), [BREAK]), 0)
    by_distance = {_distance_m(traced.trip): traced for traced in replayed}
    lost_count = 0
    for record in records:
        traced = by_distance.get(_distance_m(record.trip))
        if record.scored.model == tracer.pipeline.model.identity:
            stretch.trips.append(TracedTrip(record.trip, traced.trace if traced else b"", 0))
        elif traced:
            rescored = replace(record.trip, tally=traced.trip.tally)
            stretch.trips.append(replace(traced, trip=rescored))
        else:
            lost_count += 1
    warnings = sorted({text for record in records for text in record.counts.warnings()})
    if lost_count:
        warnings.append(
            f"{lost_count} old trip(s) do not count: their samples are gone, "
            "and their sums come from another model."
        )
    return warnings


def _distance_m(trip: Trip) -> float:
    return round(float(trip.tally["distance_m"].item()), 3)
