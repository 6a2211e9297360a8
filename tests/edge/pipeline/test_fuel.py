import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivenorm import score_arrays
from drivenorm.model.cycle import Cycle, built_in_cycle
from drivenorm.pipeline.fuel import driven_cycle, modelled_index, modelled_litres


@pytest.fixture(scope="module")
def camry(shared):
    """Modelled and measured litres for each second of each run."""
    runs = []
    for path in sorted((shared / "data/speeds/camry-dyno").glob("*.csv.gz")):
        _, kmh, lph = np.loadtxt(path, delimiter=",", skiprows=1).T
        runs.append((modelled_litres(kmh / 3.6), (lph[1:] + lph[:-1]) / 7200))
    assert len(runs) == 4
    return runs


def test_the_model_rises_and_falls_with_a_real_cars_fuel(camry):
    assert min(np.corrcoef(*run)[0, 1] for run in camry) > 0.8


def test_the_model_is_thirstier_than_the_camry_by_no_more_than_documented(camry):
    ratios = [modelled.sum() / measured.sum() for modelled, measured in camry]
    assert 1 < min(ratios) < max(ratios) < 1.5


@pytest.mark.parametrize("name", ["ftp72", "us06", "hwfet", "wltc3b"])
def test_the_index_is_one_for_exact_tracking_and_rises_with_aggressiveness(name):
    cycle = built_in_cycle(name)
    assert modelled_index(cycle, 1) == pytest.approx(1)
    indices = [modelled_index(cycle, relative) for relative in (0.7, 1, 1.5, 2.7, 5)]
    assert (np.diff(indices) > 0).all()


def test_twice_as_hard_reaches_the_top_speed_in_half_the_distance():
    ramp_mps = np.arange(21.0)  # 1 m/s² over 200 m
    cycle = Cycle("hill", 3.6 * np.concatenate([ramp_mps, ramp_mps[-2::-1]]))
    speed_mps, step_s = driven_cycle(cycle, 2)
    assert speed_mps[:21] == pytest.approx(np.minimum(np.sqrt(2) * ramp_mps, 20))
    assert step_s.sum() == pytest.approx(10 + 200 / 20 + 10, abs=0.05)


@given(
    st.lists(st.integers(0, 130), min_size=1, max_size=40),
    st.floats(0.5, 4),
)
def test_any_driver_covers_the_cycles_distance_and_keeps_its_stops(speeds_kmh, hardness):
    cycle = Cycle("random", np.array([0, 10, *speeds_kmh], float))
    speed_mps, step_s = driven_cycle(cycle, hardness)
    time_s = np.append(0, step_s.cumsum())
    assert np.trapezoid(speed_mps, time_s) == pytest.approx(np.trapezoid(cycle.speed_kmh / 3.6))
    assert not speed_mps[cycle.speed_kmh == 0].any()
    assert speed_mps.max() <= cycle.speed_kmh.max() / 3.6 + 1e-3


def test_steady_driving_has_measured_fuel_but_no_index():
    time_s = np.arange(3601) / 10
    steady = np.ones_like(time_s)
    fuel = score_arrays(time_s, 100 * steady, 20 * steady, fuel_lph=6 * steady).fuel
    assert fuel.measured_l == pytest.approx(0.6, rel=1e-3)
    assert fuel.measured_l_per_100km == pytest.approx(6)
    assert fuel.modelled_index is None


def test_a_drive_without_a_fuel_signal_has_an_index_but_no_litres(shared):
    path = shared / "data/drives/f150-dyno/us06-61706019.csv.gz"
    fuel = score_arrays(*np.genfromtxt(path, delimiter=",", skip_header=1).T[:3]).fuel
    assert fuel.measured_l is None
    assert fuel.measured_l_per_100km is None
    assert fuel.modelled_index > 1


@pytest.mark.parametrize(
    ("car", "kinds"), [("saloon", ["measured", "modelled"]), ("electric", ["modelled"])]
)
def test_every_fuel_figure_says_whether_it_is_measured_or_modelled(cli, tmp_path, car, kinds):
    path = tmp_path / "drive.csv"
    cli("simulate", "--car", car, "--minutes", 10, "-o", path)
    fuel = cli("replay", path, "--json").json[0]["fuel"]
    assert sorted({name.split("_")[0] for name in fuel if fuel[name] is not None}) == kinds
    lines = [line for line in cli("replay", path).out.splitlines() if line.startswith("Fuel")]
    assert [line.split(":")[0] for line in lines] == [f"Fuel, {kind}" for kind in kinds]
    assert f" {fuel['modelled_index']:.2f} times" in lines[-1]
