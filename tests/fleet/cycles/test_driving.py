import numpy as np
import pytest

from drivenorm_dbc.errors import InputError
from drivenorm_dbc.plan import compile_plan
from drivenorm_dbc.profile import load_profile
from drivenorm_fleet.cycles.driving import read_driving
from drivenorm_fleet.cycles.trace import Omissions, make_trace
from tracks import HILL_GPX, HILL_KMH

HILL = [0, 5, 10, 15, 20, 20, 20, 15, 10, 5, 0]
NAN = np.nan


def trace_of(speeds_kmh, times_s=None):
    times_s = range(len(speeds_kmh)) if times_s is None else times_s
    return make_trace(np.array(times_s, float), np.array(speeds_kmh, float))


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


def test_a_track_becomes_a_trace(tmp_path):
    (tmp_path / "a.gpx").write_text(HILL_GPX)
    np.testing.assert_allclose(read_driving([tmp_path]).trace, [*HILL_KMH, NAN])


def test_a_profiles_pedal_need_not_arrive(tmp_path):
    (tmp_path / "a.log").write_text("(0.000000) can0 1A0#03E800\n(1.000000) can0 1A0#03E800\n")
    driving = read_driving([tmp_path], compile_plan(load_profile("demo")))
    np.testing.assert_allclose(driving.trace, [10, 10, NAN])


def test_a_wrong_unit_is_refused(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("time_s,speed_kmh\n" + "".join(f"{k},{10 * k}\n" for k in range(50)))
    with pytest.raises(InputError, match="its unit"):
        read_driving([path])
