import numpy as np

from drivenorm import load_model, score_arrays
from drivenorm.bench import runs


def test_the_ticks_that_are_timed_are_those_that_ran_the_network(monkeypatch):
    monkeypatch.setattr(runs, "_TIMED_TICKS", 1)
    samples = np.full((1200, 6), np.nan)
    samples[:, 0] = time_s = np.arange(len(samples)) / 10
    samples[:, 1] = 30 - 25 * np.cos(time_s / 5)
    samples[:, 2] = np.maximum(30 * np.sin(time_s / 5), 0)
    window_count = 10 * score_arrays(*samples.T[:3]).evidence_s
    # Fed one by one, the last ticks still wait for a later sample.
    assert 0 <= window_count - len(runs.time_ticks(samples, load_model())) <= 2
    assert 300 < window_count < 600
