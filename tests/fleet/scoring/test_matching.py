import numpy as np
import pytest

from drivenorm.pipeline.tally import TALLY
from drivenorm.pipeline.trips import Trip
from drivenorm_fleet.scoring.matching import is_cut_short, match_trips


def trip(start_s, end_s, distance_m):
    tally = np.zeros(1, TALLY)
    tally["ticks"], tally["distance_m"] = 10 * (end_s - start_s), distance_m
    return Trip(start_s, end_s, None, (), (), tally)


COMMUTE, ERRAND, OUTING = trip(0, 900, 9000), trip(0, 300, 2000), trip(0, 2000, 30_000)
FIRST, SECOND, BOTH = trip(0, 600, 5000), trip(900, 1500, 4000), trip(0, 1500, 9000)

# Stored, replayed, and what belongs together.
CASES = {
    "nothing stored": ([], [ERRAND], {}),
    "no samples": ([ERRAND], [], {}),
    "the oldest of equals lost its samples": ([COMMUTE] * 3, [COMMUTE] * 2, {1: [0], 2: [1]}),
    "an end that is like the trip before": ([ERRAND, OUTING], [ERRAND], {1: [0]}),
    "a hole in the samples": ([COMMUTE, ERRAND, OUTING], [COMMUTE, OUTING], {0: [0], 2: [1]}),
    "samples of no stored trip": ([COMMUTE, OUTING], [COMMUTE, ERRAND, OUTING], {0: [0], 1: [2]}),
    "the clock was set": (
        [FIRST, SECOND],
        [trip(900, 1500, 5010), trip(1800, 2400, 3990)],
        {0: [0], 1: [1]},
    ),
    "only time tells": (
        [FIRST, trip(900, 1500, 5000), trip(1800, 2400, 5000)],
        [FIRST, trip(1800, 2400, 5000)],
        {0: [0], 2: [1]},
    ),
    "a stop now ends the trip": (
        [ERRAND, BOTH, OUTING],
        [ERRAND, FIRST, SECOND, OUTING],
        {0: [0], 1: [1, 2], 2: [3]},
    ),
    "a stop no longer ends the trip": (
        [ERRAND, FIRST, SECOND, OUTING],
        [ERRAND, BOTH, OUTING],
        {0: [0], 1: [], 2: [1], 3: [2]},
    ),
}


@pytest.mark.parametrize(("stored", "replayed", "expected"), CASES.values(), ids=CASES)
def test_each_stored_trip_gets_its_own_samples(stored, replayed, expected):
    assert match_trips(stored, replayed) == expected


def test_a_trip_is_cut_short_only_if_both_time_and_distance_are_missing():
    assert is_cut_short(BOTH, [SECOND])
    assert not is_cut_short(BOTH, [FIRST, SECOND])
    assert not is_cut_short(BOTH, [trip(0, 1500, 8500)])
