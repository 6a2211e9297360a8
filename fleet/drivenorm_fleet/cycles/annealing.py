"""The default method: simulated annealing over real stretches of driving.

Whole microtrips are too coarse: one on a motorway can outlast the cycle. So stretches are cut at
*junctions*: seconds at which speed and trend are known. The cycle leaves the data at one junction
and enters it at another only if both are in the same state (at rest, or at the same whole km/h
and trend) and the data shows a transition between their microtrips' clusters.
"""

import math
import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drivenorm.jit import helper, kernel
from drivenorm.pipeline.signals import STANDSTILL_KMH
from drivenorm_fleet.cycles import sums as at
from drivenorm_fleet.cycles.clusters import Clusters
from drivenorm_fleet.cycles.criteria import CRITERION_RATIOS, ratio, rd_pct, safd_gap
from drivenorm_fleet.cycles.trace import (
    Floats,
    Indices,
    acceleration_mps2,
    find_runs,
    step_limits_kmh,
)
from drivenorm_fleet.cycles.walks import bisect

_MEAN_STRETCH_LIMITS_S, _LONGEST_STRETCH_S = (6, 40), 240
_FEWEST_STRETCHES = 20
_TREND_EDGES_MPS2 = (-0.3, 0.3)  # slowing, steady, speeding up
_POOL_BLOCKS, _BLOCK_S = 100, 900  # more data than this would cost memory and add no choice

_MOST_FAILURES = 3
_FIRST_PLAN_DRAWS = _MOST_MOVES = 3_000_000
_MOVES_PER_S = 1700
_LONG_STEP_BACK = 10
_FIRST_TEMPERATURE, _LAST_TEMPERATURE = 30.0, 0.5  # in percent of one stretch
_SAFD_WEIGHT = 1.1
_REPEAT_WEIGHT, _LENGTH_WEIGHT = 0.1, 1.0  # for each percent of the cycle
# The criteria cannot tell many short stops from a few long ones.
_STOP_TOLERANCE, _WRONG_STOP_S = 0.05, 3.0

# Two more than the criteria, which leave the small ripples and the time under power free to drift.
_RATIOS = (*CRITERION_RATIOS, (at.RIPPLES, at.SECONDS), (at.POWER, at.SECONDS))
_ENTRY, _EXIT = 0, 1
_NO_JUNCTION, _AT_REST = -1, 0


class _Roads(NamedTuple):
    """The data. The first five arrays have an element for each second."""

    trace: Floats
    prefixes: at.Prefixes
    states: Indices
    runs: Indices  # which unbroken run
    labels: Indices
    junctions: Indices  # seconds, by state and then in order
    state_starts: Indices  # where each state's junctions start
    can_follow: NDArray[np.bool_]
    step_limits_kmh: tuple[float, float]
    target: Floats
    target_ratios: Floats
    limits_s: tuple[int, int]
    mean_stretch_s: int


class _Plan(NamedTuple):
    stretches: Indices
    sums: Floats  # a row for each stretch as it is joined, and last their total


def anneal(
    trace: Floats, clusters: Clusters, limits_s: tuple[int, int], seed: int
) -> Iterator[Indices]:
    """Yield the best stretches of one search after another, for as long as the data gives any."""
    pool = _choose_pool(len(trace))
    roads = _map_roads(trace, pool, clusters, limits_s)
    count = limits_s[0] // roads.mean_stretch_s
    plan, trial = (
        _Plan(np.zeros((count, 2), np.int64), np.zeros((count + 1, at.ROW_SIZE))) for _ in range(2)
    )
    seeds, failures = random.Random(seed), 0
    while failures < _MOST_FAILURES:
        best = np.zeros((count, 2), np.int64)
        _anneal(roads, plan, trial, best, seeds.getrandbits(32))
        if best.any():
            yield pool[best]
        else:
            failures += 1


def _choose_pool(length: int) -> Indices:
    """The seconds to draw from: all, or blocks spread over the data. -1 ends a block."""
    if length <= _POOL_BLOCKS * _BLOCK_S:
        return np.arange(length)
    starts = np.linspace(0, length - _BLOCK_S, _POOL_BLOCKS, dtype=np.int64)
    blocks = starts[:, None] + np.arange(_BLOCK_S)
    blocks[:, -1] = -1
    return blocks.ravel()


