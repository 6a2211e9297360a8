"""GPX tracks as speed samples."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from drivenorm.pipeline.signals import STANDSTILL_KMH
from drivenorm.sources.chunks import LogFile
from drivenorm_dbc.errors import InputError
from drivenorm_dbc.units import KMH_PER_MPS
from drivenorm_fleet.cycles.trace import Floats

_EARTH_RADIUS_M = 6_371_008.8
_REST_WINDOW_S, _REST_EDGE_S = 10.0, 2.0
# Positions can vouch for recorded speeds when enough of them are far enough apart.
_CHECKED_POINTS, _CHECKED_FROM_KMH, _AGREEING_RATIOS = 30, 10.0, (0.7, 1.4)


def is_gpx(path: Path) -> bool:
    return path.name.lower().endswith((".gpx", ".gpx.gz"))


def read_gpx(log: LogFile) -> Iterator[Floats]:
    """Yield rows of time and km/h for each track segment, with a break after each."""
    for points in _segments(log):
        time_s, latitude, longitude, speed_mps = points.T
        moved_kmh = _speeds_from_positions(time_s, _positions_m(latitude, longitude))
        speed_kmh = _choose_speeds(speed_mps * KMH_PER_MPS, moved_kmh, log)
        yield np.vstack([np.column_stack([time_s, speed_kmh]), [np.nan, np.nan]])


def _choose_speeds(recorded_kmh: Floats, moved_kmh: Floats, log: LogFile) -> Floats:
    is_recorded = recorded_kmh >= 0  # phones write -1 for unknown
    is_checked = is_recorded & (moved_kmh > _CHECKED_FROM_KMH)
    if is_checked.sum() >= _CHECKED_POINTS:
        ratio = np.median(recorded_kmh[is_checked] / moved_kmh[is_checked])
        if not _AGREEING_RATIOS[0] < ratio < _AGREEING_RATIOS[1]:
            log.warn("its speeds, read as m/s, do not fit its positions; the positions were used.")
            return moved_kmh
    if not is_recorded[1:].all():
        log.warn("speeds that are not recorded come from positions, which is noisier.")
    return np.where(is_recorded, recorded_kmh, moved_kmh)


def _positions_m(latitude: Floats, longitude: Floats) -> Floats:
    """From the Earth's centre. Between two fixes the chord is as long as the arc."""
    north, east = np.radians(latitude), np.radians(longitude)
    unit = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return np.asarray(_EARTH_RADIUS_M * np.array(unit))


def _speeds_from_positions(time_s: Floats, positions_m: Floats) -> Floats:
    steps_m = np.linalg.norm(np.diff(positions_m, prepend=np.nan), axis=0)
    speed_kmh = KMH_PER_MPS * steps_m / np.diff(time_s, prepend=np.nan)
    # A standing receiver wanders. Left in, that would turn every stop and all parking to creeping.
    clock_s = np.maximum.accumulate(time_s)
    later_m = [np.interp(clock_s + _REST_WINDOW_S, clock_s, axis) for axis in positions_m]
    net_kmh = KMH_PER_MPS * np.linalg.norm(later_m - positions_m, axis=0) / _REST_WINDOW_S
    rests_s = clock_s[(net_kmh < STANDSTILL_KMH) & (clock_s + _REST_WINDOW_S <= clock_s[-1])]
    begun = np.searchsorted(rests_s + _REST_EDGE_S, clock_s)
    ended = np.searchsorted(rests_s + _REST_WINDOW_S - _REST_EDGE_S, clock_s)
    return np.where(begun > ended, 0.0, speed_kmh)


def _segments(log: LogFile) -> Iterator[Floats]:
    """Rows of time, latitude, longitude and m/s."""
    points: list[tuple[float, float, float, float]] = []
    point_count = timed_count = 0
    try:
        for element in _elements(log):
            if _name(element) == "trkpt":
                point_count += 1
                point = _read_point(element, point_count)
                if point and not (points and point[0] == points[-1][0]):
                    points.append(point)
                    timed_count += 1
                element.clear()
            elif _name(element) == "trkseg" and points:
                yield np.array(points)
                points = []
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        if not timed_count:
            raise InputError(f"not valid GPX ({error}). Export the track again.") from None
        log.warn(f"the XML breaks off ({error}); the {point_count} points before that were read.")
    if points:
        yield np.array(points)
    if not timed_count:
        log.warn("no track point has a time. Export a recorded track, not a route.")


def _elements(log: LogFile) -> Iterator[ElementTree.Element]:
    """Each element as it ends."""
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser()
    for block in log.blocks():
        parser.feed(block)
        yield from (event[-1] for event in parser.read_events())  # type: ignore[misc]
    parser.close()


def _read_point(
    element: ElementTree.Element, number: int
) -> tuple[float, float, float, float] | None:
    # GPX 1.0 has <speed> in the point; 1.1 leaves it to each maker's extension.
    texts = {_name(child): (child.text or "").strip() for child in element.iter()}
    if not texts.get("time"):
        return None
    try:
        time = datetime.fromisoformat(texts["time"])
        return (
            time.replace(tzinfo=time.tzinfo or UTC).timestamp(),
            float(element.get("lat", "nan")),
            float(element.get("lon", "nan")),
            float(texts.get("speed") or "nan"),
        )
    except ValueError as error:
        raise InputError(f"track point {number}: {error}. Correct or remove it.") from None


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2].lower()
