"""Grouping microtrips, and counting which group follows which."""

from dataclasses import dataclass

import numpy as np

from drivenorm_fleet.cycles.microtrips import IDLE_SHARE, MEAN_SPEED, cut_microtrips, describe
from drivenorm_fleet.cycles.trace import Floats, Indices

JOIN_KMH = 1.0  # speeds this close match

_COMPONENT_COUNT = 4
_SPEED_RANGE_EDGES_KMH = np.arange(10, 100, 10)
_MAX_PAIRWISE_POINTS = 2000  # k-medoids and the silhouette need every distance


@dataclass(frozen=True, eq=False)
class Clusters:
    microtrips: Indices
    features: Floats
    points: Floats  # the microtrips, in the space where they were grouped
    labels: Indices
    transitions: Floats  # how often the column's cluster follows the row's

    def silhouette(self, seed: int) -> float | None:
        from sklearn.metrics import silhouette_score

        sample = _sample(len(self.points), seed)
        if not 1 < len(np.unique(self.labels[sample])) < len(sample):
            return None
        return float(silhouette_score(self.points[sample], self.labels[sample]))


def find_clusters(trace: Floats, method: str, cluster_count: int, seed: int) -> Clusters:
    segmentation, description, *algorithm = method.split("-")
    microtrips = cut_microtrips(trace, segmentation)
    features = describe(trace, microtrips)
    if description == "vrange":
        points = features[:, [MEAN_SPEED]]
        labels = np.digitize(points[:, 0], _SPEED_RANGE_EDGES_KMH)
    else:
        points = _project(features, description)
        group = _k_means if algorithm == ["kmeans"] else _k_medoids
        labels = group(points, min(cluster_count, len(np.unique(points.round(6), axis=0))), seed)

    # Loggers often sleep through a stop, so microtrips also follow each other across a break
    # if their speeds match.
    follows = np.abs(trace[microtrips[:-1, 1]] - trace[microtrips[1:, 0]]) <= JOIN_KMH
    transitions = np.zeros((labels.max() + 1,) * 2)
    np.add.at(transitions, (labels[:-1][follows], labels[1:][follows]), 1)
    return Clusters(microtrips, features, points, labels, transitions)


def _project(features: Floats, description: str) -> Floats:
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    points: Floats = StandardScaler().fit_transform(features)
    if description == "vidle" or not points.any():
        return points[:, [MEAN_SPEED, IDLE_SHARE]]
    pca = PCA(min(_COMPONENT_COUNT, len(points)), svd_solver="full")
    return np.asarray(pca.fit_transform(points))


def _k_means(points: Floats, count: int, seed: int) -> Indices:
    from sklearn.cluster import KMeans

    return np.asarray(KMeans(count, n_init=3, random_state=seed).fit_predict(points), np.int64)


def _k_medoids(points: Floats, count: int, seed: int) -> Indices:
    from kmedoids import fasterpam
    from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

    sample = points[_sample(len(points), seed)]
    medoids = fasterpam(pairwise_distances(sample), count, random_state=seed, n_cpu=1).medoids
    return np.asarray(pairwise_distances_argmin(points, sample[medoids]), np.int64)


def _sample(count: int, seed: int) -> Indices:
    return np.random.default_rng(seed).permutation(count)[:_MAX_PAIRWISE_POINTS]
