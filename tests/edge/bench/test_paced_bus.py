from types import SimpleNamespace

import numpy as np
import pytest

from drivenorm.bench import paced_bus
from drivenorm.bench.paced_bus import QUEUE_FRAMES, PacedBus
from drivenorm.bench.traffic import Traffic
from drivenorm.pipeline.frames import FRAME


@pytest.fixture
def clock(monkeypatch):
    def sleep(duration_s):
        clock.now_s += duration_s

    clock = SimpleNamespace(now_s=0.0, sleep=sleep, perf_counter=lambda: clock.now_s)
    monkeypatch.setattr(paced_bus, "time", clock)
    return clock


@pytest.fixture
def bus(clock):
    """Three wanted frames among twelve, from 50 s on, at 1,000 frames a second."""
    frames = np.zeros(3, FRAME)
    frames["time_s"], frames["key"] = 50, [1, 2, 3]
    with PacedBus(Traffic(frames, read_count=12), 0, 1000) as bus:
        yield bus


def test_wanted_frames_loop_in_order_among_the_others(bus, clock):
    ids = [bus.recv().arbitration_id for _ in range(20)]
    assert [each for each in ids if each <= 3] == [1, 2, 3, 1, 2]
    assert clock.now_s == pytest.approx(0.019)


def test_a_stall_counts_against_every_frame_that_fell_due_in_it(bus, clock):
    clock.sleep(1)
    delays_s = [bus.now_s() - bus.recv().timestamp for _ in range(1000)]
    assert delays_s == pytest.approx(np.linspace(1, 0.001, 1000))
    assert bus.lost_count == 0


def test_a_stall_longer_than_the_queue_loses_frames(bus, clock):
    clock.sleep(10)
    bus.recv()
    assert bus.lost_count == 10_000 - QUEUE_FRAMES
