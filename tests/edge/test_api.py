import numpy as np
import pytest

import drivenorm
from drivenorm_training.simulator.can_log import demo_messages, write_can_log
from drives import scored, simulated


def test_a_path_arrays_and_a_live_feed_agree(tmp_path):
    ticks = simulated(minutes=4)
    write_can_log(tmp_path / "drive.log", ticks)
    replayed = drivenorm.score_path(tmp_path / "drive.log", "demo")

    live = drivenorm.LivePipeline("demo")
    assert not any(live.feed_messages([message]) for message in demo_messages(ticks))
    assert live.current().aggin == pytest.approx(replayed.aggin, rel=0.01)
    [trip] = live.close()

    assert replayed.frames == 3 * len(ticks)
    assert trip.aggin == pytest.approx(replayed.aggin, rel=1e-5)
    assert scored(ticks).aggin == pytest.approx(replayed.aggin, rel=0.01)  # the DBC rounds


def test_a_live_feed_takes_single_values():
    ticks = simulated(minutes=4)[:, :3]
    live = drivenorm.LivePipeline()
    for row in ticks.tolist():
        live.feed(*row)
    [trip] = live.advance(ticks[-1, 0] + 300)
    assert trip.aggin == pytest.approx(drivenorm.score_arrays(*ticks.T).aggin, rel=1e-5)


def test_arrays_and_a_live_feed_need_no_pedal():
    time_s, speed_kmh = np.arange(101), np.full(101, 36)
    live = drivenorm.LivePipeline()
    live.feed(time_s, speed_kmh)
    for result in (*live.close(), drivenorm.score_arrays(time_s, speed_kmh)):
        assert result.distance_km == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([0, 1], [5], [0, 0]), "speed_kmh has shape"),
        (([0, 1], [5, 5], ["a", "b"]), "pedal_pct holds"),
        (([0, np.nan], [5, 5], [0, 0]), "time_s is NaN"),
        (([1.7e12, 1.7e12], [5, 5], [0, 0]), "in seconds"),
        ((np.array([0, 1], "datetime64[s]"), [5, 5], [0, 0]), "time_s holds datetime64"),
    ],
)
def test_bad_arrays_are_named(columns, message):
    with pytest.raises(drivenorm.InputError, match=message):
        drivenorm.score_arrays(*columns)
