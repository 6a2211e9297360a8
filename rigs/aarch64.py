"""The demo on an emulated 64-bit ARM, against the demo on this machine."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from debian import unpack
from system import install_system

TOLERANCE = 1e-5

_DEMO = "from drivenorm.cli.main import main; raise SystemExit(main(['demo', '--json']))"
# ONNX Runtime crashes on the host's x86 /proc/cpuinfo. This is a Cortex-A72's.
_CPU_INFO = """processor\t: 0
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3

"""


def compare_demo(work: Path) -> Iterator[tuple[bool, str]]:
    qemu = unpack(work / "qemu", ["qemu-user-static"]) / "usr/bin/qemu-aarch64-static"
    root = work / "root"
    python, environment = install_system(root, "arm64")
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text(_CPU_INFO)
    native = _demo([sys.executable], None)
    emulated = _demo([qemu, "-cpu", "cortex-a72", "-L", root, python], environment)
    for here, there in zip(native, emulated, strict=True):
        difference = abs(there["aggin"] / here["aggin"] - 1)
        yield (
            difference <= TOLERANCE,
            f"{here['path']} scores {there['aggin']:.6f}, and {here['aggin']:.6f} on this "
            f"machine: {difference:.0e} apart (target {TOLERANCE:.0e})",
        )


def _demo(python: Sequence[str | Path], environment: dict[str, str] | None) -> list[dict[str, Any]]:
    printed = subprocess.check_output([*python, "-c", _DEMO], env=environment, text=True)
    return [json.loads(line) for line in printed.splitlines()]
