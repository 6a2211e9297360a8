"""Where each driver stands, and how sure that is.

Drivers are ranked only against others of their vehicle model, and two drivers differ only if
their intervals do not overlap. So a place, a grade and a style are each a range.
"""

import statistics
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, cast, get_args

from drivenorm.pipeline.result import AGGRESSIVE_FROM, MODERATE_FROM, Result, Style
from drivenorm_fleet.scoring.driver import Driver
from drivenorm_fleet.styles import style_limits

Trend: TypeAlias = Literal["calmer", "harsher", "no clear change"]

GRADES = "ABCDE"
STYLES: tuple[Style, ...] = get_args(Style)
MIN_SOLID_EVIDENCE_S, MIN_SOLID_COVERAGE = 120, 0.5

# Even steps of relative AggIn, in which B and D straddle the limits between the styles.
_HALF_STEP = (AGGRESSIVE_FROM / MODERATE_FROM) ** 0.25
GRADE_LIMITS = [
    limit * _HALF_STEP**side for limit in (MODERATE_FROM, AGGRESSIVE_FROM) for side in (-1, 1)
]


@dataclass(frozen=True)
class Range:
    """A position on some scale: at the score, and at both ends of its interval."""

    likely: int
    best: int
    worst: int


@dataclass(frozen=True)
class Standing:
    driver: Driver
    style: Range | None = None  # into STYLES
    is_clustered: bool = False  # or else the style comes from fixed limits
    # Thin data gets none of the following.
    grade: Range | None = None  # into GRADES
    rank: Range | None = None  # 1 is the calmest
    raw_rank: int | None = None
    peer_count: int = 0
    trend: Trend | None = None

    @property
    def needs_coaching(self) -> bool:
        """Even a calm fleet has a top cluster, so the style alone is not enough."""
        if not (self.grade and self.style):
            return False
        is_aggressive = STYLES[self.style.best] == "aggressive"
        return GRADES[self.grade.best] in ("CDE" if is_aggressive else "DE")

    @property
    def is_misplaced_raw(self) -> bool:
        """Whether the raw pedal gives a place that the score rules out."""
        rank = self.rank
        return bool(rank and self.raw_rank not in range(rank.best, rank.worst + 1))


def is_solid(result: Result) -> bool:
    is_enough = result.evidence_s >= MIN_SOLID_EVIDENCE_S and result.coverage >= MIN_SOLID_COVERAGE
    return is_enough and result.aggin is not None


def find_standings(drivers: Sequence[Driver]) -> list[Standing]:
    """By vehicle model, and calmest first; then thin data, then drivers without a score."""
    by_vehicle = defaultdict(list)
    for driver in drivers:
        by_vehicle[driver.seat.vehicle].append(driver)
    return [standing for _, own in sorted(by_vehicle.items()) for standing in _among_peers(own)]


def _among_peers(drivers: list[Driver]) -> list[Standing]:
    scored = [driver for driver in drivers if driver.result.aggin]
    unscored = [Standing(driver) for driver in drivers if not driver.result.aggin]
    if not scored:
        return unscored
    scored.sort(key=lambda driver: (not is_solid(driver.result), driver.result.aggin))
    solid = [driver.result for driver in scored if is_solid(driver.result)]
    scores, lows, highs = (sorted(_interval(result)[at] for result in solid) for at in range(3))
    raws = sorted(result.raw_aggin or 0 for result in solid)
    # What the cycle takes in this model. One figure for all keeps grades in the order of scores.
    cycle_aggin = statistics.median(
        _interval(result)[0] / (result.relative_aggin or 1)
        for result in solid or [driver.result for driver in scored]
    )
    clustered = style_limits(scores)
    styles = clustered or [limit * cycle_aggin for limit in (MODERATE_FROM, AGGRESSIVE_FROM)]
    grades = [limit * cycle_aggin for limit in GRADE_LIMITS]

    def standing(driver: Driver) -> Standing:
        score, low, high = interval = _interval(driver.result)
        style = Range(*(bisect_right(styles, each) for each in interval))
        if not is_solid(driver.result):
            return Standing(driver, style, bool(clustered))
        return Standing(
            driver,
            style,
            bool(clustered),
            grade=Range(*(bisect_right(grades, each) for each in interval)),
            rank=Range(
                likely=1 + bisect_left(scores, score),
                best=1 + bisect_left(highs, low),
                worst=bisect_right(lows, high),
            ),
            raw_rank=1 + bisect_left(raws, driver.result.raw_aggin or 0),
            peer_count=len(solid),
            trend=_trend(driver),
        )

    return [*map(standing, scored), *unscored]


def _interval(result: Result) -> tuple[float, float, float]:
    return cast(tuple[float, float, float], (result.aggin, result.aggin_low, result.aggin_high))


def _trend(driver: Driver) -> Trend | None:
    if not (driver.halves and all(map(is_solid, driver.halves))):
        return None
    (_, earlier_low, earlier_high), (_, later_low, later_high) = map(_interval, driver.halves)
    if later_high < earlier_low:
        return "calmer"
    return "harsher" if later_low > earlier_high else "no clear change"
