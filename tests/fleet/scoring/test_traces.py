import tracemalloc
import weakref

import numpy as np
import pytest

from drivenorm.api import load_model
from drivenorm.pipeline.signals import BREAK, SPEED, TIME
from drivenorm_fleet.scoring.traces import MISSING, TracingPipeline
from drives import later, scripted, simulated, standing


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


def test_a_glitch_at_rest_on_an_earlier_clock_does_not_move_a_trace():
    glitch, rows = standing(0, 200), simulated(minutes=4)
    glitch[1500, SPEED] = 80
    [alone] = TracingPipeline(load_model()).feed([rows, BREAK], 0)
    [after] = TracingPipeline(load_model()).feed([glitch, BREAK, rows, BREAK], 0)
    assert after.trace == alone.trace


def test_a_trip_belongs_to_the_log_in_which_it_first_moved():
    """Also when that is in the log's last seconds, which reach the trips with the next log."""
    rows, tracer = scripted([0, 30, 40, 60], [0, 0, 40, 0]), TracingPipeline(load_model())
    logs = ([rows[:200]], [rows[200:330]], [rows[330:], BREAK])
    assert [each.log for at, log in enumerate(logs) for each in tracer.feed(log, at)] == [1]


def test_a_long_standstill_is_not_held_and_the_trip_after_it_is_whole():
    tracer, rows = TracingPipeline(load_model()), later(simulated(minutes=4), 36_000.1)
    list(tracer.feed([rows, BREAK], 0))  # loads the kernels
    tracemalloc.start()
    assert list(tracer.feed(np.array_split(standing(0, 36_000), 600), 0)) == []
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held_bytes < 2e6  # of 11 MB
    [traced] = tracer.feed([rows, BREAK], 0)
    assert len(traced.trace) / 2 == pytest.approx(traced.trip.end_s - traced.trip.start_s, abs=1)


def test_a_finished_pipeline_is_freed_without_the_garbage_collector():
    tracer = TracingPipeline(load_model())
    list(tracer.feed([simulated(minutes=4), BREAK], 0))
    pipeline = weakref.ref(tracer.pipeline)
    del tracer
    assert pipeline() is None
