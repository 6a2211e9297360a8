import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from drivenorm import score_arrays
from drivenorm.pipeline.fuel import AIR_EXPONENT, modelled_index, modelled_litres
from drives import scored, simulated


@pytest.fixture(scope="module")
def study():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/fuel.py")))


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


def test_the_index_is_one_for_exact_tracking_and_follows_the_speed_alone():
    assert modelled_index(1) == 1
    rows = simulated("aggressive")
    result, without_pedal = scored(rows), score_arrays(*rows.T[:2])
    assert result.fuel.modelled_index == pytest.approx(result.relative_aggin**AIR_EXPONENT)
    assert without_pedal.fuel.modelled_index == pytest.approx(result.fuel.modelled_index)


def test_the_exponent_holds_on_cars_that_it_was_not_fitted_to(shared, study):
    cars = study.read_cars(shared / "data/speeds/michigan-cars", held_out=True)
    found = study.fit_exponent(cars)
    assert found.car_count >= 20
    assert 0 < found.low < AIR_EXPONENT < found.high


def test_the_fit_sees_through_cars_and_roads_and_its_interval_is_true(study):
    rng = np.random.default_rng(0)

    def car():
        """A thirsty car is driven harder, and so is a slow road. Each has its own exponent."""
        thirst, road = rng.normal(), rng.normal(size=20)
        relative = thirst - road + rng.normal(size=20)
        air = thirst + rng.normal(0.2, 0.1) * relative - road + rng.normal(0, 0.1, 20)
        return np.column_stack([air, relative, road])

    fits = [study.fit_exponent([car() for _ in range(25)]) for _ in range(400)]
    assert 0.85 < np.mean([fit.low < 0.2 < fit.high for fit in fits]) < 0.95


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
