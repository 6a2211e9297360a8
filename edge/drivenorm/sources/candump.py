"""The scanner for `candump -l` logs: `(1700000000.100000) can0 123#19E803`.

Most of a log is frames that nobody asked for. For those it finds the `#`, reads the id before
it, counts the frame and moves on; only wanted lines are parsed and checked in full.
"""

import codecs
import re
from collections.abc import Iterator

import numpy as np
from numba import types
from numpy.typing import NDArray

from drivenorm.jit import Record, helper, kernel
from drivenorm.pipeline.frames import FRAME, FrameBatch, is_wanted
from drivenorm.sources.chunks import LogFile
from drivenorm_dbc.plan import BUS_NAME_BYTES, EXTENDED_FLAG, MAX_DATA_BYTES

Text = NDArray[np.uint8]

_LINE = re.compile(rb"\(\d+\.\d+\) +\S+ +[0-9A-Fa-f]{3,8}#")
_FRAMES_PER_BATCH = 8192
_ERROR_FRAME_FLAG = 1 << 29
_MAX_TIME_DIGITS = 12
_NOT_HEX = -1 << 40  # stays negative through the shifts that assemble an id
_HEX = np.array(
    [
        int(chr(code), 16) if chr(code) in "0123456789abcdefABCDEF" else _NOT_HEX
        for code in range(256)
    ]
)
_NEWLINE, _SPACE, _HASH, _OPEN, _CLOSE, _DOT, _UNDERSCORE, _ZERO, _REMOTE = b"\n #()._0R"

_TALLY = np.dtype(
    [(name, "i8") for name in ("lines", "error_frames", "bad_lines", "first_bad_line")]
)

_memchr = types.ExternalFunction("memchr", types.intp(types.intp, types.intc, types.intp))


def is_candump(head: bytes) -> bool:
    return _LINE.search(head) is not None


def read_candump(log: LogFile, filters: NDArray[np.void]) -> Iterator[FrameBatch]:
    """Yield the wanted frames. Lines that cannot be read are counted and reported."""
    tally = np.zeros(1, _TALLY)
    frames = np.zeros(_FRAMES_PER_BATCH, FRAME)
    for chunk in log.line_chunks():
        text = np.frombuffer(chunk.removeprefix(codecs.BOM_UTF8), np.uint8)
        position = 0
        while position < len(text):
            position, kept, read = _scan(text, position, filters, frames, tally)
            yield FrameBatch(frames[:kept].copy(), read)
        if not chunk.endswith(b"\n"):
            log.warn(f"line {tally['lines'][0]}, the last, has no line end and may be cut off.")
    _, error_frames, bad_lines, first_bad_line = tally[0].item()
    if bad_lines:
        log.warn(f"skipped {bad_lines} unreadable line(s), first line {first_bad_line}.")
    if error_frames:
        log.warn(f"the bus reported {error_frames} error frame(s).")


@kernel
def _scan(
    text: Text,
    start: int,
    filters: NDArray[np.void],
    frames: NDArray[np.void],
    tallies: NDArray[np.void],
) -> tuple[int, int, int]:
    """Scan until the text ends or `frames` is full. Return position, frames kept, frames read."""
    tally: Record = tallies[0]
    kept = read = 0
    while start < len(text) and kept < len(frames):
        end = _find(text, _NEWLINE, start, len(text))
        mark = _find(text, _HASH, start, end)
        key = _key_before(text, start, mark) if mark < end and text[start] == _OPEN else -1
        tally.lines += 1
        if key < 0:
            if not _is_blank(text, start, end):
                _count_bad_line(tally)
        elif key & _ERROR_FRAME_FLAG:
            tally.error_frames += 1
        elif mark + 1 < end and text[mark + 1] == _REMOTE:
            pass
        elif not is_wanted(key, filters):
            read += 1
        elif _parse(text, start, mark, end, key, frames[kept]):
            read += 1
            kept += 1
        else:
            _count_bad_line(tally)
        start = end + 1
    return start, kept, read


@helper
def _find(text: Text, byte: int, start: int, end: int) -> int:
    """Return the first place of `byte` in text[start:end], or `end`. libc's is vectorized."""
    base = np.intp(text.ctypes.data)
    address = _memchr(base + start, byte, end - start)
    return int(address - base) if address else end


@helper
def _key_before(text: Text, start: int, mark: int) -> int:
    """Read the three or eight hex digits before the `#`. Negative if they are not there."""
    if mark - start > 4 and text[mark - 4] == _SPACE:
        return _hex_number(text, mark - 3, 3)
    if mark - start > 9 and text[mark - 9] == _SPACE:
        return _hex_number(text, mark - 8, 8) | EXTENDED_FLAG
    return -1


@helper
def _hex_number(text: Text, start: int, digit_count: int) -> int:
    number = 0
    for digit in range(digit_count):
        number = number * 16 | _HEX[text[np.uintp(start + digit)]]
        if number < 0:
            break
    return number


@helper
def _is_blank(text: Text, start: int, end: int) -> bool:
    while start < end and 0 < text[start] <= _SPACE:
        start += 1
    return start == end


@helper
def _count_bad_line(tally: Record) -> None:
    if not tally.bad_lines:
        tally.first_bad_line = tally.lines
    tally.bad_lines += 1


@helper
def _parse(text: Text, start: int, mark: int, end: int, key: int, frame: Record) -> bool:
    id_start = mark - (8 if key & EXTENDED_FLAG else 3)
    seconds, dot = _decimal_digits(text, start + 1, id_start)
    fraction, close = _decimal_digits(text, dot + 1, id_start)
    if dot == start + 1 or text[dot] != _DOT or text[close] != _CLOSE:
        return False
    frame.time_s = seconds + fraction / 10 ** (close - dot - 1)
    frame.key = key
    return _parse_bus(text, close + 1, id_start, frame) and _parse_data(text, mark + 1, end, frame)


@helper
def _decimal_digits(text: Text, at: int, end: int) -> tuple[int, int]:
    """Return the number that starts at `at`, and the place after it."""
    number, end = 0, min(end, at + _MAX_TIME_DIGITS)
    while at < end and _ZERO <= text[at] <= _ZERO + 9:
        number = number * 10 + int(text[at] - _ZERO)
        at += 1
    return number, at


@helper
def _parse_bus(text: Text, at: int, end: int, frame: Record) -> bool:
    while at < end and text[at] == _SPACE:  # candump pads names to one width
        at += 1
    name_end = at
    while name_end < end and text[name_end] != _SPACE:
        name_end += 1
    for place in range(BUS_NAME_BYTES):
        frame.bus[place] = text[at + place] if at + place < name_end else 0
    # Anything more before the id is another line, run into one that was cut.
    return name_end > at and _is_blank(text, name_end, end)


@helper
def _parse_data(text: Text, at: int, end: int, frame: Record) -> bool:
    if at < end and text[at] == _HASH:  # CAN FD: a second `#`, then one digit of flags
        at += 2
    length = 0
    while at + 1 < end and length < MAX_DATA_BYTES:
        byte = _hex_number(text, at, 2)
        if byte < 0:
            break
        frame.data[length] = byte
        length += 1
        at += 2
    frame.length = length
    # A raw DLC (`_9`), a direction (` R`) or a carriage return may follow.
    return at == end or (at < end and (0 < text[at] <= _SPACE or text[at] == _UNDERSCORE))
