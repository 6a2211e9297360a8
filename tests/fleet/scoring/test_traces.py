import numpy as np
import pytest

from drivenorm.api import load_model
from drivenorm.pipeline.signals import BREAK, SPEED, TIME
from drivenorm_fleet.scoring.traces import MISSING, TracingPipeline
from drives import later, simulated, standing


@pytest.mark.parametrize("batch_rows", [777, 100_000])
def test_each_trip_gets_its_own_seconds(batch_rows):
    first, second, third = (simulated(minutes=4, seed=seed) for seed in range(3))
    parts = [standing(0, 1000), later(first, 1000.1), standing(1240.1, 900), later(second, 2140.2)]
    parts[1] = np.delete(parts[1], slice(600, 900), axis=0)
    runs = [np.vstack(parts), np.vstack([standing(0, 20), later(third, 20.1)])]  # a clock restarts
    batches = [
        batch
        for rows in runs
        for batch in (*np.split(rows, range(batch_rows, len(rows), batch_rows)), BREAK)
    ]
    traced = list(TracingPipeline(load_model()).feed(batches, 0))

    gap_counts = []
    for each, rows in zip(traced, (runs[0], *runs), strict=True):
        speed_kmh = np.frombuffer(each.trace, np.uint8)[::2]
        time_s = np.arange(each.trip.start_s, each.trip.end_s + 0.05)
        is_known = speed_kmh != MISSING
        expected = np.interp(time_s, rows[:, TIME], rows[:, SPEED])
        assert speed_kmh[is_known] == pytest.approx(expected[is_known], abs=0.6)
        gap_counts.append((~is_known).sum())
    assert gap_counts == [pytest.approx(30, abs=3), 0, 0]
