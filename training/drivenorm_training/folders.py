"""Which driver each recording is of, for training and for evaluation."""

from collections.abc import Callable, Iterator
from pathlib import Path

from drivenorm.pipeline.signals import Rows
from drivenorm.sources.chunks import UnknownFormatError
from drivenorm.sources.recording import COMPANION_SUFFIXES, EmptyRecordingError, Recording
from drivenorm.store.reader import is_store
from drivenorm_dbc.plan import DecodePlan


def entries_of(path: Path) -> list[Path]:
    """What a folder holds. A file or a store stands for itself."""
    if not path.is_dir() or is_store(path):
        return [path]
    entries = sorted(path.glob("[!.]*"))
    return [
        each for each in entries if each.is_dir() or each.suffix.lower() not in COMPANION_SUFFIXES
    ]


def driver_paths(path: Path) -> list[Path]:
    """In a folder that holds folders, each entry is a driver. Anything else is one driver."""
    entries = entries_of(path)
    return entries if any(each.is_dir() for each in entries) else [path]


def samples_in(
    path: Path, root: Path, plan: DecodePlan | None, warn: Callable[[str], None]
) -> Iterator[Rows]:
    """What was only found under `root`, and is no recording, is passed over."""
    try:
        yield from Recording(path, plan).samples()
    except (UnknownFormatError, EmptyRecordingError) as error:
        if path == root:
            raise
        warn(f"Left out {error}")
