"""Options that several commands take."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from drivenorm_dbc.errors import InputError

if TYPE_CHECKING:
    from drivenorm_dbc.plan import DecodePlan
    from drivenorm_dbc.profile import Profile

_Number = TypeVar("_Number", int, float)


def within(kind: type[_Number], low: float, high: float = math.inf) -> Callable[[str], _Number]:
    """An argparse type for a number with limits."""

    def number(text: str) -> _Number:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low:g} and {high:g}")
        return value

    return number


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON Lines and nothing else")


def add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="BUNDLE", help="replaces the shipped model")


def add_seed_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=within(int, 0, 2**32 - 1), default=0, help="the same seed, the same result"
    )


def add_signal_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "signals", "CAN data needs --vehicle, or --dbc, --speed and --pedal. A table needs none."
    )
    quantity, switch = "MESSAGE.SIGNAL[:UNIT]", "MESSAGE.SIGNAL[:VALUE,...]"
    group.add_argument("--vehicle", metavar="NAME_OR_TOML", help="a profile; flags override it")
    group.add_argument("--dbc", metavar="FILE")
    group.add_argument("--speed", metavar=quantity, help="UNIT: km/h, mph or m/s")
    group.add_argument("--pedal", metavar=quantity, help="UNIT: %%, fraction or 0-255")
    group.add_argument("--brake", metavar=switch, help="VALUE means on; by default all but 0")
    group.add_argument("--cruise", metavar=switch, help="on while cruise control drives")
    group.add_argument("--fuel", metavar=quantity, help="UNIT: L/h or mL/s")
    group.add_argument("--bus", help="which of a log's buses carries them")


def chosen_profile(args: argparse.Namespace) -> "Profile | None":
    import msgspec

    from drivenorm_dbc.profile import Profile, Quantity, Switch, load_profile

    parsers: dict[str, Callable[[str], object]] = {"dbc": str, "bus": str}
    parsers |= dict.fromkeys(("speed", "pedal", "fuel"), Quantity.parse)
    parsers |= dict.fromkeys(("brake", "cruise"), Switch.parse)
    given = {name: parse(text) for name, parse in parsers.items() if (text := getattr(args, name))}
    if args.vehicle:
        return msgspec.structs.replace(load_profile(args.vehicle), **given)
    if not given:
        return None
    if missing := [f"--{name}" for name in ("dbc", "speed") if name not in given]:
        raise InputError(f"give {' and '.join(missing)} too, or a profile with --vehicle.")
    return Profile(**given)  # type: ignore[arg-type]


def chosen_plan(args: argparse.Namespace) -> "DecodePlan | None":
    from drivenorm_dbc.plan import compile_plan

    profile = chosen_profile(args)
    return compile_plan(profile) if profile else None
