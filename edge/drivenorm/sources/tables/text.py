"""A table of delimited text, read in bounded blocks."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from drivenorm.sources.chunks import CHUNK_BYTES, LogFile
from drivenorm.sources.tables.cells import Block, Cells
from drivenorm.sources.tables.columns import Heading
from drivenorm.sources.tables.header import Header
from drivenorm.sources.tables.scanner import CELL, NOT_WANTED, ROW, scan_rows
from drivenorm_dbc.errors import InputError

_CELLS_PER_BLOCK = 1 << 18
_MAX_CELL_BYTES = 200  # what is kept of a text; no number, stamp or signal name is longer


class TextTable:
    format_name = "CSV table"

    def __init__(self, log: LogFile, header: Header) -> None:
        self.headings: Sequence[Heading] = header.headings
        self._log, self._header = log, header

    def blocks(self, places: Sequence[int], time_place: int = -1) -> Iterator[Block]:
        log = self._log if time_place >= 0 else LogFile(self._log.path)
        places = list(dict.fromkeys(places))
        slot_of_column = np.full(len(self.headings), NOT_WANTED)
        slot_of_column[places] = range(len(places))
        rows = np.empty(_CELLS_PER_BLOCK // len(places), ROW)
        cells = np.empty((len(places), len(rows)), CELL)
        settings = ord(self._header.separator), slot_of_column, time_place, cells, rows

        text, start, offset = b"", self._header.end_byte, 0
        for stored in chain(filter(None, log.blocks()), [b""]):
            is_last = not stored
            # A power cut can leave any length of zeros.
            stored = stored.strip(b"\0") if b"\0" in (stored[:1], stored[-1:]) else stored
            dropped = min(start, len(text))
            text = text[dropped:] + (b"\n" if is_last else stored)
            start, offset = start - dropped, offset + dropped
            count = len(rows)
            while count == len(rows):
                start, count = scan_rows(np.frombuffer(text, np.uint8), start, *settings)
                where = partial(self._where, offset, rows["start"][:count].copy())
                if is_last and count and rows["cell_count"][0] < len(self.headings):
                    log.warn(f"{where(0)}, the last, is cut off and was left out.")
                elif count:
                    columns = (_as_cells(text, column[:count]) for column in cells)
                    block = Block(dict(zip(places, columns, strict=True)), where)
                    self._check_widths(block, rows["filled_width"][:count])
                    yield block
            self._check_rest(log, text[start:], offset + start, is_last)

    def _check_widths(self, block: Block, widths: NDArray[np.int32]) -> None:
        for row in np.flatnonzero(widths > len(self.headings)).tolist():
            numbers = (cells.numbers[row] for cells in block.columns.values())
            texts = (cells.text_ids[row] for cells in block.columns.values())
            if any(not text and not np.isnan(x) for x, text in zip(numbers, texts, strict=True)):
                raise InputError(
                    f"{block.where(row)} has {widths[row]} cells, and the header "
                    f"{len(self.headings)}. With decimal commas, separate columns by semicolons."
                )

    def _check_rest(self, log: LogFile, rest: bytes, offset: int, is_last: bool) -> None:
        """`rest` is a row that has not ended yet."""
        if len(rest) > CHUNK_BYTES or (is_last and len(rest.strip().splitlines()) > 1):
            raise InputError(
                f"{self._line_at(offset)} opens a quote that is never closed, "
                f"or is longer than the limit of {CHUNK_BYTES >> 20} MiB. Mend that line."
            )
        if is_last and rest:
            log.warn(f"{self._line_at(offset)}, the last, is cut off and was left out.")

    def _where(self, offset: int, row_starts: NDArray[np.int32], row: int) -> str:
        return self._line_at(offset + int(row_starts[row]))

    def _line_at(self, offset: int) -> str:
        """Lines are counted only for a message, so that reading does not pay for it."""
        line_feeds = returns = 0
        for stored in LogFile(self._log.path).blocks():
            line_feeds += stored.count(b"\n", 0, offset)
            returns += stored.count(b"\r", 0, offset)
            if (offset := offset - len(stored)) <= 0:
                break
        return f"line {(line_feeds or returns) + 1}"


def _as_cells(text: bytes, cells: NDArray[np.void]) -> Cells:
    numbers, text_ids = cells["number"].copy(), np.zeros(len(cells), np.intp)
    labelled = np.flatnonzero(cells["label"])
    _, firsts, ids = np.unique(cells["label"][labelled], return_index=True, return_inverse=True)
    examples = cells[labelled[firsts]]
    text_ids[labelled] = ids + 1
    numbers[labelled] -= examples["number"][ids]  # an example's text includes its own seconds
    texts = (
        " ".join(text[start : min(end, start + _MAX_CELL_BYTES)].decode(errors="replace").split())
        for start, end in examples[["start", "end"]].tolist()
    )
    return Cells(numbers, text_ids, ["", *texts])
