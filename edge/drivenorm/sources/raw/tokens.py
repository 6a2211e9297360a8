"""Reading the parts of a line inside kernels: numbers, times, data and a bus's name."""

import numpy as np

from drivenorm.jit import Record, helper
from drivenorm.sources.raw.words import Bytes, byte_at
from drivenorm_dbc.plan import BUS_NAME_BYTES, MAX_DATA_BYTES

NEWLINE, SPACE = b"\n "
ERROR_FRAME_FLAG = 1 << 29  # in an id, as SocketCAN has it

_NO_DIGIT = 1 << 20
_DIGITS = np.array(
    [
        int(chr(code), 16) if chr(code) in "0123456789abcdefABCDEF" else _NO_DIGIT
        for code in range(256)
    ]
)
_MINUS, _PLUS, _DOT, _COMMA, _COLON, _LOWER_E = b"-+.,:e"
_LOWER_CASE = 0x20
_MAX_DIGITS = 18
_POWERS_OF_TEN = 10.0 ** np.arange(_MAX_DIGITS + 1)


@helper
def skip_blanks(text: Bytes, at: int, end: int) -> int:
    while at < end and byte_at(text, at) <= SPACE:
        at += 1
    return at


@helper
def digit_at(text: Bytes, at: int) -> int:
    """A hex digit's value; a large number for any other character."""
    return int(_DIGITS[byte_at(text, at)])


@helper
def read_digits(text: Bytes, at: int, end: int, base: int) -> tuple[int, int]:
    """Return the number that starts at `at`, and the place after it."""
    number, end = 0, min(end, at + (_MAX_DIGITS if base == 10 else 15))
    while at < end and digit_at(text, at) < base:
        number = number * base + digit_at(text, at)
        at += 1
    return number, at


@helper
def read_time(text: Bytes, start: int, end: int) -> float:
    """Read `-12.5`, `12,5`, `1e-05`, `23:59:58.5` or `23:59:58:5000`. NaN if it is none."""
    is_negative = byte_at(text, start) == _MINUS
    whole, at = read_digits(text, start + is_negative, end, 10)
    if at == start + is_negative:
        return np.nan
    time, colons = float(whole), 0
    while at < end and byte_at(text, at) == _COLON and colons < 3:
        part, after = read_digits(text, at + 1, end, 10)
        colons += 1
        # After the seconds BusMaster counts tenths of milliseconds, and SavvyCAN whole ones.
        time = 60 * time + part if colons < 3 else time + part / (1e4 if after - at > 4 else 1e3)
        at = after
    if at < end and (byte_at(text, at) == _DOT or byte_at(text, at) == _COMMA):
        fraction, after = read_digits(text, at + 1, end, 10)
        time += fraction / _POWERS_OF_TEN[after - at - 1]
        _, at = read_digits(text, after, end, 10)
    if at + 2 < end and byte_at(text, at) | _LOWER_CASE == _LOWER_E:
        sign = byte_at(text, at + 1)
        exponent, at = read_digits(text, at + 1 + (sign in (_MINUS, _PLUS)), at + 4, 10)
        time *= 10.0 ** (-exponent if sign == _MINUS else exponent)
    if at != end:
        return np.nan
    return -time if is_negative else time


@helper
def read_hex_data(text: Bytes, at: int, end: int, frame: Record) -> int:
    """Read pairs of digits with nothing between them. Return the place after the last."""
    length = 0
    while at + 1 < end and length < MAX_DATA_BYTES:
        byte = digit_at(text, at) << 4 | digit_at(text, at + 1)
        if byte > 0xFF:
            break
        frame.data[length] = byte
        length += 1
        at += 2
    frame.length = length
    return at


@helper
def name_bus(text: Bytes, start: int, end: int, frame: Record) -> None:
    for place in range(BUS_NAME_BYTES):
        frame.bus[place] = byte_at(text, start + place) if start + place < end else 0
