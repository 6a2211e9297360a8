import numpy as np
import pytest

from drivenorm import load_model
from drivenorm_training import fine_tune
from drivenorm_training.checkpoint import Checkpoint
from drivenorm_training.evaluation.estimators import score
from drivenorm_training.recipe import Budget
from drivenorm_training.simulator.drive import simulate_named
from drivenorm_training.simulator.names import ROADS, STYLES


def test_a_quick_model_orders_styles_and_narrows_the_gap_between_roads(quick_bundle):
    model = load_model(quick_bundle)
    results = [
        [score(simulate_named(style, road, "saloon", 900, 0), model) for road in ROADS]
        for style in STYLES
    ]
    normalized = np.log([[result.aggin for result in row] for row in results])
    raw = np.log([[result.raw_aggin for result in row] for row in results])
    assert (np.diff(normalized.mean(axis=1)) > 0.2).all()
    assert np.ptp(normalized.mean(axis=0)) < 0.7 * np.ptp(raw.mean(axis=0))


def test_fine_tuning_reports_on_trips_that_it_held_out(cli, shared, tmp_path, monkeypatch):
    monkeypatch.setattr(fine_tune, "QUICK", Budget(10, 30))
    trips = sorted((shared / "data/drives/seat-leon").iterdir())[:10]
    outcome = cli("train", *trips, "--quick", "--json", "-o", tmp_path / "tuned.pt")
    (verdict,) = outcome.json
    assert verdict["trained_trips"] > verdict["held_out_trips"] >= 2
    assert verdict["before"] != verdict["after"]
    training = Checkpoint.load(tmp_path / "tuned.pt").training
    assert training["fine_tuned_trips"] == verdict["trained_trips"]


@pytest.mark.parametrize(
    ("deviation", "icc", "is_better"), [(0.1, 0.9, True), (0.3, 0.9, False), (0.1, 0.5, False)]
)
def test_scoring_everybody_alike_is_not_better(deviation, icc, is_better):
    before, after = fine_tune.Agreement(0.2, 0.8), fine_tune.Agreement(deviation, icc)
    assert fine_tune.Verdict(7, 3, before, after).is_better == is_better


def test_too_few_trips_are_refused(cli, tmp_path):
    cli("simulate", "-o", tmp_path / "drive.csv")
    outcome = cli("train", tmp_path / "drive.csv", "-o", tmp_path / "tuned.pt")
    assert outcome.status == 1
    assert "needs 4 trips" in outcome.err
    assert not (tmp_path / "tuned.pt").exists()
