"""GPX tracks as speed samples."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from drivenorm_dbc.errors import InputError
from drivenorm_dbc.units import KMH_PER_MPS
from drivenorm_fleet.cycles.trace import Floats

_EARTH_RADIUS_M = 6_371_008.8


def read_gpx(path: Path, warnings: list[str]) -> Iterator[Floats]:
    """Yield rows of time and km/h for each track segment, with a break after each."""
    has_points = False
    for points in _segments(path):
        has_points = True
        time_s, latitude, longitude, speed_mps = points.T
        if np.isnan(speed_mps).mean() > 0.5:
            speed_mps = np.append(np.nan, _distances_m(latitude, longitude) / np.diff(time_s))
            warnings.append("No speeds are recorded; they come from positions, which is noisier.")
        yield np.column_stack([time_s, speed_mps * KMH_PER_MPS])
        yield np.full((1, 2), np.nan)
    if not has_points:
        raise InputError(
            f"{path}: no track point has a time. Export a recorded track, not a route."
        )


def _segments(path: Path) -> Iterator[Floats]:
    points: list[tuple[float, float, float, float]] = []
    try:
        with path.open("rb") as file:
            for _, element in ElementTree.iterparse(file):
                if _name(element) == "trkpt":
                    point = _read_point(element)
                    if point and not (points and point[0] == points[-1][0]):
                        points.append(point)
                    element.clear()
                elif _name(element) == "trkseg" and points:
                    yield np.array(points)
                    points = []
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not valid GPX ({error}). Export the track again.") from None


def _read_point(element: ElementTree.Element) -> tuple[float, float, float, float] | None:
    # GPX 1.0 has <speed> in the point; 1.1 leaves it to each maker's extension. All use m/s.
    texts = {_name(child): (child.text or "").strip() for child in element.iter()}
    if not texts.get("time"):
        return None
    time = datetime.fromisoformat(texts["time"])
    return (
        time.replace(tzinfo=time.tzinfo or UTC).timestamp(),
        float(element.attrib["lat"]),
        float(element.attrib["lon"]),
        float(texts.get("speed") or "nan"),
    )


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _distances_m(latitude: Floats, longitude: Floats) -> Floats:
    north, east = np.radians(latitude), np.radians(longitude)
    haversine = (
        np.sin(np.diff(north) / 2) ** 2
        + np.cos(north[:-1]) * np.cos(north[1:]) * np.sin(np.diff(east) / 2) ** 2
    )
    return np.asarray(2 * _EARTH_RADIUS_M * np.arcsin(np.sqrt(haversine)))
