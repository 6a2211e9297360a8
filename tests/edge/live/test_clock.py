import time

import numpy as np
import pytest

from drivenorm.live.clock import SteadyClock


@pytest.mark.parametrize("step_s", [-1.7e9, -3600, -2, 2, 86400])
def test_a_step_of_the_wall_clock_leaves_no_gap_between_frames(monkeypatch, step_s):
    uptime_s, wall_s = 100.0, 1.7e9
    monkeypatch.setattr(time, "clock_gettime", lambda clock: uptime_s)
    monkeypatch.setattr(time, "time", lambda: wall_s)
    clock = SteadyClock()
    uptime_s, wall_s = uptime_s + 10, wall_s + 10 + step_s

    other_clock_s = 5e8
    times_s = np.array([1.7e9 + 9.9, wall_s, other_clock_s])
    clock.undo_steps(times_s)
    assert times_s.tolist() == [1.7e9 + 9.9, 1.7e9 + 10, other_clock_s]
    assert clock.wall_offset_s(times_s[1]) == step_s
    assert clock.wall_offset_s(other_clock_s) == 0
