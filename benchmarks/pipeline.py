"""The pipeline's speed and memory beside its peers, each figure next to its target.

    python benchmarks/pipeline.py [--quick] [--python BASE_INSTALL/bin/python] [PART...]

Everything runs on one core. Rates are per added frame: the time for a long input less that for
a short one, so start-up is reported apart. Exits 1 if a peer decodes other values than we do.
"""

import argparse
import gc
import gzip
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import can
import numpy as np

from drivenorm import Profile, Quantity, load_model, score_path
from drivenorm.bench.device import describe_hardware
from drivenorm.bench.runs import time_ticks
from drivenorm.cli.console import print_table
from drivenorm.pipeline.signals import PEDAL, SPEED, TIME
from drivenorm.sources.recording import Recording
from drivenorm_dbc.database import load_dbc
from drivenorm_dbc.plan import compile_plan

DATA = Path(__file__).parents[2] / "shared/data"
DBC = DATA / "can/giulia/repaired.dbc"
DRIVE = DATA / "drives/f150-dyno/udds-61706003.csv.gz"
SPEED_SIGNAL, PEDAL_SIGNAL = "ABS_6.VEHICLE_SPEED:m/s", "ENGINE_1.ACCEL_PEDAL:%"
PROFILE = Profile(str(DBC), Quantity.parse(SPEED_SIGNAL), Quantity.parse(PEDAL_SIGNAL))
SIGNAL_FLAGS = ("--dbc", DBC, "--speed", SPEED_SIGNAL, "--pedal", PEDAL_SIGNAL)
GIULIA_S = 139
TABLE_TICKS = 1_000_000
ROUNDS = 5

IMPORTS = "import numpy, numba, onnxruntime, can, cantools"
COMMAND = """
import sys
from drivenorm.bench.device import peak_memory_mib
from drivenorm.cli.main import main
status = main(sys.argv[1:])
print(peak_memory_mib())
sys.exit(status)
"""

Row = tuple[str, str, str, str]


@dataclass(frozen=True)
class Setup:
    folder: Path
    python: str  # runs what is measured as a process of its own
    repeats: int

    def giulia(self, repeats: int) -> Path:
        """The Giulia's log, each repeat later than the last."""
        path = self.folder / f"giulia-{repeats}.log"
        if not path.exists():
            lines = gzip.decompress((DATA / "can/giulia/drive.log.gz").read_bytes()).splitlines(
                True
            )
            parts = [(int(line[1:11]), line[11:]) for line in lines]
            with path.open("wb") as file:
                for shift_s in range(0, repeats * GIULIA_S, GIULIA_S):
                    file.writelines(b"(%d%b" % (second + shift_s, rest) for second, rest in parts)
        return path

    def replay(self, *arguments: object) -> float:
        """Run `drivenorm replay`, and return its peak memory in MiB."""
        command = [self.python, "-c", COMMAND, "replay", "--json", *map(str, arguments)]
        return float(subprocess.check_output(command).split()[-1])


def cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(run: Callable[[], object], rounds: int = ROUNDS) -> float:
    """The median CPU time. On one core, with the input cached, that is the time on the clock."""
    return statistics.median(timeit.repeat(run, gc.enable, cpu_s, rounds, number=1))


def median_us(call: Callable[[], object]) -> float:
    return 1e6 * statistics.median(timeit.repeat(call, repeat=3000, number=1))


def at_least(name: str, ratio: float, target: float) -> Row:
    return name, f"{ratio:.1f}x", f">= {target}x", "met" if ratio >= target else "MISSED"


def at_most(name: str, value: float, target: float, unit: str) -> Row:
    return name, f"{value:.2f}{unit}", f"<= {target}{unit}", "met" if value <= target else "MISSED"


def figure(name: str, text: str) -> Row:
    return name, text, "", ""


def with_cantools(frames: Iterable[tuple[float, int, bytes]]) -> np.ndarray:
    """Return rows of time, speed and pedal, as a script of today would."""
    database, rows = load_dbc(DBC), []
    speed, pedal = (database.get_message_by_name(name) for name in ("ABS_6", "ENGINE_1"))
    speed_id, pedal_id = speed.frame_id, pedal.frame_id
    for time_s, frame_id, data in frames:
        if frame_id == speed_id:
            rows.append((time_s, 3.6 * speed.decode(data, False)["VEHICLE_SPEED"], np.nan))
        elif frame_id == pedal_id:
            rows.append((time_s, np.nan, pedal.decode(data, False)["ACCEL_PEDAL"]))
    return np.array(rows)


def python_can_frames(log: Path) -> Iterator[tuple[float, int, bytes]]:
    with can.LogReader(log) as reader:
        for message in reader:
            yield message.timestamp, message.arbitration_id, message.data


def grep_frames(log: Path) -> Iterator[tuple[float, int, bytes]]:
    command = ["grep", "-F", "-e", " 101#", "-e", " 0FC#", log]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={"LC_ALL": "C"}) as grep:
        for line in grep.stdout:
            stamp, _, frame = line.split()
            yield float(stamp[1:-1]), int(frame[:3], 16), bytes.fromhex(frame[4:])


