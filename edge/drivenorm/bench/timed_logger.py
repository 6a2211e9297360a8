"""The logger's recorder and store, with a stopwatch on each stage."""

from collections import defaultdict
from operator import attrgetter
from pathlib import Path
from time import perf_counter

from drivenorm.cli.console import warn
from drivenorm.live.buses.source import Reception
from drivenorm.live.config import Settings
from drivenorm.live.recorder import Recorder
from drivenorm.live.service import COMMIT_EVERY_S
from drivenorm.model.parts import Model
from drivenorm.store.writer import StoreWriter
from drivenorm_dbc.errors import InputError
from drivenorm_dbc.plan import DecodePlan

# The call with which each stage ends. Wrapping them from here keeps clocks out of the pipeline.
_STAGE_ENDS = {
    "decode": "decoder.decode",
    "grid": "scorer._base._on_ticks",
    "window": "scorer._base._follower.follow",
    "network": "scorer._base._infer",
    "aggin": "scorer._base._accumulator.add",
}


class TimedLogger:
    """`latencies_s` holds the stages' times for the receptions that ran the network."""

    def __init__(self, plan: DecodePlan, model: Model, store: Path) -> None:
        self.latencies_s: dict[str, list[float]] = defaultdict(list)
        self._recorder = Recorder(plan, model, driver=None)
        self._store = StoreWriter(store, Settings().max_store_mb * 10**6, warn, fills_outbox=False)
        self._committed_s: float | None = None
        self._marks: list[tuple[str, float]] = []
        for stage, path in _STAGE_ENDS.items():
            self._mark_end_of(stage, path)

    def take(self, reception: Reception, now_s: float) -> float | None:
        """Return the seconds to the updated AggIn, or None if the gate let no window through."""
        self._marks.clear()
        started_s = former_s = perf_counter()
        self._recorder.take(reception, now_s)
        taken_s = perf_counter() - started_s
        if all(stage != "network" for stage, _ in self._marks):
            return None
        for stage, ended_s in self._marks:
            self.latencies_s[stage].append(ended_s - former_s)
            former_s = ended_s
        return taken_s

    def commit_if_due(self, now_s: float) -> None:
        if self._committed_s is None:
            self._committed_s = now_s
        elif abs(now_s - self._committed_s) >= COMMIT_EVERY_S:
            self._committed_s, started_s = now_s, perf_counter()
            if not self._store.commit(self._recorder.checkpoint()):
                raise InputError(f"the store cannot be written: {self._store.fault}. Try --disk.")
            self.latencies_s["store"].append(perf_counter() - started_s)

    def close(self) -> None:
        self._store.close()

    def _mark_end_of(self, stage: str, path: str) -> None:
        owner_path, _, name = path.rpartition(".")
        owner = attrgetter(owner_path)(self._recorder)
        call, mark = getattr(owner, name), self._marks.append

        def marked(*args: object) -> object:
            result = call(*args)
            mark((stage, perf_counter()))
            return result

        setattr(owner, name, marked)
