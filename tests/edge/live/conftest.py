import shutil
from contextlib import ExitStack, closing

import can
import pytest

from drivenorm import score_path
from drivenorm.live.buses import canlib
from standins.kvaser import Adapter, as_records, build_library
from standins.logger import LoggerProcess
from standins.socketcand import Socketcand
from standins.vehicle import drive


@pytest.fixture(scope="session")
def replayed(tmp_path_factory):
    """What `replay` makes of the same frames."""
    path = tmp_path_factory.mktemp("log") / "drive.log"
    with can.Logger(path) as log:
        for message in drive():
            log(message)
    result = score_path(path, "demo")
    assert result.aggin
    return result


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    if not shutil.which("gcc"):
        pytest.skip("the stand-in CANlib needs gcc")
    return build_library(tmp_path_factory.mktemp("canlib"))


@pytest.fixture
def plug_in(library, tmp_path, monkeypatch):
    """Give this process, and those that it starts, a Kvaser adapter."""

    def plug(records=None, speed=0):
        records = as_records(drive()) if records is None else records
        adapter = Adapter(tmp_path / "adapter", library, records, speed)
        monkeypatch.setattr(canlib, "LIBRARY_NAME", str(library))
        for name, value in adapter.environment.items():
            monkeypatch.setenv(name, value)
        return adapter

    return plug


@pytest.fixture
def server():
    with closing(Socketcand()) as socketcand:
        yield socketcand


@pytest.fixture
def start_logger(tmp_path):
    with ExitStack() as stack:

        def start(*flags, **environment):
            logger = LoggerProcess(tmp_path, flags, environment)
            stack.callback(logger.kill)
            return logger

        yield start
