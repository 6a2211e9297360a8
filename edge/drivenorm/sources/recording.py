"""One recorded input, a file or a folder of files, as one stream of samples."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from drivenorm.pipeline.decode import Decoder
from drivenorm.pipeline.frames import FrameBatch
from drivenorm.pipeline.signals import BREAK, COLUMNS, TIME, Rows
from drivenorm.sources.candump import is_candump, read_candump
from drivenorm.sources.chunks import LogFile
from drivenorm.sources.python_can_logs import find_opener, read_with_python_can
from drivenorm.sources.table import is_table, read_table
from drivenorm_dbc.errors import InputError
from drivenorm_dbc.plan import DecodePlan
from drivenorm_dbc.profile import ROLES

_FrameReader: TypeAlias = Callable[..., Iterator[FrameBatch]]

_HEAD_BYTES = 8192
_MAX_OVERLAP_S = 1.0  # a file that overlaps the one before by more is on its own clock
_COMPANION_SUFFIXES = {".dbc", ".toml", ".md", ".json"}


class UnknownFormatError(InputError):
    """A file is no log or table at all, as opposed to a faulty one."""


class Recording:
    """Reads an input once. `frame_count` and `warnings` are whole when its samples are."""

    def __init__(
        self,
        path: Path,
        plan: DecodePlan | None,
        on_progress: Callable[[float], None] = lambda share: None,
        *,
        needs_pedal: bool = True,
    ) -> None:
        self.path = path
        self.frame_count = 0
        self.warnings: list[str] = []
        self._plan = plan
        self._needed_roles = ROLES[: 2 if needs_pedal else 1]
        if plan and needs_pedal and ROLES.index("pedal") not in plan.routes["role"]:
            raise InputError("no pedal signal is named. Give --pedal, or `pedal` in the profile.")
        self._on_progress = on_progress

    def samples(self) -> Iterator[Rows]:
        """Yield batches of samples in time order, and a break after the last."""
        paths = self._files_in_time_order() if self.path.is_dir() else [self.path]
        with _naming(self.path):
            total_bytes = sum(path.stat().st_size for path in paths)
        decoder = self._new_decoder()
        latest_s = -np.inf
        for path in paths:
            log = LogFile(path, lambda count: self._on_progress(count / total_bytes), self.warnings)
            for index, samples in enumerate(self._read(log, decoder)):
                if index == 0 and samples[0, TIME] < latest_s - _MAX_OVERLAP_S:
                    yield BREAK
                latest_s = samples[-1, TIME]
                yield samples
        yield BREAK
        if decoder and self.frame_count:
            self._report_absent_signals(decoder)
        if latest_s == -np.inf:
            raise InputError(" ".join([f"{self.path}: holds no frames or rows.", *self.warnings]))

    def _new_decoder(self) -> Decoder | None:
        return Decoder(self._plan) if self._plan else None

    def _read(self, log: LogFile, decoder: Decoder | None) -> Iterator[Rows]:
        with _naming(log.path):
            read_frames = _recognize(log.path)
            if read_frames is None:
                yield from filter(len, read_table(log, COLUMNS[: 1 + len(self._needed_roles)]))
                return
            if decoder is None:
                raise InputError(
                    "a CAN log needs its signals named: give --vehicle PROFILE, "
                    "or --dbc FILE --speed MESSAGE.SIGNAL --pedal MESSAGE.SIGNAL."
                )
            for batch in read_frames(log, wanted_keys=decoder.plan.keys):
                self.frame_count += batch.read_count
                if len(samples := decoder.decode(batch.frames)):
                    yield samples

    def _files_in_time_order(self) -> list[Path]:
        starts_s: dict[Path, float] = {}
        for path in sorted(self.path.rglob("*"), key=_natural_order):
            name = path.relative_to(self.path)
            is_hidden = any(part.startswith(".") for part in name.parts)
            if is_hidden or path.suffix.lower() in _COMPANION_SUFFIXES or not path.is_file():
                continue
            try:
                first = next(self._read(LogFile(path), self._new_decoder()), None)
            except UnknownFormatError as error:
                self.warnings.append(f"Left out {error}")
                continue
            # Whole seconds, so that files which each start their own clock stay in name order.
            starts_s[path] = np.inf if first is None else first[0, TIME] // 1
        self.frame_count = 0
        return sorted(starts_s, key=starts_s.__getitem__)

    def _report_absent_signals(self, decoder: Decoder) -> None:
        absences = decoder.absences()
        if needed := [absences[role] for role in self._needed_roles if role in absences]:
            raise InputError(
                f"{self.path}: in {self.frame_count} frames, {' and '.join(needed)}. "
                "Check that the DBC and the bus are this vehicle's."
            )
        self.warnings += [f"No {role} signal: {why}." for role, why in absences.items()]


def _recognize(path: Path) -> _FrameReader | None:
    """Return a log's reader, or None for a decoded table. Content decides, not the name."""
    if not path.is_file():
        raise InputError("not a regular file. Save the data to a file first.")
    head = next(LogFile(path).blocks(_HEAD_BYTES), b"")
    if opener := find_opener(head):
        return partial(read_with_python_can, opener=opener)
    if is_candump(head):
        return read_candump
    if is_table(head):
        return None
    if not head.strip():
        raise UnknownFormatError("the file is empty.")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("this is UTF-16 text. Save it as UTF-8.")
    raise UnknownFormatError(
        f"not a known format (it starts {head[:24]!r}). drivenorm reads candump -l, ASC, BLF, TRC "
        "and MF4 logs, and CSV with the columns time_s, speed_kmh and pedal_pct."
    )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
