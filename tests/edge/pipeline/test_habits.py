import numpy as np
import pytest

from drivenorm.pipeline.signals import BRAKE, CRUISE, FUEL, PEDAL, SPEED
from drivenorm.sources.cycle_file import load_cycle
from drives import scored, scripted


def cycle_rows(name):
    speed_kmh = load_cycle(name).speed_kmh
    return scripted(np.arange(len(speed_kmh)), speed_kmh, rate_hz=1)


@pytest.mark.parametrize(("name", "rpa_mps2"), [("ftp72", 0.166), ("hwfet", 0.060)])
def test_rpa_of_a_standard_cycle_is_the_known_figure(name, rpa_mps2):
    rows = cycle_rows(name)
    rows[::2, SPEED] += 1e-6  # a value that is repeated exactly would count as forward-filled
    assert scored(rows).habits.rpa_mps2 == pytest.approx(rpa_mps2, abs=0.001)


def test_the_power_percentile_agrees_with_numpy():
    rows = cycle_rows("us06")
    mps = rows[:, SPEED] / 3.6
    power = (mps * np.gradient(mps))[np.gradient(mps) > 0.1]
    expected = np.percentile(power, 95, method="inverted_cdf")
    assert scored(rows).habits.va95_w_per_kg == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize(
    ("times_s", "verdict"),
    [
        ([0, 5, 15, 25], "too aggressive"),
        ([0, 14, 24, 34], "normal"),
        ([0, 20, 200, 220], "too gentle"),
    ],
)
def test_the_rde_check(times_s, verdict):
    laps = np.concatenate([np.add(times_s, lap * (times_s[-1] + 1)) for lap in range(30)])
    rde = scored(scripted(laps, [0, 55, 55, 0] * 30)).habits.rde
    assert (rde["urban"].verdict, rde["motorway"]) == (verdict, None)


@pytest.mark.parametrize("rate_hz", [1, 10, 100])
def test_each_harsh_event_is_listed_once_with_its_time(rate_hz):
    rows = scripted([0, 10, 15, 40, 44, 60, 80], [0, 0, 54, 54, 4, 4, 40], rate_hz)
    result = scored(rows)
    assert [event.kind for event in result.events] == ["harsh_acceleration", "harsh_braking"]
    assert [event.time_s for event in result.events] == pytest.approx([11.5, 41.5], abs=0.8)
    assert result.habits.harsh_brakings_per_100km == pytest.approx(100 / result.distance_km)


@pytest.mark.parametrize("period_ticks", [1, 5, 9, 16])
def test_the_steps_of_a_coarse_slow_signal_are_not_harsh(period_ticks):
    rows = scripted([0, 10, 20, 30, 40, 50], [0, 0, 72, 72, 0, 0])[::period_ticks]  # 2 m/s²
    rows[:, SPEED] = rows[:, SPEED].round()
    result = scored(rows)
    assert result.distance_km == pytest.approx(0.4, rel=0.02)
    assert result.events == ()


def test_shares_of_the_time():
    rows = scripted([0, 20, 40, 100], [0, 0, 60, 60])
    rows[:, BRAKE], rows[:, CRUISE] = 0, 0
    rows[500:600, PEDAL] = 0
    rows[700:, CRUISE] = 1
    habits = scored(rows).habits
    shares = (habits.idle_share, habits.coast_share, habits.cruise_share)
    assert shares == pytest.approx((0.2, 0.1, 0.3), abs=0.01)


def test_fuel_is_measured_only_where_the_vehicle_sends_it():
    rows = scripted([0, 360], [100, 100])
    assert scored(rows).fuel.measured_l is None
    rows[:, FUEL] = 6
    fuel = scored(rows).fuel
    assert (fuel.measured_l, fuel.measured_l_per_100km) == pytest.approx((0.6, 6), rel=0.001)
