from unittest import mock

import numpy as np

from drivenorm import load_model
from drivenorm.bench import runs
from drivenorm.pipeline.aggin import Accumulator


def test_the_ticks_that_are_timed_are_those_that_ran_the_network(monkeypatch):
    monkeypatch.setattr(runs, "_TIMED_TICKS", 1)
    samples = np.full((1200, 6), np.nan)
    samples[:, 0] = time_s = np.arange(len(samples)) / 10
    samples[:, 1] = 30 - 25 * np.cos(time_s / 5)
    samples[:, 2] = np.maximum(30 * np.sin(time_s / 5), 0)
    with mock.patch.object(Accumulator, "add", autospec=True, side_effect=Accumulator.add) as add:
        timed_count = len(runs.time_ticks(samples, load_model()))
    assert timed_count == add.call_count
    assert 300 < timed_count < 600
