"""The fastest ways we found to get the Giulia's speed and pedal out of a log without drivenorm.

Each returns rows of time, km/h and percent, with NaN for the signal that a frame lacks.
"""

import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import can
import cantools
import numpy as np
import polars as pl
from asammdf import MDF

from measuring import DBC

Frame = tuple[float, int, bytes]

_DATABASE = cantools.database.load_file(DBC, strict=False)
_SPEED, _PEDAL = (_DATABASE.get_message_by_name(name) for name in ("ABS_6", "ENGINE_1"))
_SIGNALS = (_SPEED, "VEHICLE_SPEED", 3.6), (_PEDAL, "ACCEL_PEDAL", 1)


@dataclass(frozen=True)
class Text:
    """What a script for one text format would have written into it."""

    marks: tuple[str, str]  # what the speed's and the pedal's lines hold
    parse: Callable[[str], Frame]
    time: pl.Expr
    hex_data: pl.Expr


def _parse_candump(line: str) -> Frame:
    stamp, _, frame = line.split()
    return float(stamp[1:-1]), int(frame[:3], 16), bytes.fromhex(frame[4:])


def _parse_asc(line: str) -> Frame:
    stamp, _, identifier, _, _, _, data = line.split(None, 6)
    return float(stamp), int(identifier, 16), bytes.fromhex(data)


_LINE = pl.col("line").str
CANDUMP = Text((" 101#", " 0FC#"), _parse_candump, _LINE.slice(1, 17), _LINE.slice(29))
ASC = Text(
    ("1  101  ", "1  FC  "),
    _parse_asc,
    _LINE.slice(0, 11).str.strip_chars(),
    _LINE.slice(40).str.replace_all(" ", "", literal=True),
)


def _with_cantools(frames: Iterable[Frame]) -> np.ndarray:
    rows, speed_id, pedal_id = [], _SPEED.frame_id, _PEDAL.frame_id
    for time_s, frame_id, data in frames:
        if frame_id == speed_id:
            rows.append((time_s, 3.6 * _SPEED.decode(data, False)["VEHICLE_SPEED"], np.nan))
        elif frame_id == pedal_id:
            rows.append((time_s, np.nan, _PEDAL.decode(data, False)["ACCEL_PEDAL"]))
    return np.array(rows)


def python_can(log: Path) -> np.ndarray:
    with can.LogReader(log) as reader:
        return _with_cantools((one.timestamp, one.arbitration_id, one.data) for one in reader)


def _grep(text: Text, log: Path) -> bytes:
    command = ["grep", "-F", "-e", text.marks[0], "-e", text.marks[1], log]
    return subprocess.check_output(command, env={"LC_ALL": "C"})


def grep_cantools(text: Text, log: Path) -> np.ndarray:
    return _with_cantools(map(text.parse, _grep(text, log).decode().splitlines()))


def polars(text: Text, log: Path | bytes) -> np.ndarray:
    lines = pl.scan_csv(
        log, has_header=False, separator="\x01", quote_char=None, schema={"line": pl.String}
    )
    values = (
        pl.when(_LINE.contains(mark, literal=True))
        .then(factor * _in_polars(text.hex_data, message.get_signal_by_name(name)))
        .alias(name)
        for mark, (message, name, factor) in zip(text.marks, _SIGNALS, strict=True)
    )
    wanted = lines.filter(_LINE.contains_any(list(text.marks)))
    return wanted.select(text.time.cast(pl.Float64), *values).collect().to_numpy()


def _in_polars(hex_data: pl.Expr, signal: cantools.database.Signal) -> pl.Expr:
    """A big-endian, unsigned signal of up to 16 bits."""
    first_digit, skipped_bits = divmod(signal.start ^ 7, 4)
    bits = hex_data.str.slice(first_digit, 5).str.to_integer(base=16, strict=False)
    raw = bits // (1 << 20 - skipped_bits - signal.length) % (1 << signal.length)
    return raw * signal.scale + signal.offset


def grep_polars(text: Text, log: Path) -> np.ndarray:
    return polars(text, _grep(text, log))


def asammdf(log: Path) -> np.ndarray:
    """It decodes whatever its DBC holds, so it gets one of the two signals alone."""
    messages = [
        cantools.database.Message(
            message.frame_id, message.name, message.length, [message.get_signal_by_name(name)]
        )
        for message, name, _ in _SIGNALS
    ]
    narrow, parts = log.with_suffix(".dbc"), []
    cantools.database.dump_file(cantools.database.Database(messages), narrow)
    with MDF(log) as mdf, mdf.extract_bus_logging({"CAN": [(narrow, 0)]}) as decoded:
        for column, (_, name, factor) in enumerate(_SIGNALS, 1):
            signal = decoded.get(name)
            parts.append(np.full((len(signal), 3), np.nan))
            parts[-1][:, 0], parts[-1][:, column] = signal.timestamps, factor * signal.samples
    return np.vstack(parts)
