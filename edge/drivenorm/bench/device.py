"""What Linux says about this machine and this process."""

import os
import platform
from importlib import metadata
from pathlib import Path

_PACKAGES = ("drivenorm", "numba", "onnxruntime")


def describe_hardware() -> dict[str, str | int]:
    cpu = _proc_fields("cpuinfo")
    versions = (f"{package} {metadata.version(package)}" for package in _PACKAGES)
    return {
        # ARM boards name themselves, and not their processor.
        "cpu": cpu.get("Model") or cpu.get("model name") or platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_mib": _kib(_proc_fields("meminfo")["MemTotal"]) // 1024,
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "software": ", ".join([f"Python {platform.python_version()}", *versions]),
    }


def peak_memory_mib() -> float:
    # Not getrusage, whose peak a process inherits from the one that started it.
    return _kib(_proc_fields("self/status")["VmHWM"]) / 1024


def bytes_written() -> int:
    """What this process has handed to the kernel, whatever the file system makes of it."""
    return int(_proc_fields("self/io")["wchar"])


def _proc_fields(name: str) -> dict[str, str]:
    lines = (line.partition(":") for line in Path("/proc", name).read_text().splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


def _kib(text: str) -> int:
    return int(text.removesuffix("kB"))
