import numpy as np
import pytest

from drivenorm.sources.recording import Recording
from drives import scored, simulated


@pytest.mark.parametrize(
    ("factors", "reason"),
    [
        ((3.6, 1), "km/h read as m/s"),  # in town, where that stays under 300 km/h
        ((1 / 3.6, 1), "m/s read as km/h"),
        ((1, 0.01), "`fraction`"),
    ],
)
def test_the_likely_unit_mistake_is_named(factors, reason):
    result = scored(simulated(minutes=20) * [1, *factors, 1, 1, 1])
    assert result.aggin is None
    assert reason in result.reason


def test_a_fraction_is_named_even_where_cruise_control_did_most(cli, shared):
    folder = shared / "data/can/rav4"
    signals = "--speed", "SPEED.SPEED", "--pedal", "GAS_PEDAL.GAS_PEDAL:%"
    cruise = "--cruise", "PCM_CRUISE.CRUISE_ACTIVE"
    outcome = cli(
        "replay", folder / "drive.log.gz", "--dbc", folder / "rav4.dbc", *signals, *cruise
    )
    assert "`fraction`" in outcome.out


def test_no_real_trip_is_called_implausible(shared):
    paths = sorted((shared / "data/drives").rglob("*.csv.gz"))
    assert len(paths) > 200
    for path in paths:
        reason = scored(np.vstack(list(Recording(path, None).samples()))[:-1]).reason
        assert "Check" not in (reason or ""), path


@pytest.mark.parametrize("period_ticks", [1, 10, 20])
@pytest.mark.parametrize("top_kmh", [100, 250])
def test_noise_in_place_of_the_speed_gets_no_grade(top_kmh, period_ticks):
    rows = simulated()[::period_ticks]
    rows[:, 1] = np.random.default_rng(0).uniform(0, top_kmh, len(rows))
    assert scored(rows).grade is None
