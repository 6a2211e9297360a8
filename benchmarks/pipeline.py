"""The live tick and start-up, each figure next to its target.

    python benchmarks/pipeline.py [--python BASE_INSTALL/bin/python] [PART...]

Everything runs on one core. Raw logs are measured by formats.py, and decoded tables by tables.py.
"""

import argparse
import gzip
import os
import statistics
import tempfile
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drivenorm import load_model
from drivenorm.bench.device import describe_hardware
from drivenorm.bench.runs import time_ticks
from drivenorm.model.network import LOG_NTP2
from drivenorm.pipeline.features import Windows
from drivenorm.sources.recording import Recording
from drivenorm_training.markdown import markdown_table
from measuring import DATA, REPLAY, SIGNAL_FLAGS, run_python, seconds, verdict

DRIVE = DATA / "drives/f150-dyno/udds-61706003.csv.gz"

IMPORTS = "import numpy, numba, onnxruntime, can, cantools"

Row = tuple[str, str, str, str]


@dataclass(frozen=True)
class Setup:
    folder: Path
    python: str | None  # runs what is measured as a process of its own


def median_us(call: Callable[[], object]) -> float:
    return 1e6 * statistics.median(timeit.repeat(call, repeat=3000, number=1))


def at_least(name: str, ratio: float, target: float) -> Row:
    return name, f"{ratio:.1f}x", f">= {target}x", verdict(ratio >= target)


def at_most(name: str, value: float, target: float, unit: str) -> Row:
    return name, f"{value:.2f}{unit}", f"<= {target}{unit}", verdict(value <= target)


def figure(name: str, text: str) -> Row:
    return name, text, "", ""


def tick(setup: Setup) -> Iterator[Row]:
    import onnxruntime
    import torch

    from drivenorm_training.checkpoint import Checkpoint

    model = load_model()
    samples = np.vstack(list(Recording(DRIVE, None).samples()))
    window = Windows.allocate(1).features  # the cost does not depend on the values
    network = Checkpoint.from_model(model).network.eval()
    torch.set_num_threads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.onnx_model, options)
    inputs = {session.get_inputs()[0].name: window}

    def in_torch(trace_length: int) -> Callable[[], object]:
        ntp = np.ones(trace_length)

        def run() -> float:
            ntp[0] = network(torch.from_numpy(window))[0, LOG_NTP2]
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
    yield figure("live tick that ends an acceleration, p50 and p99", f"{p50:.1f}, {p99:.1f} us")
    for hz, peer_us in torch_us.items():
        name = f"  against eager torch + FFT of the cycle at {hz} Hz, {peer_us:.0f} us"
        yield at_least(name, peer_us / p50, 10)
    yield at_most(f"  in bare ONNX Runtime calls of {bare_us:.1f} us", p50 / bare_us, 3, "x")


def start(setup: Setup) -> Iterator[Row]:
    log = setup.folder / "drive.log"
    log.write_bytes(gzip.decompress((DATA / "can/giulia/drive.log.gz").read_bytes()))
    ours_s = seconds(lambda: run_python(setup.python, REPLAY, log, *SIGNAL_FLAGS))
    imports_s = seconds(lambda: run_python(setup.python, IMPORTS))
    yield figure("warm `drivenorm replay` of a two-minute log", f"{ours_s:.2f} s")
    yield at_most(
        f"  against importing dependencies, {imports_s:.2f} s", ours_s / imports_s, 1.5, "x"
    )


def main() -> None:
    parts = {part.__name__: part for part in (tick, start)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--python", help="for start-up; by default this one, without its extras")
    args = parser.parse_args()
    if unknown := set(args.parts) - parts.keys():
        parser.error(f"no part {unknown.pop()}")
    print("{cpu}; {system}; {software}".format(**describe_hardware()))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(Path(folder), args.python)
        rows = [row for name in args.parts or parts for row in parts[name](setup)]
    print(markdown_table(("", "measured", "target", ""), rows))


if __name__ == "__main__":
    main()
