"""Finding the header, the separator and the units at the start of a text table."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest

from drivenorm.sources.tables.cells import is_missing, unit_in
from drivenorm.sources.tables.columns import Heading, candidates, long_form_places
from drivenorm_dbc.errors import InputError
from drivenorm_dbc.profile import Profile

MAX_TITLE_LINES = 200

_SEPARATORS = ",;\t| "
_LINE = re.compile(rb"[^\r\n]+")
_NUMBER_START = re.compile(r"[-+]?\.?\d")
_CLOCK = re.compile(r"\d:\d\d:\d\d")
_NUMERIC_ROWS_TO_STOP = 10  # fewer may be the values of an export's details


@dataclass(frozen=True)
class Header:
    headings: tuple[Heading, ...]
    separator: str
    end_byte: int


def find_header(head: bytes, profile: Profile) -> Header | None:
    """The header is the line that names most of time, speed and pedal, or else the widest."""
    lines = list(_LINE.finditer(head))[:MAX_TITLE_LINES]
    texts = [line[0].decode("utf-8-sig", errors="replace") for line in lines]
    best = max(_possible_headers(texts, profile), default=None)
    if best is None or b"\0" in head.rstrip(b"\0")[: lines[-best[2]].end()]:
        return None
    at, separator = -best[2], best[3]
    titles = _cells(texts[at], separator)
    titles[0] = titles[0].lstrip("# ")
    while not titles[-1]:
        titles.pop()
    below = _cells(texts[at + 1], separator) if at + 1 < len(texts) else []
    is_units_row = not _count_numbers(below)
    units = [cell.strip("()[]") if is_units_row else unit_in(cell) or "" for cell in below]
    headings = (
        Heading(title, unit or None, holds_stamps=bool(_CLOCK.search(cell)))
        for title, unit, cell in zip_longest(
            titles, units[: len(titles)], below[: len(titles)], fillvalue=""
        )
    )
    return Header(tuple(headings), separator, lines[at].end())


def _possible_headers(lines: list[str], profile: Profile) -> Iterator[tuple[int, int, int, str]]:
    """Yield the roles named, the width, minus the line's index, and the separator."""
    numeric_rows, has_likely_header = 0, False
    for at, line in enumerate(lines):
        for separator in _SEPARATORS:
            cells = _cells(line, separator) if separator in line else []
            titles = [cell for cell in cells if not is_missing(cell)]
            if len(titles) < 2:
                continue
            if 2 * _count_numbers(titles) >= len(titles):
                numeric_rows += has_likely_header
                break
            roles = _count_roles(titles, profile)
            if roles > 1:
                numeric_rows, has_likely_header = 0, True
            below = [_cells(other, separator) for other in lines[at + 1 : at + 4]]
            fits = [row for row in below if len(row) >= len(titles) and _count_numbers(row)]
            if separator == " ":  # any sentence has spaces
                if fits and roles > 1 and not set(line) & set(_SEPARATORS.strip(" ")):
                    yield roles, 0, -at, separator
            elif fits or roles > 1:
                yield roles + bool(fits), len(titles), -at, separator
        if numeric_rows >= _NUMERIC_ROWS_TO_STOP:
            return


def _count_roles(titles: list[str], profile: Profile) -> int:
    headings = [Heading(title) for title in titles]
    places = set()
    for role in ("time", "speed", "pedal"):
        with suppress(InputError):  # a name from a flag that this line does not have
            places |= {column.place for column in candidates(role, headings, profile)[:1]}
    return len(places) + 2 * bool(long_form_places(headings))


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER_START.match(cell)) for cell in cells)


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]
