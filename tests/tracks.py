"""GPX tracks that several test modules use."""

import numpy as np

HILL_KMH = np.concatenate([np.arange(0, 60, 2), np.arange(60, -1, -2)]).astype(float)
HILL_KM = HILL_KMH.sum() / 3600
START_S = 1_714_550_400
METRES_PER_DEGREE = 60 * 1853.25  # of latitude, on a sphere


def segment(speeds_kmh, recorded=None, wander_m=0.0, from_s=0):
    """A drive due north at 1 Hz, with `recorded` in each point's <speed>."""
    north_m = (np.cumsum(speeds_kmh) - speeds_kmh / 2) / 3.6 + wander_m
    points = []
    for second, metres in enumerate(north_m):
        time = np.datetime64(START_S + from_s + second, "s")
        speed = "" if recorded is None else f"<x:speed>{recorded[second]}</x:speed>"
        points.append(
            f'<trkpt lat="{48 + metres / METRES_PER_DEGREE}" lon="8"><time>{time}Z</time>'
            f"<extensions>{speed}</extensions></trkpt>\n"
        )
    return f"<trkseg>{''.join(points)}</trkseg>"


def gpx(*segments):
    return (
        '<?xml version="1.0"?>\n<gpx xmlns="http://www.topografix.com/GPX/1/1" xmlns:x="urn:maker">'
        f"<trk>{''.join(segments)}</trk></gpx>"
    )


HILL_GPX = gpx(segment(HILL_KMH, HILL_KMH / 3.6))
