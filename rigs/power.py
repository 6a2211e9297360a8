"""Power cuts: what the guest's store holds afterwards, against what it had acknowledged."""

import random
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from guest import Guest, Report

Cut: TypeAlias = tuple[list[Report], float]

MAX_LOST_S = 5
CONTROL_CUTS = 2

_SCORED_AFTER_S = 70  # the first trip is long enough for a score


def cut_power(guest: Guest, cut_count: int) -> Iterator[tuple[bool, str]]:
    disk, control_disk = guest.new_disk("power"), guest.new_disk("control")
    chance = random.Random(0)

    lengths_s = [_SCORED_AFTER_S, *(chance.uniform(1, 9) for _ in range(cut_count - 1))]
    cuts, stored = _drive_and_cut(guest, "drive", disk, lengths_s)
    lost = _count_lost_commits(cuts, stored)
    total = sum(len(commits) for commits, _ in cuts)
    yield lost == 0, f"{cut_count} cuts lost {lost} of {total} acknowledged commits (target 0)"
    trips = [(stored.get(commits[-1]["id"], {}), driven_s) for commits, driven_s in cuts]
    worst_s = max(driven_s - trip.get("end_s", 0) for trip, driven_s in trips)
    yield worst_s <= MAX_LOST_S, f"a cut cost at most {worst_s:.1f} s (target {MAX_LOST_S})"
    first = trips[0][0]
    yield (
        first.get("status") == "recovered" and bool(first["aggin"]),
        f"the first trip is {first.get('status')}, with AggIn {first.get('aggin')}",
    )

    lost = _count_lost_commits(*_drive_and_cut(guest, "unsynced", control_disk, [9] * CONTROL_CUTS))
    yield lost > 0, f"with syncing off, {CONTROL_CUTS} cuts lost {lost} commits (target: some)"


def _drive_and_cut(
    guest: Guest, scenario: str, disk: Path, lengths_s: Sequence[float]
) -> tuple[list[Cut], dict[str, Report]]:
    """Return each start's acknowledged commits and last moment of driving, and the stored trips."""
    cuts = []
    for length_s in lengths_s:
        commits, driven_s = [], None
        with guest.start(disk, scenario) as reports:
            for report in reports:
                driven_s = report.get("driven_s", driven_s)
                if "id" in report:
                    if not commits:
                        threading.Timer(length_s, guest.cut_power).start()
                    commits.append(report)
        if not commits:
            raise SystemExit(f"the logger never committed a trip; see {guest.console}")
        cuts.append((commits, driven_s))
    with guest.start(disk, "list") as reports:
        return cuts, {report["id"]: report for report in reports}


def _count_lost_commits(cuts: list[Cut], stored: dict[str, Report]) -> int:
    """A commit is kept if both its trip and its samples reach as far as it said."""

    def is_kept(commit: Report) -> object:
        trip = stored.get(commit["id"])
        return trip and trip["end_s"] >= commit["end_s"] and trip["ticks"] >= commit["ticks"]

    return sum(not is_kept(commit) for commits, _ in cuts for commit in commits)
