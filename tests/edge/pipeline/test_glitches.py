import numpy as np
import pytest

from drivenorm.pipeline.signals import SPEED
from drives import scored, scripted, simulated


@pytest.mark.parametrize("glitch_kmh", [0, 255, 655.35])
def test_lone_wrong_speeds_change_neither_score_nor_events(glitch_kmh):
    rows = simulated()
    clean = scored(rows)
    rows[np.flatnonzero(rows[:, SPEED] > 35)[::200], SPEED] = glitch_kmh
    result = scored(rows)
    assert result.aggin == pytest.approx(clean.aggin, rel=0.01)
    assert len(result.events) == len(clean.events)
    assert any("leapt away" in warning for warning in result.warnings)


@pytest.mark.parametrize("rate_hz", [1, 2, 10])
def test_an_emergency_stop_is_no_glitch(rate_hz):
    result = scored(scripted([0, 40, 60, 64, 70], [0, 100, 100, 0, 0], rate_hz))
    assert [event.kind for event in result.events] == ["harsh_braking"]
    assert not any("leapt away" in warning for warning in result.warnings)
