"""Simulate drives with Eclipse SUMO, as a hold-out set that shares no code with our simulator.

Eighteen drivers of one car each drive five ring roads among background traffic. SUMO decides the
speeds; the pedal is what a small model of the car needs to follow them. Never train on these.

    pip install -e ".[sumo]"
    python benchmarks/sumo_drives.py -o DIR
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import sumo

DRIVERS_PER_STYLE = 6
SETTLING_S = 120  # everyone starts from rest, so the first minutes are not yet traffic
STEP_S = 0.5
SAMPLE_S = 0.1
SEGMENTS = 40
CORNER_M = 40

# SUMO's vType attributes. Each driver's own values lie within SPREAD of the style's.
STYLES = {
    "mild": {"accel": 1.0, "decel": 2.0, "tau": 1.8, "speedFactor": 0.93, "sigma": 0.2},
    "moderate": {"accel": 1.6, "decel": 3.0, "tau": 1.4, "speedFactor": 1.02, "sigma": 0.25},
    "aggressive": {"accel": 2.4, "decel": 4.2, "tau": 1.0, "speedFactor": 1.14, "sigma": 0.3},
}
SPREAD = {"accel": 0.08, "decel": 0.08, "tau": 0.08, "speedFactor": 0.03, "sigma": 0.2}
BACKGROUND = {"accel": 1.5, "decel": 3.5, "tau": 1.3, "speedDev": 0.1, "sigma": 0.5}

# A petrol hatchback with a six-speed automatic.
MASS_KG = 1420
ROLLING_N, DRAG_N_PER_MPS2 = 150, 0.42
WHEEL_M, DRIVELINE_EFFICIENCY = 0.315, 0.9
GEAR_RATIOS = np.array([14.2, 8.3, 5.6, 4.1, 3.2, 2.6])
FULL_LOAD_RPM, FULL_LOAD_NM = [800, 1500, 2200, 4500, 6000, 6500], [120, 195, 240, 240, 195, 0]
ENGINE_DRAG_NM = 18
LAUNCH_RPM = 1500
SHIFT_PEDAL_PCT, DOWNSHIFT_RPM = [15, 100], [1300, 3500]
PEDAL_PCT, PEDAL_LOAD = [0, 10, 25, 45, 70, 100], [0, 0.08, 0.3, 0.6, 0.86, 1]
PEDAL_NOISE_PCT = 0.4


@dataclass(frozen=True)
class Road:
    length_m: float
    background_cars: int
    limits_kmh: tuple[int, ...]
    lanes: tuple[int, ...] = (2,)
    signal_share: float = 0.0
    """The share of segments that end at traffic lights."""
    corner_share: float = 0.0
    """The share of segments that are a slow corner."""
    corner_kmh: int = 20
    steepest_grade: float = 0.0


ROADS = {
    "city": Road(10_000, 150, (30, 50, 50, 50), signal_share=0.6, corner_share=0.15),
    "jam": Road(3_000, 190, (80,), lanes=(2,) * 9 + (1,)),
    "suburb": Road(20_000, 80, (50, 60, 70, 80), (1, 2, 2), signal_share=0.2, corner_share=0.2),
    "hills": Road(
        20_000, 30, (60, 80, 90), (1, 2), corner_share=0.3, corner_kmh=35, steepest_grade=0.08
    ),
    "motorway": Road(24_000, 400, (100, 120, 120, 130), lanes=(3,), steepest_grade=0.01),
}

Element = tuple[str, dict[str, object]]


def write_xml(path: Path, elements: Iterable[Element]) -> Path:
    root = ElementTree.Element(path.stem)
    for tag, attributes in elements:
        ElementTree.SubElement(root, tag, {name: str(value) for name, value in attributes.items()})
    ElementTree.ElementTree(root).write(path)
    return path


def run_tool(name: str, options: dict[str, object]) -> None:
    flags = [f"--{option}={value}" for option, value in options.items()]
    tool = Path(sumo.SUMO_HOME, "bin", name)
    subprocess.run([tool, "--xml-validation=never", *flags], check=True, stdout=subprocess.DEVNULL)


def build_ring(road: Road, folder: Path, rng: np.random.Generator) -> Path:
    corners = rng.random(SEGMENTS) < road.corner_share
    lengths_m = np.where(
        corners, CORNER_M, rng.uniform(0.5, 1.5, SEGMENTS) * road.length_m / SEGMENTS
    )
    angles = 2 * np.pi * np.cumsum(lengths_m) / lengths_m.sum()
    radius_m = lengths_m.sum() / (2 * np.pi)
    # Two waves that each close on themselves, and together reach the steepest grade at most.
    heights_m = (
        road.steepest_grade
        * radius_m
        * (0.7 * np.sin(3 * angles) / 3 + 0.3 * np.sin(7 * angles) / 7)
    )
    nodes: list[Element] = []
    edges: list[Element] = []
    for index, angle in enumerate(angles):
        place = {
            "x": radius_m * np.cos(angle),
            "y": radius_m * np.sin(angle),
            "z": heights_m[index],
        }
        kind = "traffic_light" if rng.random() < road.signal_share else "priority"
        nodes.append(("node", {"id": index, "type": kind, **place}))
        limit_kmh = road.corner_kmh if corners[index] else rng.choice(road.limits_kmh)
        ends = {"from": (index - 1) % SEGMENTS, "to": index}
        lanes = road.lanes[index % len(road.lanes)]
        edges.append(("edge", {"id": index, "speed": limit_kmh / 3.6, "numLanes": lanes, **ends}))
    network = folder / "ring.net.xml"
    run_tool(
        "netconvert",
        {
            "node-files": write_xml(folder / "nodes.xml", nodes),
            "edge-files": write_xml(folder / "edges.xml", edges),
            "tls.cycle.time": 70,
            "tls.red.time": 30,
            "output-file": network,
        },
    )
    tree = ElementTree.parse(network)
    for lights in tree.iter("tlLogic"):
        lights.set("offset", str(rng.integers(70)))  # no green wave
    tree.write(network)
    return network


def traffic(
    road: Road, drivers: dict[str, dict[str, float]], rng: np.random.Generator
) -> list[Element]:
    speeds_mps = np.arange(0, 50, 2.0)
    spare_n = full_force_n(speeds_mps).max(axis=0) - resistance_n(
        speeds_mps, road.steepest_grade / 2
    )
    car = {
        "speedTable": " ".join(map(str, speeds_mps)),
        "maxAccelProfile": " ".join(map(str, np.maximum(spare_n / MASS_KG, 0.1))),
    }
    elements: list[Element] = [("vType", {"id": "background", **BACKGROUND})]
    elements += [
        ("vType", {"id": name, "speedDev": 0, **car, **own}) for name, own in drivers.items()
    ]
    for first in range(SEGMENTS):
        lap = " ".join(map(str, np.roll(np.arange(SEGMENTS), -first)))
        elements.append(("route", {"id": first, "edges": lap, "repeat": 100}))
    cars = [(name, name) for name in drivers]
    cars += [(f"car-{number}", "background") for number in range(road.background_cars)]
    start = {"depart": 0, "departPos": "random_free", "departLane": "free"}
    elements += [
        ("vehicle", {"id": name, "type": kind, "route": rng.integers(SEGMENTS), **start})
        for name, kind in cars
    ]
    return elements


def drive(
    road: Road, drivers: dict[str, dict[str, float]], duration_s: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return each driver's rows of time in s, speed in m/s and slope in degrees."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_tool(
            "sumo",
            {
                "net-file": build_ring(road, folder, rng),
                "route-files": write_xml(folder / "routes.xml", traffic(road, drivers, rng)),
                "step-length": STEP_S,
                "end": SETTLING_S + duration_s + 2 * STEP_S,
                "seed": rng.integers(2**31),
                "time-to-teleport": -1,
                "collision.action": "warn",
                "precision": 4,
                "fcd-output": folder / "traces.xml",
                "fcd-output.attributes": "speed,slope",
                "device.fcd.explicit": ",".join(drivers),
            },
        )
        rows: dict[str, list[list[str]]] = {driver: [] for driver in drivers}
        for step in ElementTree.parse(folder / "traces.xml").getroot():
            for car in step:
                rows[car.attrib["id"]].append(
                    [step.attrib["time"], car.attrib["speed"], car.attrib["slope"]]
                )
    return {driver: np.array(trace, float) for driver, trace in rows.items()}


def resistance_n(speed_mps: np.ndarray, grade: np.ndarray | float) -> np.ndarray:
    return ROLLING_N + DRAG_N_PER_MPS2 * speed_mps**2 + MASS_KG * 9.81 * grade


def engine_rpm(speed_mps: np.ndarray) -> np.ndarray:
    """One row for each gear."""
    return np.outer(GEAR_RATIOS, speed_mps) / WHEEL_M * 60 / (2 * np.pi)


def at_wheels_n(torque_nm: np.ndarray | float) -> np.ndarray:
    return torque_nm * GEAR_RATIOS[:, None] * DRIVELINE_EFFICIENCY / WHEEL_M


def full_force_n(speed_mps: np.ndarray) -> np.ndarray:
    rpm = np.maximum(engine_rpm(speed_mps), LAUNCH_RPM)
    return at_wheels_n(np.interp(rpm, FULL_LOAD_RPM, FULL_LOAD_NM))


def smoothed(values: np.ndarray, width_s: float) -> np.ndarray:
    half = round(width_s / SAMPLE_S / 2)
    kernel = np.hanning(2 * half + 1)
    return np.convolve(np.pad(values, half, "edge"), kernel / kernel.sum(), "valid")


def force_at_pedal_n(pedal_pct: float, speed_mps: np.ndarray) -> np.ndarray:
    """The force in the highest gear that the shift map allows: more pedal asks for more revs."""
    rpm, full_n = engine_rpm(speed_mps), full_force_n(speed_mps)
    drag_n = at_wheels_n(ENGINE_DRAG_NM) * (rpm > FULL_LOAD_RPM[0])
    force_n = np.interp(pedal_pct, PEDAL_PCT, PEDAL_LOAD) * (full_n + drag_n) - drag_n
    gear = (rpm[1:] > np.interp(pedal_pct, SHIFT_PEDAL_PCT, DOWNSHIFT_RPM)).sum(axis=0)
    return np.choose(gear, force_n)


def pedal_pct(speed_mps: np.ndarray, grade: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The least pedal that gives the force which these speeds take."""
    needed_n = 1.04 * MASS_KG * np.gradient(speed_mps, SAMPLE_S) + resistance_n(speed_mps, grade)
    steps_pct = np.arange(101.0)
    enough = np.array([force_at_pedal_n(step, speed_mps) >= needed_n for step in steps_pct])
    least_pct = np.where(enough.any(axis=0), steps_pct[enough.argmax(axis=0)], 100)
    pedal = smoothed(least_pct * (speed_mps > 0.1), 0.6)
    return np.clip(pedal + (pedal > 0) * rng.normal(0, PEDAL_NOISE_PCT, len(pedal)), 0, 100)


