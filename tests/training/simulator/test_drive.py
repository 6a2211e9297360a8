import numpy as np
import pytest

from drivenorm.pipeline.signals import BRAKE, PEDAL, SPEED, TICKS_PER_S
from drivenorm_training.corpus import varied_drives
from drivenorm_training.simulator.drive import simulate_named
from drivenorm_training.simulator.names import ROADS, STYLES
from drivenorm_training.simulator.vehicle import (
    drive_mps2,
    random_vehicle,
    travel_for,
)


def test_a_seed_repeats_its_drive():
    first, again, other = (simulate_named("mild", "city", "saloon", 120, s) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("seed", range(20))
def test_random_drives_are_physical(seed):
    for ticks in varied_drives(300, np.random.default_rng(seed)):
        mps2 = np.diff(ticks[:, SPEED]) / 3.6 * TICKS_PER_S
        assert 0 <= ticks[:, SPEED].min() < ticks[:, SPEED].max() < 220
        assert -10 < mps2.min() < mps2.max() < 9
        assert 0 <= ticks[:, PEDAL].min() < ticks[:, PEDAL].max() <= 100
        assert not (ticks[:, PEDAL] * ticks[:, BRAKE]).any()


def test_bolder_styles_accelerate_harder():
    drives = [simulate_named(style, "city", "saloon", 900, 0) for style in STYLES]
    peaks = [np.percentile(np.diff(ticks[::TICKS_PER_S, SPEED]), 99.5) for ticks in drives]
    assert peaks == sorted(peaks)
    assert peaks[-1] > 1.7 * peaks[0]


def test_roads_differ_as_their_names_say():
    kmh = {r: simulate_named("moderate", r, "saloon", 900, 0)[:, SPEED].mean() for r in ROADS}
    assert kmh["jam"] < kmh["city"] < kmh["suburb"] < kmh["motorway"]


@pytest.mark.parametrize("seed", range(20))
def test_the_pedal_map_inverts(seed):
    rng = np.random.default_rng(seed)
    vehicle, travel, speed_mps = random_vehicle(rng), rng.uniform(0.01, 1), rng.uniform(0, 40)
    force_mps2 = drive_mps2(vehicle, travel, speed_mps)
    assert travel_for(vehicle, force_mps2, speed_mps) == pytest.approx(travel)
