"""Power cuts during updates: the next start must have a whole model, old or new."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from guest import Guest, Report

sys.path.append(str(Path(__file__).parents[1] / "tests"))

# Counted back from an update's last sync. The last six steps write the bundle and then the
# ledger, and those before them what is known of the repository.
STEPS_BEFORE_END = (19, 14, 7, 6, 5, 4, 3, 2, 1, 0)


def cut_updates(guest: Guest) -> Iterator[tuple[bool, str]]:
    control = len(STEPS_BEFORE_END) + 2
    disk, models = _disk_with_repositories(guest, control)
    _, whole = _update(guest, disk, 1)
    starts = []
    for release, back in enumerate(STEPS_BEFORE_END, 2):
        start, end = _update(guest, disk, release, whole["steps"] - back)
        if end["status"] is not None:
            raise SystemExit(f"an update ended before its cut; see {guest.console}")
        starts.append(start)
    start, unsynced = _update(guest, disk, control, is_syncing=False)
    starts.append(start)

    yield whole["status"] == 0 and starts[0]["active"] == models[1], "a finished update is kept"
    old = new = 0
    for release, (before, after) in enumerate(pairwise(starts), 2):
        old += not after["faults"] and after["active"] == before["active"]
        new += not after["faults"] and after["active"] == models[release]
    broken = len(STEPS_BEFORE_END) - old - new
    yield (
        bool(old and new and not broken),
        f"{len(STEPS_BEFORE_END)} cuts among {whole['steps']} syncs and renames left the old model "
        f"{old} times, the new one {new} times, and neither {broken} times (target 0)",
    )
    with guest.start(disk, "model") as reports:
        [last] = reports
    is_lost = unsynced["status"] == 0 and last["active"] != models[control]
    yield is_lost, "with syncing off, a finished update is lost"


def _disk_with_repositories(guest: Guest, count: int) -> tuple[Path, dict[int, str]]:
    """Return a disk with a repository as it was after each release, and the models by release."""
    from standins.releases import Publisher

    with tempfile.TemporaryDirectory() as scratch:
        publisher, models = Publisher(Path(scratch)), {}
        for release in range(1, count + 1):
            models[release] = publisher.publish(str(release)).model
            publisher.copy(f"repo-{release}")
        shutil.rmtree(publisher.key_folder)
        return guest.new_disk("updates", scratch), models


def _update(
    guest: Guest, disk: Path, release: int, last_step: int | None = None, is_syncing: bool = True
) -> tuple[Report, Report]:
    """Return the model that the guest started with, and how far its update got."""
    with guest.start(disk, "update", release, last_step, is_syncing) as reports:
        start, end = next(reports, None), next(reports, None)
    if not end:
        raise SystemExit(f"the guest stopped early; see {guest.console}")
    return start, end
