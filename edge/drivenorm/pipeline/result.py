"""What a trip, or any number of trips together, comes to."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import msgspec

from drivenorm.jit import Record
from drivenorm.model.bundle import Model
from drivenorm.pipeline.aggin import Accumulator, log_deviation, speed_error_kmh
from drivenorm.pipeline.fuel import Fuel
from drivenorm.pipeline.habits import Event, Habits
from drivenorm.pipeline.plausibility import find_fault
from drivenorm.pipeline.signals import TICKS_PER_S
from drivenorm.pipeline.tally import merged
from drivenorm.pipeline.trips import Trip
from drivenorm.pipeline.windows import AFTER_S, BEFORE_S

Style: TypeAlias = Literal["mild", "moderate", "aggressive"]

MIN_EVIDENCE_S = 15
MODERATE_FROM, AGGRESSIVE_FROM = 1.4, 2.8  # relative AggIn
Z_90 = 1.645  # deviations to either end of a 90% interval

_COVERED_BAND_S = 5
_MISSING_SHARE_TO_WARN = 0.05
_MIN_HISTORY_TRIPS = 5
_UNUSUAL_DEVIATIONS = 3


@dataclass(frozen=True, kw_only=True)
class Result:
    """The figures of one trip or of a whole input. docs/results.md explains each."""

    path: str | None = None
    aggin: float | None = None
    aggin_low: float | None = None
    aggin_high: float | None = None
    reason: str | None = None
    raw_aggin: float | None = None
    relative_aggin: float | None = None
    style: Style | None = None
    unusual: Literal["higher", "lower"] | None = None
    evidence_s: float
    coverage: float
    speed_error_kmh: float | None = None
    band_ntp_pct: tuple[float, ...] | None = None
    frames: int | None = None
    start_s: float | None
    end_s: float | None
    duration_s: float
    distance_km: float
    habits: Habits | None = None
    fuel: Fuel | None = None
    events: tuple[Event, ...] = ()
    model: str
    warnings: tuple[str, ...] = ()
    trips: tuple["Result", ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The result as `--json` prints it."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


def summarize(trips: Sequence[Trip], model: Model) -> Result:
    """Score trips as one drive. All must have gone through this model."""
    tally = merged(trip.tally for trip in trips)
    sums = tally[0]
    is_covered = sums["band_ticks"] >= _COVERED_BAND_S * TICKS_PER_S
    shares = model.cycle.band_shares
    result = Result(
        evidence_s=float(sums["band_ticks"].sum()) / TICKS_PER_S,
        coverage=float(shares[is_covered].sum() / shares.sum()),
        start_s=trips[0].start_s if trips else None,
        end_s=trips[-1].end_s if trips else None,
        duration_s=float(sums["ticks"]) / TICKS_PER_S,
        distance_km=float(sums["distance_m"]) / 1000,
        model=model.identity,
    )
    if fault := find_fault(sums):
        return replace(result, reason=fault)

    pedal_ticks, _, pedal_energy = sums["pedal_moments"].sum(axis=0).tolist()
    result = replace(
        result,
        raw_aggin=pedal_energy / pedal_ticks if pedal_ticks else None,
        habits=Habits.from_sums(sums),
        fuel=Fuel.from_sums(sums, model.cycle, relative_aggin=None),
        events=tuple(event for trip in trips for event in trip.events),
        warnings=_warnings(trips, sums),
    )
    if result.evidence_s < MIN_EVIDENCE_S or not sums["episode_energy"]:
        return replace(result, reason=_explain_thin_evidence(sums, result.evidence_s))

    aggin, levels = Accumulator(model.cycle, model.calibration).read(tally)
    deviation = log_deviation(sums, model.calibration)
    log_effort = sums["log_effort"] / sums["band_weight"].sum()
    relative = math.exp(log_effort) * model.calibration.effort_scale
    return replace(
        result,
        aggin=aggin,
        aggin_low=aggin * math.exp(-Z_90 * deviation),
        aggin_high=aggin * math.exp(Z_90 * deviation),
        relative_aggin=relative,
        style=style_of(relative),
        speed_error_kmh=speed_error_kmh(sums),
        band_ntp_pct=tuple((levels**0.5).tolist()),
        fuel=Fuel.from_sums(sums, model.cycle, relative),
    )


def style_of(relative_aggin: float) -> Style:
    if relative_aggin < MODERATE_FROM:
        return "mild"
    return "moderate" if relative_aggin < AGGRESSIVE_FROM else "aggressive"


def mark_unusual(results: Sequence[Result]) -> tuple[Result, ...]:
    """Flag each trip whose whole interval lies outside the range of one driver's usual scores."""
    logs = [math.log(result.aggin) for result in results if result.aggin]
    if len(logs) < _MIN_HISTORY_TRIPS:
        return tuple(results)
    # Medians, so that the odd trips do not widen the range that they are held against.
    usual = statistics.median(logs)
    scatter = 1.4826 * statistics.median(abs(log - usual) for log in logs)
    # A few trips can agree by luck more closely than their intervals allow.
    widths = [math.log(r.aggin_high / r.aggin) for r in results if r.aggin and r.aggin_high]
    deviation = max(scatter, statistics.median(widths) / Z_90)
    low, high = (math.exp(usual + sign * _UNUSUAL_DEVIATIONS * deviation) for sign in (-1, 1))

    def marked(result: Result) -> Result:
        if result.aggin_low and result.aggin_low > high:
            return replace(result, unusual="higher")
        if result.aggin_high and result.aggin_high < low:
            return replace(result, unusual="lower")
        return result

    return tuple(map(marked, results))


def _explain_thin_evidence(sums: Record, evidence_s: float) -> str:
    if not sums["distance_m"]:
        return "The vehicle was never seen to move."
    if not (sums["pedal_moments"].any() or sums["cruise_ticks"]):
        return "There are no pedal values while the speed is known."
    reason = (
        f"Too little driving: {evidence_s:.1f} s of accelerating with the pedal down, "
        f"and a score needs {MIN_EVIDENCE_S} s."
    )
    if cruise_share := sums["cruise_ticks"] / sums["speed_ticks"]:
        reason += f" Cruise control drove {cruise_share:.0%} of the time."
    if _missing_share(sums) > _MISSING_SHARE_TO_WARN:
        reason += (
            f" Only stretches of {BEFORE_S + AFTER_S} s without a gap count, and speed and "
            "pedal must each come at least every 2 s."
        )
    return reason


def _missing_share(sums: Record) -> float:
    with_pedal = sums["pedal_moments"][:, 0].sum() + sums["cruise_ticks"]
    return float(1 - with_pedal / sums["ticks"]) if sums["ticks"] else 0.0


def _warnings(trips: Sequence[Trip], sums: Record) -> tuple[str, ...]:
    found = []
    if (missing_share := _missing_share(sums)) > _MISSING_SHARE_TO_WARN:
        found.append(f"Speed or pedal is missing {missing_share:.0%} of the time.")
    if glitches := sums["overspeed_ticks"]:
        found.append(f"{glitches / TICKS_PER_S:g} s of impossible speeds were left out.")
    if leaps := sums["glitches"]:
        found.append(f"The speed leapt away and back {leaps:.0f} time(s), which was bridged.")
    if any(trip.rest_pct is None and trip.tally["episodes"].item() for trip in trips):
        found.append("The pedal was never seen released in a trip; it is taken to rest at 0%.")
    return tuple(found)
