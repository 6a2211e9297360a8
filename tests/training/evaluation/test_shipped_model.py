"""The shipped model keeps what docs/quality.md says of it."""

import numpy as np
import pytest

from drivenorm import load_model, score_path
from drivenorm_training.evaluation.estimators import GAE, RAW
from drivenorm_training.evaluation.invariance import changed_score_ratios
from drivenorm_training.evaluation.quality import ScoredStudy
from drivenorm_training.evaluation.studies import recorded_study, simulated_study


@pytest.fixture(scope="module")
def simulated():
    return ScoredStudy.of(simulated_study(1800, seed=0), load_model())


def test_unseen_drivers_score_alike_on_five_roads(simulated):
    assert simulated.left_out == 0
    assert simulated.quality(GAE).icc >= 0.85


def test_the_same_drive_scores_the_same_however_it_was_logged(simulated):
    ratios = changed_score_ratios(simulated.drives[::4], load_model())
    assert np.median(np.abs(np.log(ratios["1 Hz, whole km/h"]))) < 0.05
    assert ratios["pedal resting at 14%"] == pytest.approx([1] * 23, abs=0.02)
    # The target is 0.5%, and docs/quality.md reports that the worst drive misses it.
    assert ratios["two minutes parked first"] == pytest.approx([1] * 23, abs=0.0065)
    assert min(ratios["1.2 times the pedal"]) > 1.2


@pytest.mark.parametrize("name", ["colt", "simulator-humans"])
def test_real_drivers_are_told_apart_better_than_by_the_raw_pedal(shared, name):
    study = ScoredStudy.of(recorded_study(shared / "data/drives" / name, None), load_model())
    assert study.quality(GAE).icc > study.quality(RAW).icc


def test_a_real_drive_of_the_cycle_scores_its_own_gated_mean_square(shared):
    scores = [score_path(path).aggin for path in (shared / "data/drives/f150-dyno").glob("udds*")]
    assert scores
    assert scores == pytest.approx([55] * len(scores), rel=0.15)
