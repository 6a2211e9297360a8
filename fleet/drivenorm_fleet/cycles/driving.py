"""Recordings as one trace, with an account of what was left out."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from drivenorm.pipeline.signals import SPEED, TICKS_PER_S, TIME
from drivenorm.sources.recording import Recording
from drivenorm_dbc.errors import InputError
from drivenorm_dbc.plan import DecodePlan
from drivenorm_fleet.cycles.trace import (
    LONGEST_STEP_S,
    Floats,
    Omissions,
    driving_s,
    make_trace,
)

_MAX_SPIKE_SHARE = 0.05  # more than this is a wrong signal, not a poor fix


@dataclass(frozen=True, eq=False)
class Driving:
    trace: Floats
    omissions: Omissions
    warnings: list[str]

    @property
    def seconds(self) -> int:
        return driving_s(self.trace)

    def summary(self) -> str:
        left_out = self.omissions
        return (
            f"Read {self.seconds / 3600:.2f} h of driving. Left out: "
            f"parking {left_out.parking_s} s ({left_out.parking_count} times), "
            f"gaps {left_out.gap_s} s ({left_out.gap_count} times), spikes {left_out.spike_s} s."
        )


def read_driving(paths: Iterable[Path], plan: DecodePlan | None = None) -> Driving:
    """Each path is a file or a folder, and counts once however often it is given."""
    if plan and plan.profile.dbc:  # a cycle can do without a pedal that never arrives
        plan = replace(plan, profile=msgspec.structs.replace(plan.profile, pedal=None))
    traces, omitted, warnings = [], [], []
    for path in {path.resolve(): path for path in paths}.values():
        recording = Recording(path, plan)
        batches = [_thin(samples[:, [TIME, SPEED]]) for samples in recording.samples()]
        found = recording.warnings
        rows = _thin(np.concatenate(batches))
        trace, omissions = make_trace(rows[:, 0], rows[:, 1])
        if omissions.spike_s > _MAX_SPIKE_SHARE * (len(trace) + omissions.parking_s):
            raise InputError(
                f"{path}: for {omissions.spike_s} s the speed is out of range or jumps as no "
                "vehicle can. Check its signal and its unit."
            )
        if omissions.gap_count > driving_s(trace) or not len(trace):
            found.append(
                f"Little or nothing is usable: it takes a speed at least every {LONGEST_STEP_S:g} "
                "s, in time order, with times in seconds."
            )
        traces.append(trace)
        omitted.append(astuple(omissions))
        warnings += [f"{path}: {warning}" for warning in dict.fromkeys(found)]
    return Driving(np.concatenate(traces), Omissions(*np.sum(omitted, 0).tolist()), warnings)


def _thin(rows: Floats) -> Floats:
    """Keep breaks, and the first speed of each tick: a fast bus must not fill the memory."""
    rows = rows[np.isnan(rows[:, 0]) | np.isfinite(rows[:, 1])]
    ticks = np.floor(rows[:, 0] * TICKS_PER_S + 1e-3)
    return np.asarray(rows[np.diff(ticks, prepend=np.nan) != 0])
