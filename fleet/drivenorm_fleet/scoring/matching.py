"""Which of a store's trips each trip replayed from its samples is.

Samples do not name their trip, and no one figure settles it: clocks restart or are set later,
distances differ a little between versions, and the oldest samples may be gone. But both lists are
in the order of driving, so they are aligned, as by a diff, to leave the least driving unexplained.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from drivenorm.pipeline.signals import TICKS_PER_S
from drivenorm.pipeline.trips import Trip

_Floats: TypeAlias = NDArray[np.float64]

_START_S, _END_S, _DISTANCE_M, _DURATION_S = range(4)
# Costs are in metres plus seconds, so that duration tells apart trips of a like distance.
_SIZE = slice(_DISTANCE_M, None)
# Shares of a trip's size. Each is less than the cost of samples that belong to no trip, which is 1.
_NO_SAMPLES_COST, _OTHER_TIME_COST = 0.25, 0.5
# The stored and the replayed trips that a step takes. A stop of about five minutes may end a trip
# in only one of the lists.
_STEPS = ((1, 1), (2, 1), (1, 2), (0, 1), (1, 0))
_WHOLE_SHARE = 0.99


def match_trips(stored: Sequence[Trip], replayed: Sequence[Trip]) -> dict[int, list[int]]:
    """Map each stored trip that has samples to its replayed trips, by position.

    The list is empty for a trip that is replayed as a part of the next.
    """
    steps = _cheapest_steps(_figures(stored), _figures(replayed))
    matches = {}
    stored_end, replayed_end = len(stored), len(replayed)
    while stored_end and replayed_end:
        stored_count, replayed_count = _STEPS[steps[replayed_end - 1, stored_end]]
        if stored_count and replayed_count:
            matches[stored_end - 1] = list(range(replayed_end - replayed_count, replayed_end))
        if stored_count == 2:
            matches[stored_end - 2] = []
        stored_end -= stored_count
        replayed_end -= replayed_count
    return matches


def is_cut_short(stored: Trip, replayed: Sequence[Trip]) -> bool:
    """Whether samples are missing. Distance alone, or duration alone, can differ without that."""
    found = _figures(replayed)[:, _SIZE].sum(axis=0)
    return bool((found < _WHOLE_SHARE * _figures([stored])[0, _SIZE]).all())


def _cheapest_steps(stored: _Floats, replayed: _Floats) -> NDArray[np.int8]:
    """The last step of the best alignment, for each replayed trip and count of stored ones."""
    stored_twos, replayed_twos = _joined(stored), _joined(replayed)
    skipped = _NO_SAMPLES_COST * np.append(0, stored[:, _SIZE].sum(axis=1).cumsum())
    # The oldest stored trips go without samples at no cost, and the first with any may be cut.
    costs = earlier_costs = np.zeros(len(stored) + 1)
    steps = np.empty((len(replayed), len(stored) + 1), np.int8)
    for at, trip in enumerate(replayed):
        options = np.full((len(_STEPS) - 1, len(costs)), np.inf)
        options[0, 1:] = costs[:-1] + _misfits(stored, trip, may_be_cut=at == 0)
        options[1, 2:] = costs[:-2] + _misfits(stored_twos, trip)
        if at:
            options[2, 1:] = earlier_costs[:-1] + _misfits(stored, replayed_twos[at - 1])
        options[3] = costs + trip[_SIZE].sum()
        # The last kind of step stays in its row, so a running minimum finds where it pays.
        net_costs = options.min(axis=0) - skipped
        least = np.minimum.accumulate(net_costs)
        steps[at] = np.where(least < net_costs, len(options), options.argmin(axis=0))
        earlier_costs, costs = costs, least + skipped
    return steps


def _misfits(stored: _Floats, trip: _Floats, *, may_be_cut: bool = False) -> _Floats:
    excess = trip[_SIZE] - stored[:, _SIZE]
    misfits: _Floats = (excess.clip(0) if may_be_cut else np.abs(excess)).sum(axis=1)
    is_other_time = (stored[:, _START_S] > trip[_END_S]) | (stored[:, _END_S] < trip[_START_S])
    misfits[is_other_time] += _OTHER_TIME_COST * trip[_SIZE].sum()
    return misfits


def _joined(trips: _Floats) -> _Floats:
    """Each trip and the next as one, which lasts for ever if the clock went back between them."""
    first, second = trips[:-1], trips[1:]
    stops_s = second[:, _START_S] - first[:, _END_S]
    sizes = first[:, _SIZE] + second[:, _SIZE]
    joined = np.column_stack([first[:, _START_S], second[:, _END_S], sizes])
    joined[:, _DURATION_S] += np.where(stops_s > 0, stops_s, np.inf)
    return joined


def _figures(trips: Sequence[Trip]) -> _Floats:
    figures = np.empty((len(trips), 4))
    for row, trip in zip(figures, trips, strict=True):
        sums = trip.tally[0]
        row[:] = trip.start_s, trip.end_s, sums["distance_m"], sums["ticks"] / TICKS_PER_S
    return figures
