"""Time `drivenorm fleet` on a simulated fleet, and check that it recovers the styles.

By default the fleet is a twentieth of the paper's. `--full` is its 178 drivers with 1,080 km each.
The peak memory is that of the largest process.
"""

import argparse
import csv
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from drivenorm.pipeline.signals import FUEL, PEDAL, SPEED, TICKS_PER_S, TIME
from drivenorm.table_writer import write_table
from drivenorm_training.simulator.drive import simulate
from drivenorm_training.simulator.driver import styled_driver
from drivenorm_training.simulator.names import ROADS, STYLES
from drivenorm_training.simulator.road import ROAD_KINDS, build_road
from drivenorm_training.simulator.vehicle import NAMED_VEHICLES

DEPOTS = ("North", "Harbour", "Airport", "Old Town")
FIRST_TRIP_S = 1_709_280_000
TRIP_S = 2400


def write_driver(root: Path, distance_km: float, number: int) -> tuple[list[str], str]:
    """One gzipped table a trip. Each driver has roads of their own, which raw scores mistake for style."""
    rng = np.random.default_rng(number)
    style, name = STYLES[number % len(STYLES)], f"driver-{number + 1:03}"
    driver, road_shares = styled_driver(style, rng), rng.dirichlet(np.full(len(ROADS), 0.7))
    for trip in itertools.count():
        road = build_road(ROAD_KINDS[rng.choice(ROADS, p=road_shares)], TRIP_S, rng)
        ticks = simulate(driver, NAMED_VEHICLES["saloon"], road, rng)
        driven_km = np.cumsum(ticks[:, SPEED]) / (3600 * TICKS_PER_S)
        ticks = ticks[: np.searchsorted(driven_km, distance_km) + 1]
        ticks[:, TIME] += FIRST_TRIP_S + 43_200 * trip
        ticks[:, [SPEED, PEDAL, FUEL]] = ticks[:, [SPEED, PEDAL, FUEL]].round(1)
        write_table(root / name / f"trip-{trip + 1}.csv.gz", [ticks])
        if (distance_km := distance_km - driven_km[-1]) <= 0:
            break
    return [name, name, DEPOTS[number % len(DEPOTS)]], style


def write_manifest(path: Path, rows: list[list[str]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("file", "driver", "group"), *rows])
    return path


def run_fleet(manifest: Path, output: Path, jobs: int) -> tuple[float, float]:
    """Return seconds and peak MB."""
    program = Path(sys.executable).with_name("drivenorm")
    command = [program, "fleet", manifest, "-o", output, "--jobs", str(jobs)]
    start_s = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("drivenorm fleet failed")
    return time.perf_counter() - start_s, usage.ru_maxrss / 1024


def megabytes(*paths: Path) -> float:
    return sum(path.stat().st_size for path in paths) / 1e6


def measure(folder: Path, driver_count: int, distance_km: float) -> None:
    root, output = folder / "logs", folder / "out"
    with ProcessPoolExecutor() as pool:
        made = list(pool.map(partial(write_driver, root, distance_km), range(driver_count)))
    rows, styles = [row for row, _ in made], {row[1]: style for row, style in made}
    manifest, logs = write_manifest(root / "manifest.csv", rows), list(root.glob("*/*.gz"))
    # The same drivers with their first log alone. This run also compiles the kernels.
    firsts = [[f"{file}/trip-1.csv.gz", *others] for file, *others in rows]
    few = write_manifest(root / "first-trips.csv", firsts)

    def afresh(manifest: Path, jobs: int) -> tuple[float, float]:
        shutil.rmtree(output, ignore_errors=True)
        return run_fleet(manifest, output, jobs)

    afresh(write_manifest(root / "warm-up.csv", firsts[:2]), 1)
    (_, few_mb), (one_s, all_mb), (two_s, _) = (
        afresh(few, 1),
        afresh(manifest, 1),
        afresh(manifest, 2),
    )
    rerun_s, _ = run_fleet(manifest, output, 2)

    with (output / "drivers.csv").open(newline="") as file:
        drivers = list(csv.DictReader(file))
    hours = sum(float(row["duration_s"]) for row in drivers) / 3600
    right = sum(row["style"] == styles[row["driver"]] for row in drivers)
    print(f"{driver_count} drivers, {distance_km:g} km each, {hours:.0f} h in {len(logs)} logs")
    print(f"styles recovered  {right} of {driver_count}")
    print(f"one core          {one_s:.1f} s, {hours / one_s:.0f} h of driving a second")
    print(f"two cores         {two_s:.1f} s, {one_s / two_s:.2f}x (target 1.7x, with --full)")
    print(f"rerun, unchanged  {rerun_s:.1f} s")
    print(
        f"peak memory       {all_mb:.0f} MB; {few_mb:.0f} MB with {driver_count} logs (target: same)"
    )
    print(f"report            {megabytes(output / 'report.html'):.1f} MB (target under 10)")
    print(f"logs              {megabytes(*logs):.0f} MB")
    print(f"cache             {megabytes(*output.glob('.*/*')):.1f} MB")
    print(f"trips.parquet     {megabytes(output / 'trips.parquet'):.2f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="needs 1 GB of disk")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave logs and report here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(args.keep or Path(scratch), *((178, 1080) if args.full else (36, 267)))


if __name__ == "__main__":
    main()
