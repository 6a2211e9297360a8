import shutil
import sqlite3
from contextlib import closing

import pytest

from drivenorm.api import load_model
from drivenorm.live.config import Settings
from drivenorm.live.recorder import Recorder
from drivenorm.store.reader import read_trips
from drivenorm.store.schema import DATABASE_NAME
from drivenorm.store.writer import StoreWriter
from standins.releases import variant
from standins.vehicle import drive, receptions


def log_trip(store, driver=None, seed=0):
    """Every trip starts at the same time, as on a logger without a clock battery."""
    recorder = Recorder(Settings(vehicle="demo").plan(), load_model(), driver)
    with closing(StoreWriter(store, 10**9, print, fills_outbox=False)) as writer:
        for reception, now_s in receptions(drive(3, seed), 30):
            recorder.take(reception, now_s)
            writer.commit(recorder.checkpoint())
        recorder.close()
        writer.commit(recorder.changes)


@pytest.fixture
def other_model(tmp_path):
    (tmp_path / "other.bundle").write_bytes(variant("other"))
    return "--model", tmp_path / "other.bundle"


def test_a_store_counts_each_trip_once_also_beside_an_older_copy(fleet, logs, other_model):
    log_trip(logs / "ann/monday")
    assert fleet().rows["ann"]["aggin"] == read_trips(logs / "ann/monday")[0].result.aggin
    shutil.copytree(logs / "ann/monday", logs / "ann/tuesday")
    log_trip(logs / "ann/tuesday", seed=1)
    row, rescored = fleet().rows["ann"], fleet(*other_model).rows["ann"]
    assert row["trips"] == rescored["trips"] == 2
    assert rescored["aggin"] == pytest.approx(row["aggin"], rel=1e-5)


def test_a_trip_whose_samples_are_gone_counts_under_its_own_model(fleet, logs, other_model):
    log_trip(logs / "ann")
    log_trip(logs / "ann", seed=1)
    expected = fleet().rows["ann"]
    with closing(sqlite3.connect(logs / "ann" / DATABASE_NAME)) as database, database:
        database.execute("DELETE FROM samples WHERE number <= 3")
    assert fleet().rows["ann"] == expected
    outcome = fleet(*other_model)
    assert outcome.rows["ann"]["trips"] == 1
    assert "1 old trip(s) do not count" in outcome.err


def test_a_shared_vehicle_gives_each_trip_to_its_driver(fleet, logs):
    for seed, driver in enumerate(("ann", "bob", None)):
        log_trip(logs / "van", driver, seed)
    expected = {each.driver or "van": each.result.aggin for each in read_trips(logs / "van")}
    assert {name: row["aggin"] for name, row in fleet().rows.items()} == expected


def test_a_damaged_store_is_named(fleet, logs):
    log_trip(logs / "ann")
    (logs / "bob").mkdir()
    (logs / "bob" / DATABASE_NAME).write_bytes(b"not a database" * 100)
    outcome = fleet()
    assert (outcome.status, "bob: left out" in outcome.err) == (0, True)
