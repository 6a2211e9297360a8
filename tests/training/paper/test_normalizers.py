from functools import partial

import numpy as np
import pytest

from drivenorm.model.cycle import Cycle, built_in_cycle
from drivenorm_training.paper.experiment import run_once
from drivenorm_training.paper.model_based import desired_speeds_mps, fit_driver, share_within_band
from drivenorm_training.paper.networks import (
    LOSS_GOAL,
    Adversarial,
    Convolutional,
    Gated,
    Variational,
    fit_network,
)
from drivenorm_training.paper.normalizer import Normalized, Task
from drivenorm_training.simulator.drive import simulate_named

CYCLE = built_in_cycle()


def task(style, max_iterations):
    drives = [simulate_named(style, road, "saloon", 1200, 7) for road in ("city", "suburb")]
    return Task(drives, CYCLE, max_iterations)


@pytest.mark.parametrize(("error_kmh", "divisor"), [(0, 1), (0.5, 1), (4, 4)])
def test_aggin_is_the_mean_spectral_density_over_the_floored_speed_error(error_kmh, divisor):
    pedal_pct = np.random.default_rng(0).uniform(0, 30, (1, len(CYCLE.speed_kmh)))
    speed_kmh = CYCLE.speed_kmh + error_kmh * np.resize([1, -1], pedal_pct.shape)
    density = np.abs(np.fft.fft(pedal_pct)) ** 2 / pedal_pct.size
    aggin = Normalized.of(pedal_pct, speed_kmh, CYCLE).aggin
    assert aggin == pytest.approx(density.mean() / divisor)


def test_the_published_gae_reaches_its_goal_and_gates_the_pedal():
    run = run_once(partial(fit_network, Gated), task("moderate", 400), 0)
    assert run.losses[-1] <= LOSS_GOAL < min(run.losses[:-1])
    assert np.std(run.normalized.speed_kmh - CYCLE.speed_kmh) < 4
    assert run.normalized.pedal_pct[CYCLE.is_accelerating].any()
    assert not run.normalized.pedal_pct[~CYCLE.is_accelerating].any()


@pytest.mark.parametrize("network", [Convolutional, Variational, Adversarial])
def test_a_rival_network_learns_to_follow_the_cycle(network):
    run = run_once(partial(fit_network, network), task("moderate", 120), 0)
    assert run.losses[-1] < run.losses[0] / 10
    assert np.corrcoef(run.normalized.speed_kmh, CYCLE.speed_kmh)[0, 1] > 0.95


def test_the_seed_alone_decides_a_fit():
    fit = partial(run_once, partial(fit_network, Variational), task("mild", 5))
    assert fit(1).normalized.aggin == fit(1).normalized.aggin != fit(2).normalized.aggin


def test_driver_models_keep_to_the_legal_band_and_in_the_order_of_their_styles():
    mild, bold = (run_once(fit_driver, task(s, 200), 0).normalized for s in ("mild", "aggressive"))
    assert mild.aggin < bold.aggin
    assert share_within_band(mild.speed_kmh, CYCLE) == 1
    assert share_within_band(bold.speed_kmh, CYCLE) == 1


def test_the_desired_speed_is_where_each_manoeuvre_ends():
    speed_mps = np.array([0, 0, 2, 5, 6, 6, 6, 3, 1.0])
    assert desired_speeds_mps(speed_mps).tolist() == [0, 6, 6, 6, 6, 6, 1, 1]


def test_the_legal_band_allows_two_mph_and_one_second():
    cycle = Cycle("step", np.array([0, 0, 0, 20, 20, 20.0]))
    assert share_within_band(np.array([3.2, 0, 20, 0, 16.8, 23.2]), cycle) == 1
    assert share_within_band(np.array([3.3, 20, 20, 0, 16.7, 20]), cycle) == 0.5
