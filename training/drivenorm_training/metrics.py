"""Measures of a score's quality. All work on logarithms, since scores differ by factors."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

ScoresByDriver: TypeAlias = Sequence[Sequence[float]]


def within_deviation(scores: ScoresByDriver) -> float:
    """The deviation of one driver's log scores, pooled over drivers."""
    squares = sum(len(own) * np.var(np.log(own)) for own in scores)
    return float(np.sqrt(squares / sum(len(own) - 1 for own in scores)))


def intraclass_correlation(scores: ScoresByDriver) -> float:
    """ICC(1): the share of the variance that belongs to the driver and not to the trip."""
    counts = np.array([len(own) for own in scores])
    means = np.array([np.mean(np.log(own)) for own in scores])
    between = counts @ (means - np.average(means, weights=counts)) ** 2 / (len(counts) - 1)
    within = within_deviation(scores) ** 2
    typical_count = (counts.sum() - (counts**2).sum() / counts.sum()) / (len(counts) - 1)
    if not between + within:  # the scores are all the same
        return 0.0
    return float((between - within) / (between + (typical_count - 1) * within))
