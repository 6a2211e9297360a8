"""The plain table: CSV with `time_s,speed_kmh,pedal_pct` and optionally `brake,cruise,fuel_lph`."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from drivenorm.pipeline.signals import COLUMN_COUNT, COLUMNS, MAX_TIME_S, TIME, Rows
from drivenorm.sources.chunks import LogFile
from drivenorm_dbc.errors import InputError

_HEADER = re.compile(rb"(?im)^.*\btime_s\b.*[\r\n]*")
_CELL_WORDS = {"": "nan", "na": "nan", "n/a": "nan", "null": "nan", "true": "1", "false": "0"}
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def is_table(head: bytes) -> bool:
    return _HEADER.search(head) is not None


def read_table(log: LogFile, required: tuple[str, ...]) -> Iterator[Rows]:
    """Yield the table's rows as samples. An empty cell is a signal not sent at that time."""
    layout, lines_before = None, 0
    for chunk in log.line_chunks():
        text = chunk.decode("utf-8-sig", errors="replace")
        lines = text.splitlines()
        if layout is None:
            header_at = next((at for at, line in enumerate(lines) if _is_header(line)), None)
            if header_at is None:
                lines_before += len(lines)
                continue
            layout = _Layout.from_header(lines[header_at], required)
            lines, lines_before = lines[header_at + 1 :], lines_before + header_at + 1
        if not chunk.endswith(b"\n") and lines and layout.is_cut(lines[-1]):
            log.warn(f"line {lines_before + len(lines)}, the last, is cut off and was left out.")
            lines.pop()
        if any(lines):
            yield layout.parse(lines, lines_before + 1)
        lines_before += len(lines)
    if layout is None:
        raise InputError(f"no header row. A table needs the columns {', '.join(required)}.")


def _is_header(line: str) -> bool:
    return re.search(r"(?i)(^|[,;\t])[ \"]*time_s[ \"]*([,;\t]|$)", line) is not None


@dataclass(frozen=True)
class _Layout:
    separator: str
    width: int
    places: dict[int, int]  # the pipeline's column -> the file's

    @classmethod
    def from_header(cls, header: str, required: tuple[str, ...]) -> Self:
        separator = max(",;\t", key=header.count)
        names = [name.strip().casefold() for name in _cells(header, separator)]
        if missing := [name for name in required if name not in names]:
            raise InputError(
                f"the table has no column {' or '.join(missing)}; its header is {header[:200]!a}. "
                f"Name the columns {', '.join(required)}."
            )
        if twice := [name for name in COLUMNS if names.count(name) > 1]:
            raise InputError(f"the table has two columns named {twice[0]}. Rename one.")
        places = {at: names.index(name) for at, name in enumerate(COLUMNS) if name in names}
        return cls(separator, len(names), places)

    def is_cut(self, line: str) -> bool:
        return "\0" in line or 0 < len(_cells(line, self.separator)) < self.width

    def parse(self, lines: list[str], first_line_number: int) -> Rows:
        try:
            values = self._parse_numbers(lines)
        except ValueError:
            rows = (self._parse_row(line, first_line_number + at) for at, line in enumerate(lines))
            values = np.array([row for row in rows if row]).reshape(-1, len(self.places))
        samples = np.full((len(values), COLUMN_COUNT), np.nan)
        samples[:, list(self.places)] = values
        return samples

    def _parse_numbers(self, lines: list[str]) -> Rows:
        """numpy's C parser, for the usual chunk of nothing but numbers and empty cells."""
        text, mark = "\n".join(lines) + "\n", self.separator
        if text.count(mark) != len(lines) * (self.width - 1):
            raise ValueError("rows of another width")
        if mark * 2 in text or mark + "\n" in text:
            text = text.replace(mark * 2, f"{mark}nan{mark}").replace(mark * 2, f"{mark}nan{mark}")
            lines = text.replace(mark + "\n", f"{mark}nan\n").splitlines()
        places = list(self.places.values())
        values = np.loadtxt(
            lines, delimiter=mark, quotechar='"', comments=None, usecols=places, ndmin=2
        )
        if not (np.abs(values[:, TIME]) <= MAX_TIME_S).all():
            raise ValueError("rows without a usable time")
        return values

    def _parse_row(self, line: str, number: int) -> list[float] | None:
        """The slow way, which mends what is harmless and names the line for what is not."""
        cells = [cell.strip() for cell in _cells(line, self.separator)]
        if not any(cells) or line.startswith("#") or _is_header(line):
            return None
        if any(cells[self.width :]):
            raise InputError(
                f"line {number} has {len(cells)} cells, and the header {self.width}. "
                "With decimal commas, separate the columns by semicolons."
            )
        cells += [""] * (self.width - len(cells))  # some writers drop empty cells at the end
        row = [self._number(cells[at], column, number) for column, at in self.places.items()]
        if not abs(row[TIME]) <= MAX_TIME_S:
            time = cells[self.places[TIME]]
            raise InputError(f"line {number}: time_s is {time!a}. Give each row a time in seconds.")
        return row

    def _number(self, cell: str, column: int, number: int) -> float:
        try:
            # Where commas separate columns, a quoted "1,234" may as well mean 1234.
            if self.separator == "," and _THOUSANDS.fullmatch(cell):
                raise ValueError
            return float(_CELL_WORDS.get(cell.casefold(), cell).replace(",", "."))
        except ValueError:
            raise InputError(
                f"line {number}: {COLUMNS[column]} is {cell[:40]!a}. "
                "Write a plain number such as 12.5, or leave the cell empty."
            ) from None


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"the line that starts {line[:40]!a} is not CSV: {error}.") from None
