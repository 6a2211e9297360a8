import base64
import gzip
import json
from dataclasses import replace

import numpy as np
import pytest

from drivenorm_fleet.report.trips import pack_trips
from drivenorm_fleet.scoring.driver import ScoredTrip
from drives import scored, simulated


@pytest.fixture(scope="module")
def trips():
    """Noise packs worst of all. The third trip is unusual."""
    result, rng = scored(simulated()), np.random.default_rng(0)
    return [
        ScoredTrip(
            f"{at}.csv",
            "",
            replace(result, unusual="higher" if at == 2 else None),
            rng.integers(100, size=2400, dtype=np.uint8).tobytes(),
        )
        for at in range(60)
    ]


def unpacked(text):
    return json.loads(gzip.decompress(base64.b64decode(text)))


def test_with_room_every_trip_is_drawn_second_by_second(trips):
    views = [trip["view"] for trip in unpacked(pack_trips(trips, 10**6))]
    assert [bytes(view["pedal"]) for view in views] == [trip.trace[1::2] for trip in trips]


@pytest.mark.parametrize("budget_bytes", [3000, 30_000])
def test_unusual_and_recent_trips_are_the_last_to_lose_their_chart(trips, budget_bytes):
    text = pack_trips(trips, budget_bytes)
    drawn = [trip["number"] for trip in unpacked(text) if "view" in trip]
    assert len(text) <= budget_bytes
    assert len(unpacked(text)) == 60
    assert drawn == [3, *range(62 - len(drawn), 61)]