def _map_roads(
    whole: Floats, pool: Indices, clusters: Clusters, limits_s: tuple[int, int]
) -> _Roads:
    trace = np.where(pool < 0, np.nan, whole[pool])
    mps2, is_resting = acceleration_mps2(trace), whole < STANDSTILL_KMH
    trends = np.digitize(mps2, _TREND_EDGES_MPS2)
    states = np.nan_to_num(trace).astype(np.int64) * (len(_TREND_EDGES_MPS2) + 1) + trends
    states[np.isnan(mps2)] = _NO_JUNCTION
    states[trace < STANDSTILL_KMH] = _AT_REST
    # A stop is entered only at its end, so that two never add up to parking.
    listed = np.where((is_resting & np.roll(is_resting, -1))[pool], _NO_JUNCTION, states)
    junctions, target = np.argsort(listed, kind="stable"), at.sum_trace(whole)
    return _Roads(
        trace=trace,
        prefixes=at.accumulate(trace),
        states=states,
        runs=np.isnan(trace).cumsum(),
        labels=clusters.labels[np.searchsorted(clusters.microtrips[:-1, _EXIT], pool)],
        junctions=junctions,
        state_starts=np.searchsorted(listed[junctions], np.arange(max(states.max(), 0) + 2)),
        can_follow=(clusters.transitions > 0) | np.eye(len(clusters.transitions), dtype=bool),
        step_limits_kmh=step_limits_kmh(whole),
        target=target,
        target_ratios=np.array([ratio(target, *pair) for pair in _RATIOS]),
        limits_s=limits_s,
        mean_stretch_s=_mean_stretch_s(trace, limits_s[0]),
    )


def _mean_stretch_s(trace: Floats, cycle_s: int) -> int:
    """Short cycles need shorter stretches, and so does data that is full of gaps."""
    starts, ends = find_runs(~np.isnan(trace))
    typical_run_s = np.average(ends - starts, weights=ends - starts)
    wanted_s = min(cycle_s / _FEWEST_STRETCHES, 0.7 * typical_run_s)
    return int(np.clip(wanted_s, *_MEAN_STRETCH_LIMITS_S))


@kernel
def _anneal(roads: _Roads, plan: _Plan, trial: _Plan, best: Indices, seed: int) -> None:
    random.seed(seed)
    count = len(best)
    if not _draw_first_plan(roads, trial.stretches):
        return
    _measure(roads, trial, 0, count)
    _copy(trial, plan, 0, count)
    repeat_cost = _repeat_cost(roads, plan.stretches, 0, count)
    cost = best_cost = math.inf
    temperature = _FIRST_TEMPERATURE / count
    move_count = min(_MOVES_PER_S * roads.limits_s[0], _MOST_MOVES)
    cooling = (_LAST_TEMPERATURE / _FIRST_TEMPERATURE) ** (1 / move_count)
    for _ in range(move_count):
        temperature *= cooling
        place = _below(count)
        first, end = max(place - 1, 0), min(place + 2, count)
        if not _propose(roads, trial.stretches, place):
            _copy_rows(plan.stretches, trial.stretches, first, end)
            continue
        _measure(roads, trial, first, end)
        limit = cost + temperature * random.expovariate(1.0)
        trial_cost, trial_repeat_cost = _cost(roads, trial.sums[count]), repeat_cost
        if trial_cost < limit:  # repeats are slow to count, and most moves fail without them
            trial_repeat_cost += _repeat_cost(roads, trial.stretches, first, end)
            trial_repeat_cost -= _repeat_cost(roads, plan.stretches, first, end)
        if trial_cost + trial_repeat_cost >= limit:
            _copy(plan, trial, first, end)
            continue
        cost, repeat_cost = trial_cost + trial_repeat_cost, trial_repeat_cost
        _copy(trial, plan, first, end)
        if cost < best_cost and not _excess_s(roads, plan.sums[count]):
            best_cost = cost
            _copy_rows(plan.stretches, best, 0, count)


@helper
def _draw_first_plan(roads: _Roads, stretches: Indices) -> bool:
    """Chain stretches at random from rest to rest, backing out of dead ends."""
    place = 0
    for _ in range(_FIRST_PLAN_DRAWS):
        entry = _draw_junction(roads, _state_before(roads, stretches, place))
        last = min(entry + _draw_length_s(roads, roads.mean_stretch_s), len(roads.trace) - 1)
        if place == len(stretches) - 1:
            last = _next_junction(roads, _AT_REST, last)
        stretches[place, _ENTRY], stretches[place, _EXIT] = entry, last
        if _fits(roads, stretches, place):
            place += 1
            if place == len(stretches):
                return True
        elif random.random() < 0.1:
            steps_back = 1 if random.random() > 0.02 else _LONG_STEP_BACK
            place = max(place - steps_back, 0)
    return False


@helper
def _propose(roads: _Roads, stretches: Indices, place: int) -> bool:
    """Change one stretch, and perhaps the exit before it. Say whether the result can be driven."""
    is_last, move = place == len(stretches) - 1, random.random()
    slide_s = roads.mean_stretch_s // 2
    if place and move < 0.8:
        stretches[place - 1, _EXIT] += _below(2 * slide_s + 1) - slide_s
        if not _fits(roads, stretches, place - 1):
            return False
    state = _state_before(roads, stretches, place)
    length_s = stretches[place, _EXIT] - stretches[place, _ENTRY]
    if move < 0.2:
        near = stretches[place, _ENTRY] - _below(2 * slide_s)
        stretches[place, _ENTRY] = _next_junction(roads, state, near)
    else:
        entry = stretches[place, _ENTRY] = _draw_junction(roads, state)
        state = _AT_REST if is_last else roads.states[stretches[place + 1, _ENTRY]]
        stretches[place, _EXIT] = _next_junction(
            roads, state, entry + _draw_length_s(roads, length_s)
        )
    return _fits(roads, stretches, place) and (is_last or _fits(roads, stretches, place + 1))


