"""Model-based normalization: a network that imitates one driver drives the cycle.

The network is an inverse model, from the present and the desired speed to throttle and brake. A PD
controller adds to it, and the sum drives the simulator's standard vehicle.

A log does not say what speed its driver desired, so the speed at the end of each manoeuvre stands
in. The next second's speed would not do: that gives away the acceleration, and the pedal for a
given acceleration is the vehicle's physics, the same for every driver. The cycle's manoeuvres are
read in the same way, so the network presses as its driver would to reach the next top speed.
"""

from typing import TypeVar

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn

from drivenorm.model.cycle import Cycle
from drivenorm.pipeline.signals import BRAKE, PEDAL, SPEED, TICKS_PER_S, Rows
from drivenorm_dbc.units import KMH_PER_MPH, KMH_PER_MPS
from drivenorm_training.paper.normalizer import Fit, Normalized, Series, Task, by_second
from drivenorm_training.simulator.vehicle import Vehicle, drive_mps2, resistance_mps2

_Speed = TypeVar("_Speed", float, Series)

_VEHICLE = Vehicle()
_BAND_KMH = 2 * KMH_PER_MPH
_STEADY_MPS2 = 0.1
_SPEED_SCALE_MPS, _GAP_SCALE_MPS = 15.0, 3.0
_WIDTH, _LEARNING_RATE, _BATCH_SIZE = 24, 0.04, 1024
# Stiff enough to hold every driver in the legal band. If bold drivers get ahead of the cycle,
# AggIn divides by their speed error and ranks them as the mildest.
_PROPORTIONAL_PER_S, _DERIVATIVE = 2.0, 1.0


def fit_driver(task: Task) -> Fit:
    examples = torch.tensor(np.vstack([_examples(t) for t in task.drives]), dtype=torch.float32)
    network = nn.Sequential(nn.Linear(2, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, 2))
    optimizer = torch.optim.Adam(network.parameters(), _LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, task.max_iterations)
    losses = []
    for _ in range(task.max_iterations):
        inputs, controls = examples[torch.randint(len(examples), (_BATCH_SIZE,))].chunk(2, 1)
        loss = (network(inputs) - controls).square().mean()
        losses.append(loss.item())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return Fit(lambda: _drive_cycle(network, task.cycle), losses)


def share_within_band(speed_kmh: Series, cycle: Cycle) -> float:
    """The legal band is 2 mph around the lowest and the highest target within a second."""
    nearby_kmh = sliding_window_view(np.pad(cycle.speed_kmh, 1, "edge"), 3)
    low_kmh, high_kmh = nearby_kmh.min(axis=1) - _BAND_KMH, nearby_kmh.max(axis=1) + _BAND_KMH
    return float(np.mean((low_kmh <= speed_kmh) & (speed_kmh <= high_kmh)))


def desired_speeds_mps(speed_mps: Series) -> Series:
    """For each second but the last, the speed at which its rise, fall or steady spell ends."""
    change_mps = np.diff(speed_mps)
    trend = np.sign(change_mps) * (np.abs(change_mps) > _STEADY_MPS2)
    ends = np.append(np.flatnonzero(np.diff(trend)) + 1, len(trend))
    return np.repeat(speed_mps[ends], np.diff(ends, prepend=0))


def _examples(ticks: Rows) -> Rows:
    """For each second the two inputs, then the throttle and the brake held over it, in m/s²."""
    speed_mps = ticks[::TICKS_PER_S, SPEED] / KMH_PER_MPS
    now_mps = speed_mps[:-1]
    pedal_pct, is_braking = (by_second(ticks, at)[: len(now_mps)] for at in (PEDAL, BRAKE))
    # The brake is logged as a switch, so its force is read from the loss of speed.
    slowing_mps2 = -np.diff(speed_mps) - [resistance_mps2(_VEHICLE, v) for v in now_mps]
    controls = pedal_pct / 100 * _VEHICLE.launch_mps2, is_braking * slowing_mps2.clip(0)
    return np.column_stack([*_inputs(now_mps, desired_speeds_mps(speed_mps)), *controls])


def _inputs(speed_mps: _Speed, desired_mps: _Speed) -> tuple[_Speed, _Speed]:
    return speed_mps / _SPEED_SCALE_MPS, (desired_mps - speed_mps) / _GAP_SCALE_MPS


@torch.no_grad()
def _drive_cycle(network: nn.Module, cycle: Cycle) -> Normalized:
    """The network decides once a second, and the controller corrects at every tick."""
    cycle_mps = np.pad(cycle.speed_kmh / KMH_PER_MPS, (0, 1), "edge")
    targets_mps = np.linspace(cycle_mps[:-1], cycle_mps[1:], TICKS_PER_S, endpoint=False, axis=1)
    seconds = zip(desired_speeds_mps(cycle_mps).tolist(), targets_mps.tolist(), strict=True)
    speed_mps, force_mps2, last_error_mps, driven = float(cycle_mps[0]), 0.0, 0.0, []
    for desired_mps, ticks_mps in seconds:
        throttle, brake = network(torch.tensor(_inputs(speed_mps, desired_mps))).tolist()
        for target_mps in ticks_mps:
            error_mps = target_mps - speed_mps
            control_mps2 = throttle - brake + _correction_mps2(error_mps, last_error_mps)
            travel = min(max(control_mps2 / _VEHICLE.launch_mps2, 0.0), 1.0)
            driven.append((100 * travel, KMH_PER_MPS * speed_mps))
            speed_mps, force_mps2 = _move(travel, max(-control_mps2, 0.0), speed_mps, force_mps2)
            last_error_mps = error_mps
    pedal_pct, speed_kmh = np.transpose(driven).reshape(2, 1, -1, TICKS_PER_S)
    return Normalized.of(np.sqrt(np.mean(pedal_pct**2, axis=-1)), speed_kmh[..., 0], cycle)


def _correction_mps2(error_mps: float, last_error_mps: float) -> float:
    error_mps2 = (error_mps - last_error_mps) * TICKS_PER_S
    return _PROPORTIONAL_PER_S * error_mps + _DERIVATIVE * error_mps2


def _move(
    travel: float, brake_mps2: float, speed_mps: float, force_mps2: float
) -> tuple[float, float]:
    """Return the speed and the driving force one tick later."""
    shortfall_mps2 = drive_mps2(_VEHICLE, travel, speed_mps) - force_mps2
    force_mps2 += shortfall_mps2 / (_VEHICLE.lag_s * TICKS_PER_S)
    net_mps2 = force_mps2 - brake_mps2 - resistance_mps2(_VEHICLE, speed_mps)
    return max(speed_mps + net_mps2 / TICKS_PER_S, 0.0), force_mps2
