"""python-can's SQLite log. The database picks the wanted rows."""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from functools import partial

import numpy as np

from drivenorm.pipeline.frames import FD, FRAME, FrameBatch
from drivenorm.sources.chunks import LogFile
from drivenorm.sources.raw.scan import MAX_ID, RawLog, Wanted
from drivenorm_dbc.errors import InputError
from drivenorm_dbc.plan import BUS_NAME_BYTES, EXTENDED_FLAG, MAX_DATA_BYTES

_ROWS_PER_BATCH = 8192
_pack_frame = struct.Struct(f"=dIHH{BUS_NAME_BYTES}x{MAX_DATA_BYTES}s").pack
_KEY = f"(arbitration_id & {MAX_ID} | (extended != 0) * {EXTENDED_FLAG})"
_LENGTH = f"min(length(CAST(data AS BLOB)), {MAX_DATA_BYTES})"
_IS_DATA = "NOT remote AND NOT error"


def open_sqlite(log: LogFile) -> RawLog | None:
    head = log.head()
    if head.startswith(b"SQLite format 3\0") and b"arbitration_id" in head:
        return RawLog("python-can SQLite log", partial(_read, log))
    return None


def _read(log: LogFile, wanted: Wanted) -> Iterator[FrameBatch]:
    filters = wanted.filters.tolist()
    ids = " OR ".join(
        f"arbitration_id & {mask & MAX_ID} = {key & mask & MAX_ID}" for key, mask in filters
    )
    keys = " OR ".join(f"{_KEY} & {mask} = {key & mask}" for key, mask in filters)
    columns = f"ts, {_KEY}, {_LENGTH}, ({_LENGTH} > 8) * {FD}, CAST(data AS BLOB)"
    try:
        with (
            log.plain_path() as path,
            closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database,
        ):
            rows = database.execute(
                f"SELECT {columns} FROM messages WHERE ({ids}) AND ({keys}) AND {_IS_DATA}"
            )
            while some := rows.fetchmany(_ROWS_PER_BATCH):
                packed = bytearray().join([_pack_frame(*row) for row in some])
                yield FrameBatch(np.frombuffer(packed, FRAME), 0)
            counts = f"SELECT total({_IS_DATA}), total(error != 0) FROM messages"
            read_count, errors = map(int, database.execute(counts).fetchone())
    except (sqlite3.Error, struct.error) as error:
        raise InputError(f"the database cannot be read: {error}. Copy it again.") from None
    yield FrameBatch(np.zeros(0, FRAME), read_count)
    if errors:
        log.warn(f"the bus reported {errors} error frame(s).")
