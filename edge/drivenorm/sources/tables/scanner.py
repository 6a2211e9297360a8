"""The kernel that finds the wanted cells of delimited text, and reads those that are numbers.

Any other cell gets a label, a hash of its text, so that Python reads each different text once.
A time stamp's seconds count as its number and not as its text: the rest changes once a minute.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from drivenorm.jit import Record, helper, kernel

Text: TypeAlias = NDArray[np.uint8]

CELL = np.dtype([("number", "f8"), ("label", "i8"), ("start", "i4"), ("end", "i4")])
ROW = np.dtype([("start", "i4"), ("cell_count", "i4"), ("filled_width", "i4")])
NOT_WANTED = -1

_LF, _CR, _SPACE, _QUOTE, _PLUS, _MINUS, _POINT, _COMMA, _COLON, _ZERO, _E = b'\n\r "+-.,:0e'
_LOWER_CASE_BIT = 0x20
_POWERS_OF_TEN = 10.0 ** np.arange(23)  # those that a float holds exactly
_MAX_MANTISSA = 10**17
_HASH_START, _HASH_FACTOR = 0x4BF29CE484222325, 0x100000001B3  # FNV-1a


@kernel
def scan_rows(
    text: Text,
    start: int,
    separator: int,
    slot_of_column: NDArray[np.intp],
    time_column: int,
    cells: NDArray[np.void],
    rows: NDArray[np.void],
) -> tuple[int, int]:
    """Fill `cells[slot, row]` until whole rows or room run out. Return position and row count."""
    count = 0
    while count < len(rows):
        for slot in range(len(cells)):
            _clear(cells[slot, count])
        at, column, filled_width = start, 0, 0
        while True:
            first, end, at = _find_cell(text, at, separator)
            if at >= len(text):
                return start, count
            if first < end:
                filled_width = column + 1
                if column < len(slot_of_column) and slot_of_column[column] != NOT_WANTED:
                    cell = cells[slot_of_column[column], count]
                    _read_cell(text, first, end, column == time_column, cell)
            column += 1
            at += 1
            if _byte(text, at - 1) != separator:
                break
        row: Record = rows[count]
        row.start, row.cell_count, row.filled_width = start, column, filled_width
        count += filled_width > 0
        start = at
    return start, count


@helper
def _byte(text: Text, at: int) -> int:
    return int(text[np.uintp(at)])  # unsigned, so that numba does not check for a negative index


@helper
def _clear(cell: Record) -> None:
    cell.number = np.nan
    cell.label = 0


@helper
def _ends_cell(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == _LF) | (byte == _CR)


@helper
def _is_padding(byte: int, separator: int) -> bool:
    return byte == _SPACE or (byte < _SPACE and not _ends_cell(byte, separator))


@helper
def _find_cell(text: Text, at: int, separator: int) -> tuple[int, int, int]:
    """Return where the content starts and ends, and the place of the separator or line end."""
    while at < len(text) and _is_padding(_byte(text, at), separator):
        at += 1
    first, quote_end = at, -1
    if at < len(text) and _byte(text, at) == _QUOTE:
        at = quote_end = _closing_quote(text, at + 1)
    while at < len(text) and not _ends_cell(_byte(text, at), separator):
        at += 1
    end = at
    while end > first and _byte(text, end - 1) <= _SPACE:
        end -= 1
    if end - 1 == quote_end > first:
        first, end = first + 1, end - 1
    return first, end, at


@helper
def _closing_quote(text: Text, at: int) -> int:
    while at < len(text):
        if _byte(text, at) == _QUOTE:
            if at + 1 == len(text) or _byte(text, at + 1) != _QUOTE:
                break
            at += 1
        at += 1
    return min(at, len(text))


@helper
def _read_cell(text: Text, first: int, end: int, is_time: bool, cell: Record) -> None:
    cell.number, stop = _number(text, first, end)
    if stop == end:
        return
    seconds_start = _after_second_colon(text, first, end) if is_time else end
    seconds, seconds_end = _number(text, seconds_start, end)
    cell.number = 0.0 if seconds_end == seconds_start else seconds
    before = _hash(text, first, seconds_start, _HASH_START)
    cell.label = _hash(text, seconds_end, end, before) or 1
    cell.start, cell.end = first, end


@helper
def _after_second_colon(text: Text, at: int, end: int) -> int:
    colons = 0
    while at < end and colons < 2:
        colons += _byte(text, at) == _COLON
        at += 1
    return at


@helper
def _hash(text: Text, start: int, end: int, state: int) -> int:
    for at in range(start, end):
        state = (state ^ _byte(text, at)) * _HASH_FACTOR
    return state


@helper
def _number(text: Text, start: int, end: int) -> tuple[float, int]:
    """Read the decimal number at `start`. Return it and its end, which is `start` if none is."""
    sign, at = _sign(text, start, end)
    mantissa, exponent, point = _digits(text, at, end, 0)
    stop = point
    if point < end and (_byte(text, point) == _POINT or _byte(text, point) == _COMMA):
        mantissa, dropped, stop = _digits(text, point + 1, end, mantissa)
        exponent -= stop - point - 1 - dropped
    if point == at and stop <= point + 1:
        return np.nan, start
    if stop < end and _byte(text, stop) | _LOWER_CASE_BIT == _E:
        power_sign, power_start = _sign(text, stop + 1, end)
        power, _, power_end = _digits(text, power_start, end, 0)
        if power_end > power_start:
            exponent, stop = exponent + power_sign * power, power_end
    if abs(exponent) >= len(_POWERS_OF_TEN):
        return np.nan, start
    scale = _POWERS_OF_TEN[abs(exponent)]
    return sign * (mantissa / scale if exponent < 0 else mantissa * scale), stop


@helper
def _sign(text: Text, at: int, end: int) -> tuple[int, int]:
    if at < end and _byte(text, at) == _MINUS:
        return -1, at + 1
    return 1, at + (at < end and _byte(text, at) == _PLUS)


@helper
def _digits(text: Text, at: int, end: int, number: int) -> tuple[int, int, int]:
    """Append digits to `number`. Return it, how many digits did not fit, and the place after."""
    dropped = 0
    while at < end and _ZERO <= _byte(text, at) <= _ZERO + 9:
        if number < _MAX_MANTISSA:
            number = number * 10 + _byte(text, at) - _ZERO
        else:
            dropped += 1
        at += 1
    return number, dropped, at
