import numpy as np
import pytest

from drivenorm_dbc.errors import InputError
from drivenorm_fleet.cycles.driving import read_driving
from drivenorm_fleet.cycles.trace import Omissions, make_trace

HILL = [0, 5, 10, 15, 20, 20, 20, 15, 10, 5, 0]
NAN = np.nan


def trace_of(speeds_kmh, times_s=None):
    times_s = range(len(speeds_kmh)) if times_s is None else times_s
    return make_trace(np.array(times_s, float), np.array(speeds_kmh, float))


def write_gpx(path, points):
    body = "".join(
        f'<trkpt lat="{latitude}" lon="8"><time>2024-05-01T08:00:{second:02}Z</time>{more}</trkpt>'
        for second, (latitude, more) in enumerate(points)
    )
    path.write_text(
        '<gpx xmlns="http://www.topografix.com/GPX/1/1" xmlns:x="urn:maker">'
        f"<trk><trkseg>{body}</trkseg></trk></gpx>"
    )
    return path


def test_data_at_1_hz_passes_unchanged_on_any_clock():
    trace, omissions = trace_of(HILL, 1.7e9 + 0.37 + np.arange(len(HILL)))
    np.testing.assert_array_equal(trace, [*HILL, NAN])
    assert omissions == Omissions(0, 0, 0, 0, 0)


def test_a_long_stop_counts_and_parking_does_not():
    assert trace_of([5, *[0] * 180, 5])[1].parking_count == 0
    trace, omissions = trace_of([5, *[0] * 181, 5])
    np.testing.assert_array_equal(trace, [5, 0, NAN, 0, 5, NAN])
    assert (omissions.parking_count, omissions.parking_s) == (1, 181)


def test_a_gap_is_not_filled():
    trace, omissions = trace_of([1, 2, 3, 50, 51, 52], [0, 1, 2, 12, 13, 14])
    np.testing.assert_array_equal(trace, [1, 2, 3, NAN, 50, 51, 52, NAN])
    assert (omissions.gap_count, omissions.gap_s) == (1, 10)


@pytest.mark.parametrize("spike", [[55], [0], [140, 150, 140], [-1], [900]])
def test_a_spike_is_left_out(spike):
    trace, omissions = trace_of([30, 31, *spike, 32, 33])
    np.testing.assert_array_equal(trace, [30, 31, NAN, 32, 33, NAN])
    assert omissions.spike_s == len(spike)


def test_an_emergency_stop_is_no_spike():
    assert trace_of([80, 80, 50, 20, 0, 0, 8])[1].spike_s == 0


def test_gpx_speeds_win_over_positions(tmp_path):
    points = [(48, f"<extensions><x:speed>{kmh / 3.6}</x:speed></extensions>") for kmh in HILL]
    write_gpx(tmp_path / "a.gpx", points)
    (tmp_path / "b.csv").write_text("time_s,speed_kmh\n0,7\n1,8\n")
    driving = read_driving([tmp_path])
    np.testing.assert_allclose(driving.trace, [*HILL, NAN, 7, 8, NAN])
    assert not driving.warnings


def test_gpx_without_speeds_uses_positions(tmp_path):
    # A minute of latitude is a nautical mile, so this is 36 knots.
    path = write_gpx(tmp_path / "a.GPX", [(48 + second / 6000, "") for second in range(10)])
    driving = read_driving([path])
    assert driving.trace[:-1] == pytest.approx([36 * 1.852] * 9, rel=1e-3)
    assert "come from positions" in driving.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [("<gpx><trk>", "not valid GPX"), ("<gpx><rte/></gpx>", "no track point has a time")],
)
def test_unusable_gpx_is_refused(tmp_path, text, message):
    (tmp_path / "a.gpx").write_text(text)
    with pytest.raises(InputError, match=f"a.gpx: {message}"):
        read_driving([tmp_path / "a.gpx"])


def test_a_wrong_unit_is_refused(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("time_s,speed_kmh\n" + "".join(f"{k},{10 * k}\n" for k in range(50)))
    with pytest.raises(InputError, match="its unit"):
        read_driving([path])
