import random
import sqlite3

import can
import numpy as np
import pytest

from drivenorm import score_path
from drivenorm.conversion import SUFFIXES, write_log
from drivenorm.pipeline.frames import BIT_RATE_SWITCH, ERROR_PASSIVE, FD
from raw_logs import OTHER_FORMATS, Frame, X, as_array, in_format, read


def random_frames(start_s):
    rng = random.Random(0)
    frames = []
    for at in range(200):
        fd_flags = rng.choice([0, 0, FD, FD | BIT_RATE_SWITCH, FD | ERROR_PASSIVE, 7])
        key = rng.choice([rng.getrandbits(11), rng.getrandbits(11) | X, rng.getrandbits(29) | X])
        data = rng.randbytes(rng.choice([0, 8, 12, 64]) if fd_flags else rng.randrange(9))
        frames.append(Frame(start_s + at * 0.012347, key, data, rng.choice("12"), fd_flags))
    return frames


@pytest.mark.parametrize("start_s", [0.005, 46_408.58493, 1_700_000_000.005321])
@pytest.mark.parametrize("suffix", [*SUFFIXES, ".asc.gz", ".BLF.gz"])
def test_what_is_written_is_read_back(suffix, start_s, tmp_path):
    frames, path, warnings = random_frames(start_s), tmp_path / f"out{suffix}", []
    write_log(path, iter(np.split(as_array(frames), [70])), warnings.append)
    found = read(path)
    fields = 3 if suffix in (".csv", ".db") else 5
    assert [frame[1:fields] for frame in found.frames] == [frame[1:fields] for frame in frames]
    assert found.times_s == pytest.approx([frame.time_s for frame in frames], abs=6e-7, rel=0)
    assert (len(warnings), found.warnings) == (2 if fields == 3 else 0, "")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", sorted(set(SUFFIXES) - {".txt"}))
def test_python_can_reads_what_is_written_and_the_reverse(suffix, tmp_path):
    frames = [frame for frame in random_frames(1_700_000_000.25) if not frame.fd_flags]
    ours, theirs = tmp_path / f"ours{suffix}", tmp_path / f"theirs{suffix}"
    write_log(ours, iter([as_array(frames)]), print)
    with can.LogReader(ours) as reader:
        messages = list(reader)
    contents = [(one.arbitration_id | X * one.is_extended_id, one.data) for one in messages]
    assert contents == [(frame.key, frame.data) for frame in frames]
    if suffix == ".db":  # python-can's writer has a thread, and takes seconds to stop
        assert sqlite3.connect(ours).execute("SELECT count(*) FROM messages").fetchone()[0]
        return
    with can.Logger(theirs) as writer:
        for message in messages:
            writer.on_message_received(message)
    found = read(theirs)
    assert found.contents == contents
    assert found.elapsed_s == pytest.approx(read(ours).elapsed_s, abs=2e-6)


def test_one_simulated_drive_scores_the_same_in_every_format(cli, tmp_path):
    log = tmp_path / "drive.log"
    assert cli("simulate", "--minutes", 8, "-o", log).status == 0
    expected, frames = score_path(log, "demo"), read(log).frames
    assert expected.aggin is not None
    paths = [tmp_path / f"out{suffix}" for suffix in SUFFIXES]
    for path in paths:
        assert cli("convert", log, "-o", path).status == 0
    start_s = frames[0].time_s // 1
    for name in OTHER_FORMATS:
        paths.append(tmp_path / name)
        paths[-1].write_bytes(in_format(name, [(t - start_s, *rest) for t, *rest in frames]))
    for path in paths:
        result = score_path(path, "demo")
        assert (result.frames, result.warnings) == (expected.frames, expected.warnings), path.name
        assert result.aggin == pytest.approx(expected.aggin, rel=1e-9), path.name


def test_without_an_output_it_prints_a_candump_log(cli, tmp_path):
    text = "(1700000000.100000) can0 123#19E803\n(1700000000.200000) vcan12 0CF00400##1AABB\n"
    (tmp_path / "log").write_text(text + "(1700000000.300000) can0 123#R\n")
    assert cli("convert", tmp_path / "log").out == text
    assert cli("convert", tmp_path / "log", "--bus", "vcan12").out == text.splitlines(True)[1]


@pytest.mark.parametrize(
    ("text", "arguments", "said"),
    [
        ("(1.0) can0 123#00\n", ["-o", "out.xyz"], ".blf"),
        ("(1.0) can0 123#00\n", ["-o", "in.log"], "also an input"),
        ("(1.0) can0 123#00\n", ["-o", "out.asc", "--bus", "can1"], "Its buses: can0"),
        ("(-1.0) can0 123#00\n", ["-o", "out.blf"], "BLF cannot hold"),
        ("time_s,speed_kmh,pedal_pct\n0,0,0\n", ["-o", "out.asc"], "not a raw CAN log"),
    ],
)
def test_a_refusal_says_why_and_leaves_no_file(text, arguments, said, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.log").write_text(text)
    outcome = cli("convert", "in.log", *arguments)
    assert (outcome.status, said in outcome.err) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]
