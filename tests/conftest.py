import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from drivenorm.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real logs and drives, which lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared is absent")
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    """Run `drivenorm ARGS...` in this process."""

    def run(*args):
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def quick_checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "quick.pt"
    assert main(["train", "--quick", "-o", str(path)]) == 0
    return path


@pytest.fixture(scope="session")
def quick_bundle(quick_checkpoint):
    """A model trained and exported in this run."""
    path = quick_checkpoint.with_suffix(".bundle")
    assert main(["export", str(quick_checkpoint), "-o", str(path)]) == 0
    return path
