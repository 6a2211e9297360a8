"""Drives that several test modules use."""

from functools import cache

import numpy as np

from drivenorm import score_arrays
from drivenorm.pipeline.grid import Grid
from drivenorm.pipeline.signals import BREAK
from drivenorm.sources.recording import Recording
from drivenorm_training.simulator.drive import simulate_named


@cache
def _simulated(*choices):
    return simulate_named(*choices)


def simulated(style="moderate", road="city", minutes=10, seed=0, vehicle="saloon"):
    return _simulated(style, road, vehicle, 60 * minutes, seed).copy()


def scripted(times_s, speeds_kmh, rate_hz=10):
    """Rows that follow straight lines between the given speeds, with a pedal to match."""
    time_s = np.arange(times_s[0] * rate_hz, times_s[-1] * rate_hz + 1) / rate_hz
    rows = np.full((len(time_s), 6), np.nan)
    rows[:, 0], rows[:, 1] = time_s, np.interp(time_s, times_s, speeds_kmh)
    mps2 = np.gradient(rows[:, 1] / 3.6, time_s)
    rows[:, 2] = np.clip(20 * mps2 + 5, 0, 100) * (rows[:, 1] > 0)
    return rows


def scored(rows, **options):
    time_s, speed, pedal, brake, cruise, fuel = rows.T
    return score_arrays(time_s, speed, pedal, brake=brake, cruise=cruise, fuel_lph=fuel, **options)


def later(rows, by_s):
    return rows + np.array([by_s, 0, 0, 0, 0, 0])


def standing(from_s, duration_s):
    return scripted([from_s, from_s + duration_s], [0, 0])


def forward_filled(samples):
    """On 10 Hz rows that repeat each signal's last value."""
    return np.vstack([ticks.copy() for ticks in Grid().resample(np.vstack([samples, BREAK]))])[:-2]


@cache
def real_drives(shared, name):
    """Not to be changed."""
    paths = sorted((shared / "data/drives" / name).rglob("*.csv.gz"))
    return [np.vstack(list(Recording(path, None).samples()))[:-1] for path in paths]
