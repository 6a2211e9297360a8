"""Which format a raw CAN log has. Content decides, not the name."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from drivenorm.pipeline.frames import EVERY_FRAME, FrameBatch
from drivenorm.sources.candump import is_candump, read_candump
from drivenorm.sources.chunks import LogFile
from drivenorm.sources.python_can_logs import find_opener, read_with_python_can


@dataclass(frozen=True)
class Wanted:
    """The frames to keep, and the ids of messages that a log gives by name."""

    filters: NDArray[np.void] = field(default_factory=EVERY_FRAME.copy)
    keys_by_name: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class RawLog:
    format_name: str
    batches: Callable[[Wanted], Iterator[FrameBatch]]
    has_times: bool = True  # without them every `time_s` is NaN


def open_log(log: LogFile) -> RawLog | None:
    """Recognize a log of CAN frames. None means that the file is something else."""
    head = log.head()
    if opener := find_opener(head):
        return RawLog(
            "python-can", lambda wanted: read_with_python_can(log, opener, wanted.filters)
        )
    if is_candump(head):
        return RawLog("candump log", lambda wanted: read_candump(log, wanted.filters))
    return None
