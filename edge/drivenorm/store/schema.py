"""The database's tables, and how values are packed into them."""

import sqlite3
import zlib
from pathlib import Path

import msgspec
import numpy as np

from drivenorm.pipeline.signals import COLUMN_COUNT, Rows
from drivenorm.pipeline.tally import TALLY, Tally
from drivenorm_dbc.errors import InputError

VERSION = 2
# Format 1 has the same tables. Its trips hold the sums of a model that cannot be run any more.
_READABLE_VERSIONS = (0, 1, VERSION)
DATABASE_NAME = "drivenorm.sqlite"

TABLES = f"""
BEGIN;
CREATE TABLE trips (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    driver TEXT,
    status TEXT NOT NULL,    -- open, closed or recovered
    unsent INTEGER NOT NULL, -- the outbox: trips that the broker has yet to acknowledge
    counts TEXT NOT NULL,    -- JSON
    result BLOB NOT NULL,    -- without the events: JSON in zlib, or in format 1 as text
    rest_pct REAL,
    tally BLOB NOT NULL      -- the pipeline's sums by name: JSON in zlib
);
CREATE INDEX outbox ON trips (number) WHERE unsent;
CREATE INDEX open_trips ON trips (number) WHERE status = 'open';
CREATE TABLE events (
    trip INTEGER NOT NULL REFERENCES trips ON DELETE CASCADE,
    position INTEGER NOT NULL,
    after_start_s REAL NOT NULL,
    speed_kmh REAL NOT NULL,
    acceleration_mps2 REAL NOT NULL,
    PRIMARY KEY (trip, position)
) WITHOUT ROWID;
CREATE TABLE runs (          -- one for each start of the logger
    number INTEGER PRIMARY KEY,
    clock_offset_s REAL NOT NULL
);
CREATE TABLE samples (
    number INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    ticks BLOB NOT NULL      -- little-endian doubles, column by column, in zlib
);
PRAGMA user_version = {VERSION};
COMMIT;
"""


def has_tables(database: sqlite3.Connection, path: Path) -> bool:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version not in _READABLE_VERSIONS:
        raise InputError(
            f"{path}: store format {version}, and this drivenorm reads up to {VERSION}. "
            "Upgrade drivenorm, or name another folder."
        )
    return bool(version)


def pack_ticks(ticks: Rows) -> bytes:
    return zlib.compress(ticks.astype("<f8").tobytes("F"))


def unpack_ticks(packed: bytes) -> Rows:
    return np.frombuffer(zlib.decompress(packed), "<f8").reshape(COLUMN_COUNT, -1).T.copy()


def pack_tally(tally: Tally) -> bytes:
    sums = {name: tally[name][0].tolist() for name in TALLY.names or ()}
    return zlib.compress(msgspec.json.encode(sums))


def unpack_tally(packed: bytes) -> Tally:
    tally = np.zeros(1, TALLY)
    for name, sums in msgspec.json.decode(zlib.decompress(packed)).items():
        if name in (TALLY.names or ()):
            tally[name] = sums
    return tally
