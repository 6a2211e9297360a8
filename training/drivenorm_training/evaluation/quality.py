"""A study's scores, and the measures of their fairness."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from drivenorm.model.parts import Model
from drivenorm.pipeline.result import Result, summarize
from drivenorm.pipeline.stream import Pipeline
from drivenorm.pipeline.trips import Trip
from drivenorm_dbc.errors import InputError
from drivenorm_fleet.styles import cluster_styles
from drivenorm_training.evaluation.estimators import GAE, estimates, score
from drivenorm_training.evaluation.studies import Drive, Study
from drivenorm_training.metrics import intraclass_correlation, within_deviation
from drivenorm_training.simulator.names import ROADS, STYLES


@dataclass(frozen=True)
class Quality:
    estimator: str
    icc: float
    scatter: float  # of one driver's log scores
    styles_right: float | None  # by k-means on the log scores
    road_ratio: float | None  # the highest road's mean over the lowest's


@dataclass(frozen=True)
class ScoredStudy:
    """The drives that every estimator can score, so that all are judged on the same ones."""

    name: str
    drives: list[Drive]
    results: list[Result]
    scores: dict[str, list[float]]
    left_out: int

    @classmethod
    def of(cls, study: Study, model: Model) -> Self:
        results = ((drive, score(drive.samples, model)) for drive in study.drives)
        rows = [
            (drive, result, found)
            for drive, result in results
            if (found := estimates(drive.samples, result, model))
        ]
        drives = [drive for drive, _, _ in rows]
        if not 1 < len({drive.driver for drive in drives}) < len(drives):
            raise InputError(f"{study.name}: needs two drivers with scores, one of them with two.")
        scores = {name: [found[name] for _, _, found in rows] for name in rows[0][2]}
        left_out = len(study.drives) - len(drives)
        return cls(study.name, drives, [result for _, result, _ in rows], scores, left_out)

    @property
    def has_styles(self) -> bool:
        return {drive.style for drive in self.drives} == set(STYLES)

    @property
    def has_roads(self) -> bool:
        return {drive.road for drive in self.drives} == set(ROADS)

    def quality(self, estimator: str) -> Quality:
        scores = self.scores[estimator]
        by_driver = self._grouped(scores, lambda drive: drive.driver)
        road_logs = [np.log(own).mean() for own in self._grouped(scores, lambda drive: drive.road)]
        clustered = [STYLES[at] for at in cluster_styles(scores)] if self.has_styles else None
        return Quality(
            estimator,
            intraclass_correlation(by_driver),
            within_deviation(by_driver),
            self._share_right(clustered) if clustered else None,
            float(np.exp(np.ptp(road_logs))) if self.has_roads else None,
        )

    def named_styles_right(self) -> float | None:
        """The share of drives whose `style` field is right, with no clustering."""
        return self._share_right([r.style for r in self.results]) if self.has_styles else None

    def interval_coverage(self, model: Model) -> float:
        """The share of intervals that hold the score of all that driver's drives together."""
        trips_by_driver: dict[str, list[Trip]] = {}
        for drive in self.drives:
            trips = Pipeline(model).feed_whole([drive.samples])
            trips_by_driver.setdefault(drive.driver, []).extend(trips)
        long_run = {name: summarize(own, model).aggin for name, own in trips_by_driver.items()}
        holds = [
            (result.aggin_low or 0) <= (long_run[drive.driver] or 0) <= (result.aggin_high or 0)
            for drive, result in zip(self.drives, self.results, strict=True)
        ]
        return float(np.mean(holds))

    def seed_variation(self, others: Sequence[Model]) -> float:
        """The mean coefficient of variation of a drive's score between models."""
        scores = [[score(drive.samples, model).aggin for drive in self.drives] for model in others]
        table = np.array([self.scores[GAE], *scores], float)
        return float(np.mean(table.std(axis=0, ddof=1) / table.mean(axis=0)))

    def _grouped(self, scores: Sequence[float], key: Callable[[Drive], str]) -> list[list[float]]:
        groups: dict[str, list[float]] = {}
        for drive, value in zip(self.drives, scores, strict=True):
            groups.setdefault(key(drive), []).append(value)
        return list(groups.values())

    def _share_right(self, styles: Sequence[str | None]) -> float:
        pairs = zip(self.drives, styles, strict=True)
        return float(np.mean([drive.style == style for drive, style in pairs]))