def write_drive(path: Path, trace: np.ndarray, duration_s: float, rng: np.random.Generator) -> None:
    time_s = np.arange(0, duration_s, SAMPLE_S)
    # SUMO's acceleration and slope jump from step to step, which no car's do.
    speed_mps = smoothed(np.interp(SETTLING_S + time_s, trace[:, 0], trace[:, 1]), 2)
    slope = smoothed(np.interp(SETTLING_S + time_s, trace[:, 0], np.radians(trace[:, 2])), 6)
    table = np.column_stack([time_s, 3.6 * speed_mps, pedal_pct(speed_mps, np.sin(slope), rng)])
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, table, "%.1f,%.2f,%.1f", header="time_s,speed_kmh,pedal_pct", comments="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    drivers = {
        f"{style}-{number}": {
            name: value * (1 + SPREAD[name] * rng.uniform(-1, 1)) for name, value in typical.items()
        }
        for style, typical in STYLES.items()
        for number in range(1, DRIVERS_PER_STYLE + 1)
    }
    for name, road in ROADS.items():
        for driver, trace in drive(road, drivers, 60 * args.minutes, rng).items():
            write_drive(args.output / driver / f"{name}.csv.gz", trace, 60 * args.minutes, rng)
        print(f"{name}: {len(drivers)} drives")


if __name__ == "__main__":
    main()
