"""Unpacking Debian packages into a folder, without installing them."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path


def require_installed(packages: Iterable[str]) -> None:
    if not shutil.which("dpkg"):
        raise SystemExit("The rigs need Debian on x86-64.")
    missing = [
        package
        for package in packages
        if subprocess.run(["dpkg", "-s", package], capture_output=True).returncode
    ]
    if missing:
        raise SystemExit(f"As root, run: apt-get update && apt-get install {' '.join(missing)}")


def unpack(root: Path, packages: Sequence[str], architecture: str | None = None) -> Path:
    """With an architecture, the packages come with all their dependencies."""
    done = root / ".unpacked"
    if done.exists():
        return root
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        if architecture:
            _download_whole(Path(scratch), packages, architecture)
        else:
            _run("apt-get", "-qq", "download", *packages, cwd=scratch)
        for package in Path(scratch).rglob("*.deb"):
            _run("dpkg-deb", "-x", package, root)
    done.touch()
    return root


def kernel_package() -> str:
    dependencies = subprocess.check_output(["apt-cache", "depends", "linux-image-amd64"], text=True)
    return dependencies.split("Depends:")[1].split()[0]


def _download_whole(state: Path, packages: Sequence[str], architecture: str) -> None:
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True)
    (state / "status").touch()
    options = {
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in options.items())]
    _run(*apt, "update")
    _run(*apt, "install", "--download-only", "--no-install-recommends", *packages)


def _run(*command: str | Path, cwd: str | None = None) -> None:
    subprocess.run(command, check=True, cwd=cwd)
