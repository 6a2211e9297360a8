"""What the gAE is trained on: groups of stretches, each of one driver on unlike roads."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from drivenorm.model.cycle import Cycle
from drivenorm.pipeline.grid import Grid
from drivenorm.pipeline.signals import PEDAL, SPEED, TICKS_PER_S, Rows
from drivenorm.pipeline.windows import GATE_FEATURE, SPEED_FEATURE, SPEED_SCALE_KMH
from drivenorm.sources.recording import Recording
from drivenorm_dbc.units import KMH_PER_MPS
from drivenorm_training.simulator.drive import follow_trace, simulate
from drivenorm_training.simulator.driver import Driver, random_driver
from drivenorm_training.simulator.road import ROAD_KINDS, Road, build_road, varied
from drivenorm_training.simulator.sensors import random_sensors
from drivenorm_training.simulator.vehicle import (
    Vehicle,
    random_vehicle,
    resistance_mps2,
    travel_for,
)
from drivenorm_training.stretches import (
    WINDOW_S,
    GatedSums,
    Group,
    Stretch,
    cut_drive,
    cut_trips,
    gated_sums,
)

_DRIVE_S = 900
_STYLE_RANGE_MPS2 = (0.65, 3.2)
_BRISKNESS_RANGE = (0.6, 1.8)
_REAL_STRETCH_S = 200  # of accelerating, which is about ten minutes of driving
_MIN_STRETCH_S = 20
_MAX_STRETCHES = 5
_STOPPED_KMH, _PARKED_S = 3, 60


def varied_drives(
    duration_s: float, rng: np.random.Generator
) -> tuple[Driver, Vehicle, list[Rows]]:
    """A random driver in a random vehicle, on a random road of each kind."""
    style_mps2 = np.exp(rng.uniform(*np.log(_STYLE_RANGE_MPS2)))
    driver, vehicle = random_driver(rng, style_mps2, rng.uniform(0.2, 1)), random_vehicle(rng)
    roads = [build_road(varied(kind, rng), duration_s, rng) for kind in ROAD_KINDS.values()]
    return driver, vehicle, [simulate(driver, vehicle, road, rng) for road in roads]


def simulated_group(cycle: Cycle, rng: np.random.Generator) -> Group:
    driver, vehicle, drives = varied_drives(_DRIVE_S, rng)
    # The same plain roads for everyone: a target read from the group's own roads would leak them.
    reference, yardstick = (
        _sums((simulate(driver, each, road, rng) for road in _plain_roads()), cycle)
        for each in (vehicle, Vehicle())
    )
    drives = [drives[at] for at in rng.permutation(len(drives))]
    twins = [_cut(drives[:1], cycle), _recorded(drives[:1], cycle, rng)]
    stretches = [*twins[0], *twins[1], *_recorded(drives[1:], cycle, rng)]
    return Group(stretches, reference, yardstick, has_twins=all(len(one) == 1 for one in twins))


def cycle_group(cycle: Cycle, rng: np.random.Generator) -> Group:
    """Drives of the reference cycle itself, which need no normalizing."""
    vehicle, noise = random_vehicle(rng), rng.uniform(0, 0.25)
    drives = [follow_trace(cycle.speed_kmh, vehicle, rng, foot_noise=noise) for _ in range(2)]
    own_aggin = float(np.mean([gated_mean_square(ticks, cycle) for ticks in drives]))
    sums = _sums(drives, cycle)
    return Group(_recorded(drives, cycle, rng), sums, sums, own_aggin)


def gated_mean_square(ticks: Rows, cycle: Cycle) -> float:
    """mean(TP²) of a drive along the cycle, with the seconds that do not accelerate zeroed."""
    seconds = np.round(np.arange(len(ticks)) / TICKS_PER_S).astype(int)
    return float(np.mean(ticks[:, PEDAL] ** 2 * cycle.is_accelerating[seconds]))


def recorded_trips(recording: Recording, cycle: Cycle) -> Iterator[list[Group]]:
    """Yield each trip as one group or, if long, several. It has one driver, so needs no label."""
    for trip in cut_trips(recording.samples(), cycle):
        if (accelerating_s := len(trip) * WINDOW_S) >= 3 * _MIN_STRETCH_S:
            stretches = trip.split(max(round(accelerating_s / _REAL_STRETCH_S), 2))
            group_count = math.ceil(len(stretches) / _MAX_STRETCHES)
            sums = gated_sums(stretches), _in_standard_vehicle(stretches)
            parts = (stretches[first::group_count] for first in range(group_count))
            yield [Group(part, *sums) for part in parts]


def speed_each_second_kmh(batches: Iterable[Rows]) -> NDArray[np.float64]:
    grid = Grid()
    speeds = [ticks[:, SPEED].copy() for samples in batches for ticks in grid.resample(samples)]
    return np.concatenate(speeds)[::TICKS_PER_S]


def speed_traces(recording: Recording) -> list[NDArray[np.float64]]:
    """Cut one driver's speed log into 1 Hz traces of equal length, leaving out gaps and parking."""
    speed_kmh = speed_each_second_kmh(recording.samples())
    runs = (run[1:] for run in np.split(speed_kmh, np.flatnonzero(np.isnan(speed_kmh))))
    # Joined at standstills only, so that no join is an acceleration.
    stops = ((run, np.flatnonzero(run < _STOPPED_KMH)) for run in runs)
    joined = np.concatenate([[], *(run[at[0] : at[-1]] for run, at in stops if len(at))])
    if len(joined) < _DRIVE_S:
        return []
    joined = joined[np.convolve(joined, np.ones(_PARKED_S), "same") >= 1]
    return list(joined[: len(joined) // _DRIVE_S * _DRIVE_S].reshape(-1, _DRIVE_S))


def traced_group(
    traces: list[NDArray[np.float64]], cycle: Cycle, rng: np.random.Generator
) -> Group:
    """A real driver's speeds, driven again faster or slower, in a random vehicle and on hills."""
    seconds = np.arange(_DRIVE_S)
    warped_s = np.arange(0, seconds[-1], _briskness(rng))
    order = rng.permutation(len(traces))[:_MAX_STRETCHES]
    chosen = [np.interp(warped_s, seconds, traces[at]) for at in order]
    vehicle, noise = random_vehicle(rng), rng.uniform(0, 0.2)
    grades = rng.choice([0.003, 0.01, 0.04], len(chosen))
    drives = (
        follow_trace(kmh, vehicle, rng, grade, noise)
        for kmh, grade in zip(chosen, grades, strict=True)
    )
    reference, yardstick = (
        _sums((follow_trace(kmh, each, rng) for kmh in chosen), cycle)
        for each in (vehicle, Vehicle())
    )
    return Group(_recorded(drives, cycle, rng), reference, yardstick)


def with_brisker_copies(groups: Sequence[Group], rng: np.random.Generator) -> list[Group]:
    copies = []
    for group in 2 * list(groups):
        factor = _briskness(rng)
        stretches = [stretch.brisker(factor) for stretch in group.stretches]
        copies.append(Group(stretches, group.reference, _in_standard_vehicle(stretches)))
    return [*groups, *copies]


def _in_standard_vehicle(stretches: Sequence[Stretch]) -> GatedSums:
    """The sums, had the standard vehicle made the same accelerations on a flat road."""
    vehicle, redriven = Vehicle(), []
    for stretch in stretches:
        speeds_mps = stretch.features[:, SPEED_FEATURE] * (SPEED_SCALE_KMH / KMH_PER_MPS)
        travels = [
            travel_for(vehicle, mps2 + resistance_mps2(vehicle, mps), mps)
            for mps2, mps in zip(
                stretch.features[:, GATE_FEATURE].tolist(), speeds_mps.tolist(), strict=True
            )
        ]
        redriven.append(replace(stretch, energy=(100 * np.array(travels, np.float32)) ** 2))
    return gated_sums(redriven)


def _briskness(rng: np.random.Generator) -> float:
    """Real drivers differ little. Left as they are, they teach a network to score all alike."""
    return float(np.exp(rng.uniform(*np.log(_BRISKNESS_RANGE))))


def _recorded(drives: Iterable[Rows], cycle: Cycle, rng: np.random.Generator) -> list[Stretch]:
    return _cut((random_sensors(rng).record(ticks, rng) for ticks in drives), cycle)


def _cut(drives: Iterable[Rows], cycle: Cycle) -> list[Stretch]:
    stretches = (stretch for samples in drives for stretch in cut_drive(samples, cycle))
    return [stretch for stretch in stretches if len(stretch) * WINDOW_S >= _MIN_STRETCH_S]


def _sums(drives: Iterable[Rows], cycle: Cycle) -> GatedSums:
    return gated_sums(_cut(drives, cycle))


@cache
def _plain_roads() -> list[Road]:
    rng = np.random.default_rng(1)
    return [build_road(ROAD_KINDS[name], _DRIVE_S, rng) for name in ("city", "suburb")]
