from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from drivenorm.pipeline.fuel import Fuel
from drivenorm.pipeline.result import Result
from drivenorm_fleet.groups import compare_groups
from drivenorm_fleet.roster import Seat
from drivenorm_fleet.scoring.driver import Driver
from drivenorm_fleet.standings import GRADES, STYLES, find_standings


def result(aggin, spread=1.05, cycle_aggin=100, evidence_s=1000):
    return Result(
        aggin=aggin,
        aggin_low=aggin / spread,
        aggin_high=aggin * spread,
        raw_aggin=aggin,
        relative_aggin=aggin / cycle_aggin,
        fuel=Fuel(None, None, 1.0),
        evidence_s=evidence_s,
        coverage=1,
        start_s=0,
        end_s=1,
        duration_s=1,
        distance_km=1,
        model="m",
    )


def driver(aggin, vehicle="", group="", **options):
    own = result(aggin, **options)
    return Driver(Seat(f"at {aggin}", vehicle), own, 1, 0, None, {group: own}, None)


def styles(drivers):
    return [STYLES[standing.style.likely] for standing in find_standings(drivers)]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.floats(50, 500), st.floats(1.01, 1.5)), min_size=2, max_size=5))
def test_no_driver_is_put_ahead_of_one_whose_interval_overlaps(pairs):
    standings = find_standings([driver(aggin, spread=spread) for aggin, spread in pairs])
    for one, other in permutations(standings, 2):
        assert one.rank.best <= one.rank.likely <= one.rank.worst
        if one.driver.result.aggin_high >= other.driver.result.aggin_low:
            assert one.rank.worst >= other.rank.best
            assert one.grade.worst >= other.grade.best
            assert one.style.worst >= other.style.best


def test_drivers_far_apart_get_one_place_each():
    standings = find_standings([driver(400), driver(100), driver(200)])
    assert [(each.rank.best, each.rank.worst) for each in standings] == [(1, 1), (2, 2), (3, 3)]
    assert [GRADES[each.grade.likely] for each in standings] == ["A", "C", "E"]


def test_styles_are_clustered_within_each_vehicle_model():
    scores = (100, 104, 140, 146, 200, 208)  # fixed limits would find nobody aggressive
    drivers = [driver(aggin, "car") for aggin in scores]
    drivers += [driver(3 * aggin, "van", cycle_aggin=300) for aggin in scores]
    assert styles(drivers) == [style for style in STYLES for _ in range(2)] * 2
    assert {standing.peer_count for standing in find_standings(drivers)} == {6}


def test_drivers_who_are_alike_are_not_cut_into_three_styles():
    assert set(styles([driver(aggin) for aggin in range(100, 130, 3)])) == {"mild"}


def test_the_top_cluster_of_a_calm_fleet_needs_no_coaching():
    calm = find_standings([driver(aggin) for aggin in (50, 52, 75, 78, 110, 114)])
    assert STYLES[calm[-1].style.best] == "aggressive"
    assert not any(standing.needs_coaching for standing in calm)
    assert [each.needs_coaching for each in find_standings([driver(100), driver(400)])] == [0, 1]


def test_thin_data_gets_no_place_and_moves_nobody():
    solid, thin = find_standings([driver(50, evidence_s=60), driver(200)])
    assert (solid.rank.worst, thin.rank, thin.grade) == (1, None, None)


@pytest.mark.parametrize(
    ("later", "trend"), [(150, "calmer"), (210, "no clear change"), (250, "harsher")]
)
def test_a_trend_needs_intervals_that_do_not_overlap(later, trend):
    [standing] = find_standings([replace(driver(200), halves=(result(200), result(later)))])
    assert standing.trend == trend


def test_a_group_has_the_t_interval_of_its_drivers():
    scores = np.array([110, 150, 190, 320])
    drivers = [driver(aggin, group="north") for aggin in scores]
    [group] = compare_groups([*drivers, driver(900, group="north", evidence_s=20)])
    expected = np.exp(stats.ttest_1samp(np.log(scores / 100), 0).confidence_interval(0.9))
    assert (group.relative_aggin.low, group.relative_aggin.high) == pytest.approx(expected)
    assert group.driver_count == 4
