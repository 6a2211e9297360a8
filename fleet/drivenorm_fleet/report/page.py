"""Filling the report's templates."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib import resources
from operator import attrgetter
from pathlib import Path

import jinja2
import numpy as np

from drivenorm.cli.console import printable
from drivenorm.files import replacing
from drivenorm.model.parts import Model
from drivenorm.pipeline.tally import BAND_COUNT
from drivenorm_fleet import standings as scales
from drivenorm_fleet.groups import MIN_DRIVERS, Group
from drivenorm_fleet.report.trips import packed
from drivenorm_fleet.scoring.batch import Fleet
from drivenorm_fleet.standings import Standing

_TEMPLATES = Path(__file__).with_name("templates")
_PLOTLY = resources.files("plotly") / "package_data" / "plotly.min.js"
_MAX_PROBLEMS = 2000
_COMPARED = (
    *("aggin", "band_ntp_pct", "fuel.modelled_index", "habits.idle_share", "habits.coast_share"),
    *("habits.harsh_accelerations_per_100km", "habits.harsh_brakings_per_100km"),
)


def write_report(
    path: Path, fleet: Fleet, standings: Sequence[Standing], groups: Sequence[Group], model: Model
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    environment.globals |= {"scales": scales, "log": np.log, "interp": np.interp}
    environment.globals |= {"min_group_drivers": MIN_DRIVERS, "max_problems": _MAX_PROBLEMS}
    script, plotly = (_TEMPLATES / "report.js").read_text("utf-8"), _PLOTLY.read_bytes()
    typical = _typical_drivers(standings)
    parts = environment.get_template("report.html").generate(
        fleet=fleet,
        standings=standings,
        page_numbers={each.driver.seat: number for number, each in enumerate(standings, 1)},
        groups=groups,
        model=model,
        typical=typical,
        bar_ends=_bar_ends(standings),
        chart_data=_chart_data(standings, typical, model),
        style=(_TEMPLATES / "report.css").read_text("utf-8"),
        script=script,
        plotly=packed(plotly),
        # The browser runs these two scripts and nothing else, whatever a name may hold.
        script_hashes=[_sha256(script.encode()), _sha256(plotly)],
    )
    with replacing(path) as file:
        file.writelines(part.encode() for part in parts)


def _bar_ends(standings: Sequence[Standing]) -> dict[str, tuple[float, float]]:
    """Each vehicle model has its own scale, which thin data sets only if there is no other."""
    ends: dict[str, tuple[float, float]] = {}
    for standing in standings:  # thin data comes last
        vehicle, result = standing.driver.seat.vehicle, standing.driver.result
        if result.aggin_low and result.aggin_high and (standing.rank or vehicle not in ends):
            low, high = ends.get(vehicle, (np.inf, 0))
            ends[vehicle] = min(low, result.aggin_low), max(high, result.aggin_high)
    return ends


def _typical_drivers(standings: Sequence[Standing]) -> dict[str, dict[str, object]]:
    """The medians of each vehicle model that has drivers to compare."""
    peers = defaultdict(list)
    for standing in standings:
        if standing.peer_count > 1 and standing.driver.result.habits:
            peers[standing.driver.seat.vehicle].append(standing.driver.result)
    return {
        vehicle: {
            name.rpartition(".")[2]: np.median(list(map(attrgetter(name), own)), axis=0).tolist()
            for name in _COMPARED
        }
        for vehicle, own in peers.items()
    }


def _chart_data(
    standings: Sequence[Standing], typical: Mapping[str, object], model: Model
) -> dict[str, object]:
    # The normalized pedal is linear in a driver's five levels, so the browser can add it up.
    shapes = [model.cycle.normalized_pedal_pct(unit) for unit in np.eye(BAND_COUNT).tolist()]
    return {
        "cycleKmh": model.cycle.speed_kmh.round(1).tolist(),
        "bandShapes": np.round(shapes, 3).tolist(),
        "styles": scales.STYLES,
        "typical": typical,
        "drivers": [
            {
                "link": f"#driver-{number}",
                "name": each.driver.seat.driver,
                "vehicle": each.driver.seat.vehicle,
                "bands": np.round(each.driver.result.band_ntp_pct or (), 2).tolist(),
                "rank": each.rank and (each.rank.likely, each.rank.best, each.rank.worst),
                "rawRank": each.raw_rank if each.peer_count > 1 else None,
                "isMisplacedRaw": each.is_misplaced_raw,
                "score": round(each.driver.result.aggin or 0, 1),
                "style": each.style and each.style.likely,
            }
            for number, each in enumerate(standings, 1)
        ],
    }


def _sha256(content: bytes) -> str:
    return base64.b64encode(hashlib.sha256(content).digest()).decode()