def candump(setup: Setup) -> Iterator[Row]:
    short, long = setup.giulia(1), setup.giulia(setup.repeats)
    recording = Recording(long, compile_plan(PROFILE))
    ours = np.vstack(list(recording.samples()))[:-1, [TIME, SPEED, PEDAL]]
    added_frames = recording.frame_count * (1 - 1 / setup.repeats)

    def rate(run: Callable[[Path], object], rounds: int) -> float:
        return added_frames / (
            seconds(lambda: run(long), rounds) - seconds(lambda: run(short), rounds)
        )

    our_rate = rate(lambda log: score_path(log, PROFILE), ROUNDS)
    yield figure(f"candump to AggIn, {recording.frame_count:,} frames", f"{our_rate / 1e6:.2f} M/s")
    peers = ("python-can + cantools", python_can_frames, 60), ("grep + cantools", grep_frames, 2)
    for name, read, target in peers:
        decoded = {}
        peer_rate = rate(lambda log: decoded.update({log: with_cantools(read(log))}), 1)  # noqa: B023
        np.testing.assert_allclose(decoded[long], ours, rtol=0, atol=1e-6)
        yield at_least(f"  against {name}, {peer_rate / 1e6:.2f} M/s", our_rate / peer_rate, target)


def tick(setup: Setup) -> Iterator[Row]:
    import onnxruntime
    import torch

    from drivenorm_training.checkpoint import Checkpoint

    model = load_model()
    samples = np.vstack(list(Recording(DRIVE, None).samples()))
    window = np.array(model.manifest.golden_features[:1], np.float32)
    network = Checkpoint.from_model(model).network.eval()
    torch.set_num_threads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.onnx_model, options)
    inputs = {session.get_inputs()[0].name: window}

    def in_torch(trace_length: int) -> Callable[[], object]:
        ntp = np.ones(trace_length)

        def run() -> float:
            ntp[0] = network(torch.from_numpy(window))[0, 0]
            return np.mean(np.abs(np.fft.fft(ntp)) ** 2) / len(ntp)

        return run

    cycle_s = len(model.cycle.speed_kmh)
    with torch.no_grad():
        np.testing.assert_allclose(
            network(torch.from_numpy(window)), session.run(None, inputs)[0], atol=1e-4
        )
        ticks_us = 1e6 * np.array(time_ticks(samples, model))
        bare_us = median_us(lambda: session.run(None, inputs))
        torch_us = {hz: median_us(in_torch(hz * cycle_s)) for hz in (10, 1)}
    p50, p99 = np.percentile(ticks_us, [50, 99])
    yield figure("live tick that runs the network, p50 and p99", f"{p50:.1f}, {p99:.1f} us")
    for hz, peer_us in torch_us.items():
        name = f"  against eager torch + FFT of the cycle at {hz} Hz, {peer_us:.0f} us"
        yield at_least(name, peer_us / p50, 10)
    yield at_most(f"  in bare ONNX Runtime calls of {bare_us:.1f} us", p50 / bare_us, 3, "x")


def table(setup: Setup) -> Iterator[Row]:
    drive = np.genfromtxt(DRIVE, delimiter=",", skip_header=1)[:, 1:3]
    rows = np.column_stack([np.arange(TABLE_TICKS) / 10, np.resize(drive, (TABLE_TICKS, 2))])
    path = setup.folder / "table.csv"
    np.savetxt(path, rows, "%.1f,%.3f,%.2f", header="time_s,speed_kmh,pedal_pct", comments="")
    name = f"table of {TABLE_TICKS:,} ticks, {score_path(path).distance_km:,.0f} km"
    yield at_most(name, seconds(lambda: score_path(path)), 1, " s")


def start(setup: Setup) -> Iterator[Row]:
    ours_s = seconds(lambda: setup.replay(setup.giulia(1), *SIGNAL_FLAGS))
    imports_s = seconds(lambda: subprocess.check_call([setup.python, "-c", IMPORTS]))
    yield figure("warm `drivenorm replay` of a two-minute log", f"{ours_s:.2f} s")
    yield at_most(
        f"  against importing dependencies, {imports_s:.2f} s", ours_s / imports_s, 1.5, "x"
    )


def memory(setup: Setup) -> Iterator[Row]:
    setup.replay(setup.giulia(1), *SIGNAL_FLAGS)  # compiles, if need be
    for repeats in (max(setup.repeats // 10, 1), 10 * max(setup.repeats // 10, 1)):
        log = setup.giulia(repeats)
        name = f"peak memory, {log.stat().st_size / 1e6:.0f} MB of candump"
        yield at_most(name, setup.replay(log, *SIGNAL_FLAGS), 220, " MiB")


def main() -> None:
    parts = {part.__name__: part for part in (candump, tick, table, start, memory)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--quick", action="store_true", help="1.5 million frames, not 9")
    parser.add_argument("--python", default=sys.executable, help="for start-up and memory")
    args = parser.parse_args()
    if unknown := set(args.parts) - parts.keys():
        parser.error(f"no part {unknown.pop()}")
    print("{cpu}; {system}; {software}".format(**describe_hardware()))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(Path(folder), args.python, 4 if args.quick else 25)
        rows = [row for name in args.parts or parts for row in parts[name](setup)]
    print_table(("", "measured", "target", ""), rows)


if __name__ == "__main__":
    main()
