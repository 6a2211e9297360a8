"""Compiling a profile's signals into arrays that one numba kernel can run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cantools.database.can import Message, Signal
from numpy.typing import NDArray

from drivenorm_dbc.database import find_signal, load_dbc
from drivenorm_dbc.errors import InputError
from drivenorm_dbc.profile import ROLES, Profile, Quantity, Switch
from drivenorm_dbc.units import unit_factor

EXTENDED_FLAG = 1 << 31  # a frame's key is its id, plus this for a 29-bit id
BUS_NAME_BYTES = 16  # the longest Linux interface name, with its terminator
MAX_DATA_BYTES = 64
UNSIGNED, SIGNED, FLOAT = range(3)
NO_MULTIPLEXER = -1

FIELD = np.dtype(
    [
        ("first_bit", "i8"),  # counted in the order in which its byte order walks the frame
        ("bit_count", "i8"),
        ("big_endian", "?"),
        ("kind", "i8"),
        ("scale", "f8"),
        ("offset", "f8"),
        ("multiplexer", "i8"),  # the field that says whether this one is present
        ("present_at", "i8", 2),  # that field's values which mean so, as a span of `codes`
    ],
    align=True,
)
ROUTE = np.dtype(
    [
        ("key", "u4"),
        ("bus", "u1", BUS_NAME_BYTES),  # zeros: whichever bus carries the key
        ("role", "i8"),  # index into ROLES
        ("field", "i8"),
        ("is_switch", "?"),
        ("on_at", "i8", 2),  # a span of `codes`; empty: on when not zero
    ],
    align=True,
)


@dataclass(frozen=True)
class DecodePlan:
    """One route per chosen signal, the bit fields that they read, and their special values."""

    routes: NDArray[np.void]
    fields: NDArray[np.void]
    codes: NDArray[np.float64]
    signal_names: tuple[str, ...]  # one per route

    @property
    def keys(self) -> NDArray[np.uint32]:
        """The frames worth reading."""
        return np.unique(self.routes["key"])


def compile_plan(profile: Profile) -> DecodePlan:
    """Load the profile's DBC and compile its signals, with units folded into their scales."""
    path = Path(profile.dbc)
    database = load_dbc(path)
    builder = PlanBuilder()
    for role in ROLES:
        if choice := getattr(profile, role):
            bus = profile.bus if choice.bus is None else choice.bus
            builder.add(role, choice, *find_signal(database, choice.signal, path), bus)
    return builder.build()


def encode_bus(bus: object) -> bytes:
    """Return a bus's name or number as frames and routes hold it."""
    name = "" if bus is None else str(bus)
    return name.encode()[:BUS_NAME_BYTES].ljust(BUS_NAME_BYTES, b"\0")


class PlanBuilder:
    """Collects cantools signals into a plan."""

    def __init__(self) -> None:
        self._routes: list[tuple[Any, ...]] = []
        self._fields: list[tuple[Any, ...]] = []
        self._codes: list[float] = []
        self._names: list[str] = []

    def add(
        self,
        role: str,
        choice: Quantity | Switch,
        message: Message,
        signal: Signal,
        bus: str | int | None,
    ) -> None:
        is_switch = isinstance(choice, Switch)
        if isinstance(choice, Switch):
            factor, on_at = 1.0, self._add_codes(choice.on)
        else:
            factor, on_at = unit_factor(role, choice.unit or signal.unit, choice.signal), (0, 0)
        field = self._add_field(message, signal, signal.scale * factor, signal.offset * factor)
        key = message.frame_id | (EXTENDED_FLAG if message.is_extended_frame else 0)
        route = (key, list(encode_bus(bus)), ROLES.index(role), field, is_switch, on_at)
        self._routes.append(route)
        self._names.append(choice.signal)

    def build(self) -> DecodePlan:
        return DecodePlan(
            np.array(self._routes, ROUTE),
            np.array(self._fields, FIELD),
            np.array(self._codes, np.float64),
            tuple(self._names),
        )

    def _add_field(self, message: Message, signal: Signal, scale: float, offset: float) -> int:
        big_endian = signal.byte_order == "big_endian"
        # A DBC numbers each byte's bits from the least significant, also for big-endian signals.
        first_bit = signal.start ^ 7 if big_endian else signal.start
        sizes = (32, 64) if signal.is_float else range(1, 65)
        if signal.length not in sizes or not 0 <= first_bit <= 8 * MAX_DATA_BYTES - signal.length:
            raise InputError(
                f"{message.name}.{signal.name}: {signal.length} bits from bit {signal.start} "
                "cannot be read from a CAN frame. Mend the signal in the DBC."
            )
        multiplexer = NO_MULTIPLEXER
        if signal.multiplexer_signal:
            selector = message.get_signal_by_name(signal.multiplexer_signal)
            multiplexer = self._add_field(message, selector, scale=1, offset=0)
        elif signal.multiplexer_ids:
            raise InputError(
                f"{message.name}.{signal.name} is multiplexed, but the DBC does not say by which "
                "signal. Mark one signal of the message with M, or add an SG_MUL_VAL_ line."
            )
        kind = FLOAT if signal.is_float else SIGNED if signal.is_signed else UNSIGNED
        present_at = self._add_codes(tuple(signal.multiplexer_ids or ()))
        self._fields.append(
            (first_bit, signal.length, big_endian, kind, scale, offset, multiplexer, present_at)
        )
        return len(self._fields) - 1

    def _add_codes(self, codes: tuple[float, ...]) -> tuple[int, int]:
        self._codes += codes
        return len(self._codes) - len(codes), len(self._codes)
