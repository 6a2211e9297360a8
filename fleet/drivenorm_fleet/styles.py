"""Driving styles as the paper finds them: K-means over the drivers of one vehicle model."""

from collections.abc import Sequence

import numpy as np

_MIN_DRIVERS = 6
_MIN_STYLE_RATIO = 1.3  # between neighbouring clusters; distinct styles lie about 1.8 apart


def cluster_styles(scores: Sequence[float], count: int = 3) -> list[int]:
    """K-means on log scores. Clusters are numbered from the lowest score up."""
    from sklearn.cluster import KMeans

    means = KMeans(count, n_init=20, random_state=0).fit(np.log(scores).reshape(-1, 1))
    rank = means.cluster_centers_[:, 0].argsort().argsort()
    return [int(rank[label]) for label in means.labels_]


def style_limits(scores: Sequence[float]) -> list[float] | None:
    """The scores at which moderate and aggressive begin, or None if there are not three styles.

    K-means also cuts drivers who are all alike into three, and would call the top third aggressive.
    """
    if len(set(scores)) < _MIN_DRIVERS:
        return None
    labels = cluster_styles(scores)
    centres = np.bincount(labels, np.log(scores)) / np.bincount(labels)
    if np.diff(centres).min() < np.log(_MIN_STYLE_RATIO):
        return None
    return [float(limit) for limit in np.exp((centres[1:] + centres[:-1]) / 2)]