@helper
def _fits(roads: _Roads, stretches: Indices, place: int) -> bool:
    """Say whether a stretch is unbroken driving, and may follow the one before it."""
    entry, last = stretches[place, _ENTRY], stretches[place, _EXIT]
    if entry < 0 or last >= len(roads.trace) or roads.runs[entry] != roads.runs[last]:
        return False
    is_sized = _shortest_stretch_s(roads) <= last - entry <= _LONGEST_STRETCH_S
    if not is_sized or roads.states[last] == _NO_JUNCTION:
        return False
    before = stretches[place - 1, _EXIT]
    if place and not roads.can_follow[roads.labels[before], roads.labels[entry + 1]]:
        return False
    step_kmh = roads.trace[entry + 1] - (roads.trace[before] if place else 0.0)
    return bool(roads.step_limits_kmh[0] <= step_kmh <= roads.step_limits_kmh[1])


@helper
def _state_before(roads: _Roads, stretches: Indices, place: int) -> int:
    return int(roads.states[stretches[place - 1, _EXIT]]) if place else _AT_REST


@helper
def _draw_junction(roads: _Roads, state: int) -> int:
    """Any second in this state, or -1."""
    first, end = roads.state_starts[state], roads.state_starts[state + 1]
    return int(roads.junctions[first + _below(end - first)]) if first < end else -1


@helper
def _next_junction(roads: _Roads, state: int, second: int) -> int:
    """The first second in this state from `second` on, or -1."""
    seconds = roads.junctions[roads.state_starts[state] : roads.state_starts[state + 1]]
    place = bisect(seconds, second)
    return int(seconds[place]) if place < len(seconds) else -1


@helper
def _draw_length_s(roads: _Roads, near_s: int) -> int:
    return _shortest_stretch_s(roads) + _below(near_s)


@helper
def _shortest_stretch_s(roads: _Roads) -> int:
    return (roads.mean_stretch_s + 3) // 4


@helper
def _below(limit: int) -> int:
    return int(random.random() * limit)


@helper
def _measure(roads: _Roads, plan: _Plan, first: int, end: int) -> None:
    """Sum these stretches again, each going on from the one before, and update the total."""
    total = plan.sums[-1]
    for place in range(first, end):
        sums = plan.sums[place]
        for column in range(at.SUM_COUNT):
            total[column] -= sums[column]
            sums[column] = 0
        for column in range(at.SUM_COUNT, at.ROW_SIZE):
            sums[column] = plan.sums[place - 1, column] if place else 0
        entry, last = plan.stretches[place, _ENTRY], plan.stretches[place, _EXIT]
        at.add_stretch(sums, roads.trace, roads.prefixes, entry, last)
        if place == len(plan.stretches) - 1:
            at.add_second(sums, 0.0)
        for column in range(at.SUM_COUNT):
            total[column] += sums[column]


@helper
def _repeat_cost(roads: _Roads, stretches: Indices, first: int, end: int) -> float:
    """For the seconds of data that these stretches share with each other or with the rest."""
    repeated_s = 0
    for one in range(first, end):
        for other in range(len(stretches)):
            if other < one or other >= end:
                entry = max(stretches[one, _ENTRY], stretches[other, _ENTRY])
                repeated_s += max(min(stretches[one, _EXIT], stretches[other, _EXIT]) - entry, 0)
    return 100 * _REPEAT_WEIGHT * repeated_s / roads.limits_s[0]


@helper
def _cost(roads: _Roads, sums: Floats) -> float:
    squares = 0.0
    for place, (numerator, denominator) in enumerate(_RATIOS):
        squares += rd_pct(ratio(sums, numerator, denominator), roads.target_ratios[place]) ** 2
    cost = math.sqrt(squares / len(_RATIOS)) + _SAFD_WEIGHT * safd_gap(sums, roads.target)
    faults_s = _LENGTH_WEIGHT * _excess_s(roads, sums) + _WRONG_STOP_S * _wrong_stops(roads, sums)
    return cost + 100 * faults_s / roads.limits_s[0]


@helper
def _wrong_stops(roads: _Roads, sums: Floats) -> float:
    expected = sums[at.SECONDS] * ratio(roads.target, at.STOPS, at.SECONDS)
    return float(max(abs(sums[at.STOPS] - expected) - max(_STOP_TOLERANCE * expected, 1), 0))


@helper
def _excess_s(roads: _Roads, sums: Floats) -> float:
    return float(max(roads.limits_s[0] - sums[at.SECONDS], sums[at.SECONDS] - roads.limits_s[1], 0))


@helper
def _copy(source: _Plan, to: _Plan, first: int, end: int) -> None:
    _copy_rows(source.stretches, to.stretches, first, end)
    _copy_rows(source.sums, to.sums, first, end)
    _copy_rows(source.sums, to.sums, len(to.sums) - 1, len(to.sums))


@helper
def _copy_rows(source: Floats | Indices, to: Floats | Indices, first: int, end: int) -> None:
    for row in range(first, end):
        for column in range(source.shape[1]):
            to[row, column] = source[row, column]
