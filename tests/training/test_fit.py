import numpy as np
import pytest
import torch
from drivenorm_training.stretches import Group, cut_drive, gated_sums

from drivenorm import load_model
from drivenorm.pipeline.signals import PEDAL, SPEED, TICKS_PER_S, TIME
from drivenorm_training import recipe
from drivenorm_training.checkpoint import Checkpoint
from drivenorm_training.evaluation.estimators import score
from drivenorm_training.fit import Batch, score_stretches
from drivenorm_training.simulator.drive import simulate_named


def test_training_scores_a_drive_as_the_logger_does():
    model, ticks = load_model(), simulate_named("moderate", "city", "saloon", 3600, 0)
    stretches = cut_drive(ticks, model.cycle)
    batch = Batch.of([Group(stretches, gated_sums(stretches), gated_sums(stretches))])
    scores, _ = score_stretches(Checkpoint.from_model(model), batch)
    # Training keeps one window in thirteen.
    assert scores.log_aggin.exp().item() == pytest.approx(score(ticks, model).aggin, rel=0.02)


def test_a_seed_repeats_its_network():
    def weights(seed):
        budget, cycle = recipe.Budget(10, 20), load_model().cycle
        checkpoint = recipe.train_from_scratch([], [], cycle, budget, seed, lambda share: None)
        return torch.nn.utils.parameters_to_vector(checkpoint.network.parameters())

    assert torch.equal(weights(1), weights(1))
    assert not torch.equal(weights(1), weights(2))


def test_a_long_stop_cuts_a_drive_into_two_stretches():
    ticks = simulate_named("moderate", "city", "saloon", 1200, 0)
    parked = ticks.copy()
    parked[400 * TICKS_PER_S : 800 * TICKS_PER_S, [SPEED, PEDAL]] = 0
    assert np.array_equal(parked[:, TIME], ticks[:, TIME])
    assert [len(cut_drive(each, load_model().cycle)) for each in (ticks, parked)] == [1, 2]
