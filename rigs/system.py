"""A logger's software in one folder: Debian's Python, and the base install of this project."""

import subprocess
import sys
import tomllib
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from debian import unpack

PROJECT = Path(__file__).parents[1]

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def install_system(
    root: Path, architecture: str, packages: Sequence[str] = ()
) -> tuple[Path, dict[str, str]]:
    """Return its Python, and the environment that runs it. Libraries have this machine's pins."""
    unpack(root, ["python3", "libstdc++6", *packages], architecture)
    python, site = (root / "usr/bin/python3").resolve(), root / "site"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", site]
    pip += ["--disable-pip-version-check", "--root-user-action=ignore"]
    if not site.exists():
        names = ["manylinux2014", *(f"manylinux_2_{glibc}" for glibc in range(17, 37))]
        target = [f"--platform={name}_{_MACHINES[architecture]}" for name in names]
        target += ["--only-binary=:all:", f"--python-version={python.name.removeprefix('python')}"]
        subprocess.run([*pip, "--no-compile", *target, *_pins()], check=True)
    subprocess.run([*pip, "--no-compile", "--no-deps", PROJECT], check=True)
    return python, {"PYTHONPATH": str(site), "PYTHONHOME": str(root / "usr")}


def _pins() -> Iterator[str]:
    wanted = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    for line in wanted:
        name = line.partition(">")[0]
        yield f"{name}=={version(name.partition('[')[0])}"
