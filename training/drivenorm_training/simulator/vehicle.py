"""A vehicle's longitudinal physics. Forces are per unit of mass, so in m/s²."""

from typing import NamedTuple

import numpy as np

from drivenorm.jit import helper

GRAVITY_MPS2 = 9.81

_FULL_DRAG_FROM_MPS = 8.0  # engine braking and regeneration fade out below this
_TANK_TO_WHEEL_J_PER_L = 0.33 * 32e6


class Vehicle(NamedTuple):
    """The defaults are the standard vehicle: an automatic saloon."""

    mass_kg: float = 1500.0
    launch_mps2: float = 5.0  # at full pedal from rest
    power_w_per_kg: float = 85.0
    knee: float = 2.0  # how sharply the force turns from constant to power-limited
    map_exponent: float = 1.0  # above 1 the pedal starts softly
    dead_travel: float = 0.01
    neutral_travel: float = 0.0  # one-pedal cars brake until the pedal is this far down
    lift_off_mps2: float = 0.3
    lag_s: float = 0.3
    rolling_mps2: float = 0.12
    drag_per_m: float = 0.0003
    shift_s: float = 0.3  # how long a gear change cuts the drive
    shift_lift: float = 0.0  # 1 with a manual gearbox, whose driver lifts the pedal meanwhile
    first_shift_mps: float = 5.5
    idle_lph: float = 0.8


NAMED_VEHICLES = {
    "saloon": Vehicle(),
    "hatchback": Vehicle(1150, 4.2, 65, map_exponent=0.8, shift_s=0.7, shift_lift=1, idle_lph=0.6),
    "electric": Vehicle(
        1350, 4.5, 95, 4, 1.3, neutral_travel=0.2, lift_off_mps2=1.4, shift_s=0, idle_lph=0
    ),
    "pickup": Vehicle(2400, 6.5, 120, map_exponent=0.75, drag_per_m=0.00035, idle_lph=1.3),
    "van": Vehicle(2600, 3.8, 55, map_exponent=1.2, lag_s=0.5, drag_per_m=0.00042),
}


def random_vehicle(rng: np.random.Generator) -> Vehicle:
    is_one_pedal = rng.random() < 0.15
    gearbox = "none" if is_one_pedal else rng.choice(["none", "none", "automatic", "manual"])
    # One fixed ratio gives a steady force up to a sharp knee; gears lose force from the start.
    knee = rng.choice([4.0, 20.0, 20.0, 20.0] if gearbox == "none" else [1.0, 2.0, 2.0, 4.0])
    launch_mps2 = np.exp(rng.uniform(np.log(2.2), np.log(7.5)))
    return Vehicle(
        mass_kg=rng.uniform(1000, 2800),
        launch_mps2=launch_mps2,
        power_w_per_kg=launch_mps2 * rng.uniform(11, 32),
        knee=knee,
        map_exponent=np.exp(rng.normal(0, 0.22)) if rng.random() < 0.75 else 1.0,
        dead_travel=0.002 + rng.exponential(rng.choice([0.002, 0.01, 0.04])),
        neutral_travel=rng.uniform(0.08, 0.25) * is_one_pedal,
        lift_off_mps2=rng.uniform(0.8, 1.6) if is_one_pedal else max(rng.uniform(-0.15, 0.5), 0.01),
        lag_s=rng.uniform(0.1, 0.7),
        rolling_mps2=rng.uniform(0.08, 0.17),
        drag_per_m=rng.uniform(0.0002, 0.00045),
        shift_s={"none": 0, "automatic": 0.3, "manual": rng.uniform(0.5, 1.2)}[gearbox],
        shift_lift=gearbox == "manual",
        first_shift_mps=rng.uniform(4, 7.5),
    )


@helper
def resistance_mps2(vehicle: Vehicle, speed_mps: float) -> float:
    return vehicle.rolling_mps2 + vehicle.drag_per_m * speed_mps**2


@helper
def drive_mps2(vehicle: Vehicle, travel: float, speed_mps: float) -> float:
    """The force at a pedal travel of 0 to 1. Negative when the motor brakes."""
    neutral = _neutral_travel(vehicle, speed_mps)
    if travel < neutral:
        return _lift_off_mps2(vehicle, speed_mps) * (travel / neutral - 1)
    share = ((travel - neutral) / (1 - neutral)) ** vehicle.map_exponent
    return float(share * _full_mps2(vehicle, speed_mps))


@helper
def travel_for(vehicle: Vehicle, force_mps2: float, speed_mps: float) -> float:
    """The inverse of `drive_mps2`, within the pedal's travel."""
    neutral = _neutral_travel(vehicle, speed_mps)
    if force_mps2 < 0:
        return max(neutral * (1 + force_mps2 / _lift_off_mps2(vehicle, speed_mps)), 0.0)
    share = min(force_mps2 / _full_mps2(vehicle, speed_mps), 1.0)
    return float(neutral + (1 - neutral) * share ** (1 / vehicle.map_exponent))


@helper
def fuel_lph(vehicle: Vehicle, force_mps2: float, speed_mps: float) -> float:
    if not vehicle.idle_lph:
        return np.nan
    wheel_w = vehicle.mass_kg * max(force_mps2, 0.0) * speed_mps
    return vehicle.idle_lph + 3600 * wheel_w / _TANK_TO_WHEEL_J_PER_L


@helper
def _full_mps2(vehicle: Vehicle, speed_mps: float) -> float:
    past_knee = speed_mps * vehicle.launch_mps2 / vehicle.power_w_per_kg
    return float(vehicle.launch_mps2 / (1 + past_knee**vehicle.knee) ** (1 / vehicle.knee))


@helper
def _neutral_travel(vehicle: Vehicle, speed_mps: float) -> float:
    return vehicle.dead_travel + vehicle.neutral_travel * _drag_share(speed_mps)


@helper
def _lift_off_mps2(vehicle: Vehicle, speed_mps: float) -> float:
    return vehicle.lift_off_mps2 * _drag_share(speed_mps)


@helper
def _drag_share(speed_mps: float) -> float:
    return min(0.01 + speed_mps / _FULL_DRAG_FROM_MPS, 1.0)
