"""What the benchmarks share: their data, their clock and their tables."""

import gc
import resource
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from drivenorm import Profile, Quantity
from drivenorm_training.markdown import markdown_row, markdown_table

DATA = Path(__file__).parents[2] / "shared/data"
DBC = DATA / "can/giulia/repaired.dbc"
SPEED_SIGNAL, PEDAL_SIGNAL = "ABS_6.VEHICLE_SPEED:m/s", "ENGINE_1.ACCEL_PEDAL:%"
PROFILE = Profile(str(DBC), Quantity.parse(SPEED_SIGNAL), Quantity.parse(PEDAL_SIGNAL))
SIGNAL_FLAGS = ("--dbc", DBC, "--speed", SPEED_SIGNAL, "--pedal", PEDAL_SIGNAL)

WITHOUT_EXTRAS = "import sys; sys.modules.update(asammdf=None, pandas=None, scipy=None)\n"
REPLAY = """
import sys
from drivenorm.bench.device import peak_memory_mib
from drivenorm.cli.main import program
status = program("replay", "--json")
print(peak_memory_mib())
sys.exit(status)
"""


def run_python(python: str | None, script: str, *arguments: object) -> bytes:
    """Without a base install's interpreter, use this one and hide what the extras brought."""
    command = [python, "-c", script] if python else [sys.executable, "-c", WITHOUT_EXTRAS + script]
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return done.stdout


def replay_memory_mib(python: str | None, *arguments: object) -> float:
    return float(run_python(python, REPLAY, *arguments).split()[-1])


def cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(run: Callable[[], object], rounds: int = 5) -> float:
    """The median CPU time. On one core, with the input cached, that is the time on the clock."""
    return statistics.median(timeit.repeat(run, gc.enable, cpu_s, rounds, number=1))


def print_header(*titles: str) -> None:
    print(f"\n{markdown_table(titles)}")


def print_row(*cells: object) -> None:
    """At once, since the next row may take minutes."""
    print(markdown_row(cells), flush=True)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
