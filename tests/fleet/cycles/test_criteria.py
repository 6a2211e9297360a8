import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivenorm.sources.cycle_file import load_cycle
from drivenorm_fleet.cycles import sums
from drivenorm_fleet.cycles.clusters import find_clusters
from drivenorm_fleet.cycles.criteria import assess, rank_sums
from drivenorm_fleet.cycles.microtrips import SEGMENTATIONS, cut_microtrips, describe
from drivenorm_fleet.cycles.trace import driving_s


def plain_measures(kmh):
    """The definitions again, in plain numpy: the twelve criteria and the SAFD."""
    v, a = kmh[1:], np.diff(kmh) / 3.6
    steady, mph = abs(a) < 0.1, v / 1.609344
    watts = 86.3 * mph + 0.0459 * mph**3 + 317 * (a / 0.44704) * mph
    reversals = np.count_nonzero(np.diff(np.sign(a[~steady])))
    modes = a >= 0.1, a <= -0.1, steady & (v < 1), steady & (v >= 1) & (v < 20), steady & (v >= 20)
    criteria = [v.mean(), v[v > 0].mean(), a[a > 0].mean(), a[a < 0].mean(), reversals / len(v)]
    criteria += [np.sqrt(np.mean(a**2)), watts[watts > 0].mean() / 1000, *np.mean(modes, axis=1)]
    edges = [0, 20, 40, 60, 80, 100, 999], [-99, -1.4, -0.6, -0.2, 0.2, 0.6, 1.4, 99]
    return np.array(criteria), np.histogram2d(v, a, edges)[0] / len(v)


def test_an_assessment_follows_the_definitions():
    cycle, data = load_cycle("us06").speed_kmh, load_cycle("wltc3b").speed_kmh
    (values, safd), (targets, target_safd) = plain_measures(cycle), plain_measures(data)
    found = assess(cycle, data)
    assert [each.cycle for each in found.criteria.values()] == pytest.approx(values)
    assert found.mean_rd_pct == pytest.approx(100 * np.mean(abs(values / targets - 1)))
    assert found.safd_gap_points == pytest.approx(50 * abs(safd - target_safd).sum())


def test_a_stop_is_a_standstill_of_over_three_seconds_and_outlasts_a_break():
    kmh = np.array([0, 1800, 0, 0, 0, 900, 0, 0, 0, 0, 900, *[0] * 5, np.nan, *[0] * 5])
    assert assess(kmh[:6], kmh).stops_per_km.data == pytest.approx(2)


def test_ranks_are_summed_and_ties_shared():
    assert rank_sums(np.array([[1.0, 9], [2, 1], [2, 5]])).tolist() == [4, 3, 4]


@given(st.integers(0, 1000), st.integers(1, 300), st.integers(0, 60), st.sampled_from([-1, 0, 1]))
def test_a_stretch_from_prefixes_is_the_sum_of_its_seconds(entry, length, from_kmh, sign):
    trace = load_cycle("ftp72").speed_kmh
    fast, slow = np.zeros((2, sums.ROW_SIZE))
    fast[sums.SUM_COUNT :] = slow[sums.SUM_COUNT :] = from_kmh, sign, sign, from_kmh < 1
    sums.add_stretch(fast, trace, sums.accumulate(trace), entry, entry + length)
    for kmh in trace[entry + 1 : entry + length + 1]:
        sums.add_second(slow, kmh)
    assert fast == pytest.approx(slow, rel=1e-4, abs=0.1)


@pytest.mark.parametrize("segmentation", SEGMENTATIONS)
def test_microtrips_hold_each_second_of_driving_once(chicago, segmentation):
    microtrips = cut_microtrips(chicago, segmentation)
    features = describe(chicago, microtrips)
    assert features[:, 0].sum() == np.diff(microtrips).sum() == driving_s(chicago)
    assert np.isfinite(features).all()
    if segmentation == "d250":
        assert np.median(features[:, 1]) == pytest.approx(0.25, abs=0.005)
    if segmentation == "dm":
        assert (features[:, 10:].max(axis=1) == 1).all()


def test_features_and_transitions_of_two_hills():
    hill = [18, 36, 18, 0, 0, 0, 0, 0]
    trace = np.array([0, *hill, *np.multiply(hill, 2), np.nan])
    clusters = find_clusters(trace, "s0-vrange", 8, 0)
    motion = [8, 0.02, 9, 24, 36, np.std(hill), 5, -5, 12.5**0.5, 12.5**0.5]
    assert clusters.features[0] == pytest.approx([*motion, 0.25, 0.25, 0.5, 0, 0])
    assert clusters.transitions.tolist() == [[0, 1], [0, 0]]
