import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivenorm.pipeline.grid import Grid
from drivenorm.pipeline.signals import BREAK, PEDAL, SPEED, TIME


def samples_of(time_s, speed_kmh):
    samples = np.full((len(time_s), 6), np.nan)
    samples[:, TIME], samples[:, SPEED] = time_s, speed_kmh
    return samples


def ticks_of(samples, grid=None):
    batches = (grid or Grid()).resample(np.vstack([samples, BREAK]))
    return np.vstack([ticks.copy() for ticks in batches])[:-1]


@given(rate_hz=st.floats(0.5, 100), seed=st.integers(0, 1000))
def test_a_tick_holds_the_last_sample_at_any_rate(rate_hz, seed):
    rng = np.random.default_rng(seed)
    time_s = (1.7e9 + (np.arange(300) + rng.uniform(0, 0.3, 300)) / rate_hz).round(4)
    speed_kmh = rng.uniform(0, 100, 300)
    ticks = ticks_of(samples_of(time_s, speed_kmh))

    last = np.searchsorted(time_s, ticks[:, TIME] + 1e-5) - 1
    np.testing.assert_array_equal(ticks[:, SPEED], speed_kmh[last])
    np.testing.assert_allclose(np.diff(ticks[:, TIME]), 0.1, atol=1e-5)
    assert np.isnan(ticks[:, PEDAL]).all()


@pytest.mark.parametrize(("period_s", "held_s"), [(0.01, 0.5), (1, 3), (2, 5)])
def test_a_signal_that_stops_goes_stale_after_a_few_of_its_periods(period_s, held_s):
    ticks = ticks_of(samples_of([*np.arange(0, 10 + period_s / 2, period_s), 60], 50))
    unknown_s = ticks[np.isnan(ticks[:, SPEED]), TIME]
    assert (unknown_s[0], unknown_s[-1]) == pytest.approx((10 + held_s + 0.1, 59.9))


def test_a_long_gap_costs_one_break_and_no_ticks():
    ticks = ticks_of(samples_of([0, 1, 1e9, 1e9 + 1], 50))
    assert len(ticks) == 11 + 1 + 11
    assert np.isnan(ticks[11]).all()


def test_a_clock_that_steps_back_loses_nothing_and_is_reported():
    grid = Grid()
    ticks = ticks_of(samples_of([100, 101, 50, 51], [1, 2, 3, 4]), grid)
    assert set(ticks[~np.isnan(ticks[:, SPEED]), SPEED]) == {1, 2, 3, 4}
    assert "stepped back 1 time" in grid.warnings()[0]
