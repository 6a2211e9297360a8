"""The streaming aggressiveness index.

AggIn is the mean energy spectral density of the normalized pedal (nTP) over the reference cycle,
divided by the deviation of the speed error. By Parseval's theorem the first is mean(nTP²), and
nTP has one level in each speed band of the cycle, so a few running sums replace the FFT.
"""

import math

import numpy as np
from numpy.typing import NDArray

from drivenorm.jit import Record, helper, kernel
from drivenorm.model.calibration import Calibration
from drivenorm.model.cycle import Cycle
from drivenorm.model.network import DOUBT, FACTOR, LOG_EFFORT, NOVELTY, SPEED_ERROR, WEIGHT
from drivenorm.pipeline.rest import above_rest_pct
from drivenorm.pipeline.signals import TICKS_PER_S
from drivenorm.pipeline.tally import (
    BAND_COUNT,
    Tally,
    add_moments,
    band_of,
    energy_above_rest,
    variance,
)
from drivenorm.pipeline.windows import (
    MOMENT_PEDAL_PCT,
    MOMENT_REST_PCT,
    MOMENT_SPEED_KMH,
    MOMENT_TICK,
)

_MIN_SPEED_ERROR_KMH = 1.0
_EPISODE_DEVIATION = 0.5  # of log AggIn from a single acceleration
_EPISODE_PAUSE_TICKS = 3 * TICKS_PER_S  # a gear change does not start a new acceleration

_STATE = np.dtype(
    [
        ("cycle_shares", "f8", BAND_COUNT),
        ("typical_levels", "f8", BAND_COUNT),
        ("prior_weight", "f8"),
        ("levels", "f8", BAND_COUNT),
        ("last_tick", "f8"),
        ("episode_weight", "f8"),
        ("episode_energy", "f8"),
    ]
)


@helper
def shrunk_level(energy: Record, weight: Record, expected: Record, prior_weight: float) -> Record:
    """A band's mean nTP², drawn toward what the other bands predict while its evidence is thin.

    Takes floats here, and tensors in training.
    """
    return (energy + prior_weight * expected) / (weight + prior_weight)


class Accumulator:
    """Adds the network's outputs to a tally, and reads the index off any tally."""

    def __init__(self, cycle: Cycle, calibration: Calibration) -> None:
        self._state = np.zeros(1, _STATE)
        self._state["cycle_shares"] = cycle.band_shares
        self._state["typical_levels"] = calibration.typical_levels
        self._state["prior_weight"] = calibration.prior_weight

    def add(
        self, tally: Tally, moments: NDArray[np.float64], outputs: NDArray[np.float32]
    ) -> float:
        """Add one window for each row of `outputs`, and return the open trip's AggIn."""
        return _add(self._state, tally, moments, outputs)

    def start_anew(self) -> None:
        self._state["last_tick"] = 0

    def read(self, tally: Tally) -> tuple[float, NDArray[np.float64]]:
        """Return AggIn and each band's mean nTP², for a tally that is zeroed at rest."""
        return _read(self._state, tally), self._state["levels"][0].copy()


def log_deviation(sums: Record, calibration: Calibration) -> float:
    """How far log AggIn strays from the driver's long-run value."""
    weight = sums["band_weight"].sum()
    strangeness = max(sums["novelty"] / weight / calibration.typical_novelty, 1.0)
    road_variance = sums["doubt"] / weight * strangeness
    return calibration.interval_scale * math.sqrt(_sampling_variance(sums) + road_variance)


def _sampling_variance(sums: Record) -> float:
    """The variance of log AggIn. Whole accelerations are the samples: their ticks are alike."""
    weight, energy = sums["band_weight"].sum(), sums["episode_energy"]
    weight_squares, products, energy_squares = sums["episode_products"]
    level = energy / weight
    spread = energy_squares - 2 * level * products + level**2 * weight_squares
    # A handful of accelerations can agree by luck, so one more of typical scatter joins them.
    mean_share = weight_squares / weight**2
    return float(max(spread, 0) / energy**2 + (_EPISODE_DEVIATION * mean_share) ** 2)


@helper
def speed_error_kmh(sums: Record) -> float:
    return math.sqrt(variance(sums["speed_error_moments"]))


@kernel
def _add(
    states: NDArray[np.void],
    tallies: Tally,
    moments: NDArray[np.float64],
    outputs: NDArray[np.float32],
) -> float:
    state: Record = states[0]
    tally: Record = tallies[0]
    for at in range(len(outputs)):
        moment, output = moments[at], outputs[at]
        band = band_of(moment[MOMENT_SPEED_KMH])
        weight = float(output[WEIGHT]) / TICKS_PER_S
        pedal_weight = weight * float(output[FACTOR]) ** 2
        tally.band_ticks[band] += 1
        tally.band_weight[band] += weight
        add_moments(tally.band_moments[band], moment[MOMENT_PEDAL_PCT], pedal_weight)
        add_moments(tally.speed_error_moments, float(output[SPEED_ERROR]), 1.0)
        tally.log_effort += weight * output[LOG_EFFORT]
        tally.doubt += weight * output[DOUBT]
        tally.novelty += weight * output[NOVELTY]

        pressed_pct = above_rest_pct(moment[MOMENT_PEDAL_PCT], moment[MOMENT_REST_PCT])
        energy = pedal_weight * pressed_pct**2 / state.typical_levels[band]
        _extend_episode(state, tally, moment[MOMENT_TICK], weight, energy)
    return _aggin(state, tally, moments[len(outputs) - 1, MOMENT_REST_PCT])


@helper
def _extend_episode(
    state: Record, tally: Record, tick: float, weight: float, energy: float
) -> None:
    if not state.last_tick or tick - state.last_tick > _EPISODE_PAUSE_TICKS:
        tally.episodes += 1
        state.episode_weight = state.episode_energy = 0.0
    state.last_tick = tick
    old_weight, old_energy = state.episode_weight, state.episode_energy
    state.episode_weight += weight
    state.episode_energy += energy
    tally.episode_energy += energy
    # The open episode's terms are replaced, so the tally is whole at every tick.
    tally.episode_products[0] += state.episode_weight**2 - old_weight**2
    tally.episode_products[1] += (
        state.episode_weight * state.episode_energy - old_weight * old_energy
    )
    tally.episode_products[2] += state.episode_energy**2 - old_energy**2


@kernel
def _read(states: NDArray[np.void], tallies: Tally) -> float:
    return _aggin(states[0], tallies[0], 0.0)


@helper
def _aggin(state: Record, tally: Record, rest_pct: float) -> float:
    pooled_energy = pooled_weight = 0.0
    for band in range(BAND_COUNT):
        energy = energy_above_rest(tally.band_moments[band], rest_pct)
        pooled_energy += energy / state.typical_levels[band]
        pooled_weight += tally.band_weight[band]
    mean_square = 0.0
    for band in range(BAND_COUNT):
        state.levels[band] = shrunk_level(
            energy_above_rest(tally.band_moments[band], rest_pct),
            tally.band_weight[band],
            state.typical_levels[band] * pooled_energy / pooled_weight,
            state.prior_weight,
        )
        mean_square += state.cycle_shares[band] * state.levels[band]
    return mean_square / max(speed_error_kmh(tally), _MIN_SPEED_ERROR_KMH)
