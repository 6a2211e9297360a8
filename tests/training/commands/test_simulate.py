import can
import cantools
import numpy as np
import pytest

from drivenorm import load_profile
from drivenorm.pipeline.signals import SPEED
from drivenorm_training.simulator.drive import simulate_named


def test_cantools_reads_the_simulated_speed_back(cli, tmp_path):
    log = tmp_path / "drive.log"
    assert cli("simulate", "--minutes", 2, "-o", log).status == 0
    profile = load_profile("demo")
    message_name, signal = profile.speed.signal.split(".")
    message = cantools.database.load_file(profile.dbc).get_message_by_name(message_name)
    frames = [frame for frame in can.LogReader(log) if frame.arbitration_id == message.frame_id]
    logged_kmh = [message.decode(frame.data)[signal] for frame in frames]
    ticks = simulate_named("moderate", "city", "saloon", 120, 0)
    assert logged_kmh[:: len(frames) // len(ticks)] == pytest.approx(ticks[:, SPEED], abs=0.02)


def test_the_table_and_the_log_score_alike(cli, tmp_path):
    paths = tmp_path / "drive.csv.gz", tmp_path / "drive.log.gz"
    for path in paths:
        assert cli("simulate", "--minutes", 10, "-o", path).status == 0
    table = cli("replay", paths[0], "--json").json[0]
    log = cli("replay", paths[1], "--vehicle", "demo", "--json").json[0]
    assert np.isclose(table["aggin"], log["aggin"], rtol=0.01)


def test_commands_that_only_write_files_name_them_in_json(cli, tmp_path):
    log, blf, repository = tmp_path / "drive.log", tmp_path / "drive.blf", tmp_path / "repo"
    assert cli("simulate", "--minutes", 1, "-o", log, "--json").json == [{"path": str(log)}]
    assert cli("convert", log, "-o", blf, "--json").json == [{"path": str(blf), "warnings": []}]
    created = cli("release", "init", repository, "--keys", tmp_path / "keys", "--json")
    assert created.json == [{"root": str(repository / "metadata/1.root.json")}]
