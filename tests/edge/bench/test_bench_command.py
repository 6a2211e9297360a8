import json
import sys

import pytest

from drivenorm.bench.report import LATENCIES

QUICK = ("bench", "--seconds", 1, "--skip-start")


@pytest.fixture
def giulia(shared):
    folder = shared / "data/can/giulia"
    signals = ("--speed", "ABS_6.VEHICLE_SPEED:m/s", "--pedal", "ENGINE_1.ACCEL_PEDAL:%")
    return folder / "drive.log.gz", "--dbc", folder / "repaired.dbc", *signals


def test_a_run_on_the_demo_vehicle_measures_everything(cli, tmp_path):
    saved, plot = tmp_path / "run.json", tmp_path / "run.png"
    outcome = cli(
        "bench", "--seconds", 1, "--json", "-o", saved, "--plot", plot, "--disk", tmp_path
    )
    assert (outcome.status, outcome.err) == (0, "")
    [report] = outcome.json
    assert json.loads(saved.read_text()) == report
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert set(tmp_path.iterdir()) == {saved, plot}

    assert report["bus_frames_per_s"] == 1000
    for name in set(LATENCIES) - {"paced_store"}:  # the first commit is due after four seconds
        quantiles = [report[f"{name}_{at}_us"] for at in ("p50", "p99", "p999", "max")]
        assert 0 < quantiles[0] <= quantiles[1] <= quantiles[2] <= quantiles[3], name
    # The cycle's first ten minutes have six launches, and some accelerations on the way.
    assert 6 < report["flat_out_network_count"] == report["flat_out_end_to_end_count"] < 30
    assert report["tick_count"] >= 2000
    assert 50 < report["memory_mib"] < report["cold_memory_mib"]
    for name in ("lossless_frames_per_s", "replay_frames_per_s", "cpu_pct", "written_mb_per_h"):
        assert report[name] > 0
    assert min(report["warm_start_s"], report["cold_start_s"]) > 0


def test_a_real_log_is_held_against_an_earlier_run_and_budgets(cli, giulia, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    monkeypatch.delitem(sys.modules, "drivenorm.bench.plot", raising=False)
    earlier = tmp_path / "earlier.json"
    earlier.write_text('{"format": 1, "tick_p50_us": 1e9}')
    budgets = ("tick_p50_us=0", "tick_p99_us=1e9", "replay_frames_per_s=1e15", "memory_mib=220")
    outcome = cli(
        *QUICK,
        *giulia,
        *(f"--budget={budget}" for budget in budgets),
        *("--compare", earlier, "--plot", tmp_path / "run.png"),
    )
    assert outcome.status == 1
    assert "2,635 frames/s" in outcome.out
    assert "-100%" in outcome.out
    hint, slow_tick, slow_replay, unmeasured = outcome.err.splitlines()
    assert "`plot` extra" in hint
    assert "tick_p50_us is" in slow_tick
    assert "under its budget" in slow_replay
    assert "memory_mib was not measured" in unmeasured


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"time_s,speed_kmh,pedal_pct\n0,0,0\n", "raw CAN log"),
        (b"(1.0) can0 123#00\n", "never occurs"),
        (b"(1.0) can0 1A0#0000000000000000\n(1.1) can0 0C0#0000000000000000\n", "never runs"),
    ],
)
def test_a_log_with_nothing_to_time_is_refused(cli, tmp_path, content, message):
    (log := tmp_path / "drive.log").write_bytes(content)
    outcome = cli(*QUICK, log, "--vehicle", "demo")
    assert (outcome.status, outcome.out) == (1, "")
    assert str(log) in outcome.err
    assert message in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--budget", "tick_p99=5"), "tick_p99_us"),
        (("--budget", "tick_p99_us=nan"), "NAME=NUMBER"),
        (("--plot", "run.txt"), ".png"),
        (("--compare", "notes.json"), "not a report"),
        (("--disk", "absent"), "no such folder"),
        (("--vehicle", "van.toml"), "give a LOG"),
        (("notes.json", "-o", "notes.json"), "also an input"),
    ],
)
def test_a_wrong_option_is_refused(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.json").write_text("{}")
    outcome = cli("bench", *arguments)
    assert outcome.status
    assert message in outcome.err
