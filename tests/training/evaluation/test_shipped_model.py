"""The shipped model keeps what docs/quality.md says of it."""

from functools import cache

import numpy as np
import pytest

from drivenorm import load_model, score_path
from drivenorm_training.evaluation.estimators import GAE, RELATIVE
from drivenorm_training.evaluation.invariance import effects_of_changes, vehicle_spreads
from drivenorm_training.evaluation.quality import ScoredStudy
from drivenorm_training.evaluation.studies import recorded_study, simulated_study
from drives import real_drives

MODEL = load_model()


@cache
def real_study(shared, name):
    return ScoredStudy.of(recorded_study(shared / "data/drives" / name, None, pytest.fail), MODEL)


@pytest.fixture(scope="module")
def held_out_cars(shared, tmp_path_factory):
    root = tmp_path_factory.mktemp("held-out")
    for car in (shared / "data/speeds/michigan-cars").iterdir():
        if int(car.name.removeprefix("car")) % 4 == 0:
            (root / car.name).symlink_to(car)
    return ScoredStudy.of(recorded_study(root, None, pytest.fail), MODEL, shortest_s=600)


@pytest.mark.parametrize(("name", "icc"), [("colt", 0.93), ("simulator-humans", 0.60)])
def test_aggin_tells_real_drivers_apart_better_than_any_simpler_measure(shared, name, icc):
    study = real_study(shared, name)
    iccs = {estimator: study.quality(estimator).icc for estimator in study.estimators}
    assert iccs[GAE] == max(iccs.values()) >= icc


@pytest.mark.parametrize("name", ["seat-leon", "etios", "bmw-i3"])
@pytest.mark.parametrize("estimator", [GAE, RELATIVE])
def test_motorway_trips_score_as_the_same_driver_s_others(shared, name, estimator):
    assert real_study(shared, name).quality(estimator).motorway_ratio == pytest.approx(1, abs=0.15)


def test_one_car_s_trips_scatter_as_the_manual_says(shared):
    study = real_study(shared, "etios")
    assert study.quality(GAE).scatter == pytest.approx(0.21, abs=0.005)
    assert study.quality(RELATIVE).scatter == pytest.approx(0.077, abs=0.005)


def test_cars_that_it_never_saw_are_told_apart_and_not_by_their_loggers(held_out_cars):
    iccs = {name: held_out_cars.quality(name).icc for name in held_out_cars.estimators}
    assert iccs[RELATIVE] == max(iccs.values()) == pytest.approx(0.37, abs=0.01)
    assert iccs[RELATIVE] > 2 * iccs["harsh events per 100 km"]
    assert held_out_cars.icc_without_loggers() > iccs[RELATIVE] - 0.03


def test_their_intervals_are_true_and_shrink_with_driving(held_out_cars):
    quality = held_out_cars.quality(RELATIVE)
    assert 0.85 <= quality.coverage <= 0.95
    assert quality.narrowing < 0.45


def test_a_real_drive_scores_the_same_however_it_was_logged(shared):
    effects = effects_of_changes(real_drives(shared, "bmw-i3"), MODEL)
    limits = dict.fromkeys(["1 Hz, whole km/h", "the same, forward-filled", "speed 2 s late"], 0.05)
    limits |= dict.fromkeys(["0.5 Hz, whole km/h", "rows 0.3 to 1.9 s apart"], 0.1)
    for change, limit in limits.items():
        for ratios in (effects[change].aggin, effects[change].relative_aggin):
            assert np.median(np.abs(np.subtract(ratios, 1))) < limit, change
        assert not any(effects[change].gained_events), change
    assert effects["pedal resting at 14%"].aggin == pytest.approx([1] * 60, abs=0.02)
    assert np.median(effects["two minutes parked first"].aggin) == pytest.approx(1, abs=0.005)
    assert min(effects["1.2 times the pedal"].aggin) > 1.2
    assert all(
        effects["0.6 times the pedal"].same_grade + effects["1.5 times the pedal"].same_grade
    )


def test_a_real_drive_of_the_cycle_scores_its_own_gated_mean_square(shared):
    folder = shared / "data/drives/f150-dyno"
    udds, us06 = ([score_path(path) for path in folder.glob(f"{c}*")] for c in ("udds", "us06"))
    assert [result.aggin for result in udds] == pytest.approx([55, 55], rel=0.15)
    assert [result.relative_aggin for result in udds] == pytest.approx([1, 1], abs=0.05)
    assert min(result.aggin for result in us06) > 2 * 55
    assert [result.grade for result in us06] == ["E"] * 3


def test_simulated_drivers_score_alike_on_five_roads():
    free, behind = (ScoredStudy.of(simulated_study(1800, 0, each), MODEL) for each in (False, True))
    assert free.left_out == behind.left_out == 0
    assert free.quality(RELATIVE).icc >= 0.90
    assert behind.quality(GAE).icc >= 0.85


def test_a_simulated_driver_s_relative_aggin_is_the_same_in_five_vehicles():
    assert np.median([relative for _, relative in vehicle_spreads(MODEL, 900, 0)]) < 0.1
