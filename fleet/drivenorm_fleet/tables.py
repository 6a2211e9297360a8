"""Writing rows as CSV and Parquet."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from drivenorm.files import replacing
from drivenorm_fleet.rows import TRIP_COLUMNS, Row

TRIPS_FORMAT = "1"

_TRIPS_PER_ROW_GROUP = 4096
_ARROW_TYPES = {str: pa.string(), float: pa.float64(), datetime: pa.timestamp("ms", "UTC")}
# Where a spreadsheet would start a formula. In much of Europe it starts a new cell at a semicolon.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[\s"]*[=+\-@])')


def write_csv(path: Path, columns: Sequence[str], rows: Sequence[Row]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row[name]) for name in columns] for row in rows)
    with replacing(path) as file:
        file.write(text.getvalue().encode())


@contextmanager
def writing_trips(path: Path) -> Iterator[Callable[[list[Row]], None]]:
    """Yield a function that takes more rows. They are written as they come."""
    columns = [(name, _ARROW_TYPES[kind]) for name, kind in TRIP_COLUMNS.items()]
    schema = pa.schema(columns, {"drivenorm_format": TRIPS_FORMAT})
    held = [schema.empty_table()]

    def flush() -> None:
        writer.write_table(pa.concat_tables(held))
        del held[1:]

    def add(rows: list[Row]) -> None:
        if sum(map(len, held)) >= _TRIPS_PER_ROW_GROUP:
            flush()
        held.append(pa.Table.from_pylist(rows, schema))

    with replacing(path) as file, pq.ParquetWriter(file, schema) as writer:
        yield add
        flush()


def _cell(value: object) -> object:
    return _FORMULA_START.sub("'", value) if isinstance(value, str) else value
