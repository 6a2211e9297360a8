"""The units in deploy/ against the commands that they start."""

import shlex
from configparser import ConfigParser
from pathlib import Path

import pytest

from drivenorm.cli.main import _build_parser

DEPLOY = Path(__file__).parents[3] / "deploy"


@pytest.mark.parametrize("name", ["drivenorm.service", "drivenorm-update.service"])
def test_a_unit_starts_a_valid_command_as_the_stores_owner(name):
    unit = ConfigParser(strict=False, interpolation=None)
    unit.read_string((DEPLOY / name).read_text().replace("\\\n", ""))
    service = unit["Service"]
    _, *arguments = shlex.split(service["ExecStart"].replace("$OPTIONS", ""))
    store = _build_parser(arguments).parse_args(arguments).store
    assert store in (None, Path("/var/lib", service["StateDirectory"]))
    assert (service["User"], service["CapabilityBoundingSet"]) == ("drivenorm", "")
