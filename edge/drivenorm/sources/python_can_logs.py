"""Vector ASC and BLF, PEAK TRC, MF4 and python-can's own CSV, through python-can's readers."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedReader, RawIOBase, TextIOWrapper
from itertools import chain, islice
from typing import Any, TypeAlias

import can
import numpy as np
from numpy.typing import NDArray

from drivenorm.pipeline.frames import FrameBatch
from drivenorm.sources.chunks import LogFile
from drivenorm.sources.messages import batch_messages
from drivenorm_dbc.errors import InputError

Opener: TypeAlias = Callable[[LogFile], Iterator[can.Message]]

_MESSAGES_PER_BATCH = 8192


def find_opener(head: bytes) -> Opener | None:
    """Recognize a format by its first bytes."""
    return next((opener for mark, opener in _OPENERS.items() if re.match(mark, head)), None)


def read_with_python_can(
    log: LogFile, opener: Opener, filters: NDArray[np.void]
) -> Iterator[FrameBatch]:
    wanted, read_count = range(1 << 32), 0
    try:
        messages = opener(log)
        for first in messages:
            some = chain([first], islice(messages, _MESSAGES_PER_BATCH))
            batch = batch_messages(some, wanted, one_bus=False)
            read_count += batch.read_count
            yield batch
    except InputError:
        raise
    except Exception as error:  # the readers raise whatever their parsing happens to hit
        raise InputError(
            f"python-can cannot read this log past frame {read_count}: {str(error)[:200]!a}. "
            "Export it again, or as a candump log."
        ) from None


class _BlockStream(RawIOBase):
    """A log's blocks as the file object that python-can wants."""

    def __init__(self, log: LogFile) -> None:
        self._blocks = log.blocks()
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._blocks), b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


def _open_text(reader: Callable[..., Any], log: LogFile) -> Iterator[can.Message]:
    yield from reader(TextIOWrapper(BufferedReader(_BlockStream(log)), "utf-8-sig", "replace"))


def _numbered_as_in_file(messages: Iterator[can.Message]) -> Iterator[can.Message]:
    """Vector's tools count channels from 1, and python-can from 0."""
    for message in messages:
        if isinstance(message.channel, int):
            message.channel += 1
        yield message


def _open_asc(log: LogFile) -> Iterator[can.Message]:
    if re.search(rb"timestamps\s+relative", next(log.blocks(4096))):
        raise InputError(
            "this ASC log has relative timestamps, which python-can misreads. "
            "Export it with absolute timestamps."
        )
    return _numbered_as_in_file(_open_text(partial(can.ASCReader, relative_timestamp=False), log))


def _open_blf(log: LogFile) -> Iterator[can.Message]:
    reader = can.BLFReader(BufferedReader(_BlockStream(log)))
    object_count = 0
    for message in _numbered_as_in_file(iter(reader)):
        object_count += 1
        yield message
    if log.path.stat().st_size < reader.file_size and object_count < reader.object_count:
        log.warn("the file is incomplete; everything before the cut was read.")


def _open_mf4(log: LogFile) -> Iterator[can.Message]:
    try:
        reader = can.MF4Reader(log.path)
    except NotImplementedError:
        raise InputError("MF4 logs need the `mf4` extra: install drivenorm[mf4].") from None
    with reader:
        yield from reader


_OPENERS: dict[bytes, Opener] = {
    rb"LOGG": _open_blf,
    rb"MDF     |UnFinMF ": _open_mf4,
    rb"(?s)(.*\n)?\s*base\s+(hex|dec)": _open_asc,
    rb"(\xef\xbb\xbf)?;(\$FILEVERSION|###)": partial(_open_text, can.TRCReader),
    rb"timestamp,arbitration_id,": partial(_open_text, can.CSVReader),
}
