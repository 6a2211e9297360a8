import gzip

import numpy as np
import pytest

from drivenorm_dbc.errors import InputError
from drivenorm_fleet.cycles.driving import read_driving

HILL_KMH = np.concatenate([np.arange(0, 60, 2), np.arange(60, -1, -2)]).astype(float)
METRES_PER_DEGREE = 60 * 1853.25  # of latitude, on a sphere


def gpx(speeds_kmh, recorded=None, wander_m=0.0):
    """A drive due north, with `recorded` in each point's <speed>."""
    north_m = np.cumsum(speeds_kmh) / 3.6 + wander_m
    points = []
    for second, metres in enumerate(north_m):
        time = np.datetime64("2024-05-01T08:00:00") + second
        speed = "" if recorded is None else f"<x:speed>{recorded[second]}</x:speed>"
        points.append(
            f'<trkpt lat="{48 + metres / METRES_PER_DEGREE}" lon="8"><time>{time}Z</time>'
            f"<extensions>{speed}</extensions></trkpt>"
        )
    return (
        '<gpx xmlns="http://www.topografix.com/GPX/1/1" xmlns:x="urn:maker">'
        f"<trk><trkseg>{''.join(points)}</trkseg></trk></gpx>"
    )


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (tmp_path / "a.GPX").write_text(text)
        return read_driving([tmp_path / "a.GPX"])

    return write_and_read


def test_recorded_speeds_win_over_positions(read):
    driving = read(gpx(1.1 * HILL_KMH, HILL_KMH / 3.6))
    assert driving.trace[:-1] == pytest.approx(HILL_KMH)
    assert not driving.warnings


@pytest.mark.parametrize(
    ("recorded", "warning"),
    [
        (None, "come from positions"),
        (np.where(HILL_KMH == 20, -1, HILL_KMH / 3.6), "come from positions"),
        (HILL_KMH, "do not fit its positions"),
        (0 * HILL_KMH, "do not fit its positions"),
    ],
)
def test_positions_stand_in_for_absent_or_wrong_speeds(read, recorded, warning):
    driving = read(gpx(HILL_KMH, recorded))
    assert driving.trace[-61:-1] == pytest.approx(HILL_KMH[1:], abs=0.01)
    assert warning in driving.warnings[0]


def test_a_wandering_receiver_is_parked_and_not_creeping(read):
    kmh = np.concatenate([HILL_KMH, np.zeros(600), HILL_KMH])
    driving = read(gpx(kmh, wander_m=np.random.default_rng(0).normal(0, 0.5, len(kmh))))
    assert driving.omissions.parking_count == 1
    assert driving.omissions.parking_s == pytest.approx(600, abs=5)


def test_a_track_that_breaks_off_is_read_up_to_there(read):
    driving = read(gpx(HILL_KMH, HILL_KMH / 3.6)[:-60])
    assert driving.trace[:-1] == pytest.approx(HILL_KMH[:-1])
    assert "breaks off" in driving.warnings[0]


def test_a_folder_mixes_tracks_with_other_files(tmp_path):
    track = gpx(HILL_KMH, HILL_KMH / 3.6)
    (tmp_path / "a.gpx.gz").write_bytes(gzip.compress(track.encode()))
    (tmp_path / "plan.gpx").write_text("<gpx><rte/></gpx>")
    (tmp_path / "README.md").write_text("Depot north")
    (tmp_path / ".trash").mkdir()
    (tmp_path / ".trash/old.gpx").write_text(track)
    driving = read_driving([tmp_path])
    assert driving.trace[:-1] == pytest.approx(HILL_KMH)
    assert ["plan.gpx: no track point" in warning for warning in driving.warnings] == [True]

    (tmp_path / "b.csv").write_text("time_s,speed_kmh\n0,7\n1,8\n")
    np.testing.assert_allclose(read_driving([tmp_path]).trace, [*HILL_KMH, np.nan, 7, 8, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<gpx><trk>", "a.GPX: not valid GPX"),
        ("<gpx><rte/></gpx>", "a.GPX: no track point has a time"),
        (gpx([5, 5], [1.4, "1,4"]), "a.GPX: track point 2: .*'1,4'"),
    ],
    ids=["unclosed", "route", "comma"],
)
def test_unusable_gpx_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
