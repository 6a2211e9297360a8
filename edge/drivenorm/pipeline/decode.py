"""Frames to samples: the kernel that runs a decode plan."""

import numpy as np
from numpy.typing import NDArray

from drivenorm.jit import Record, helper, kernel
from drivenorm.pipeline.signals import COLUMN_COUNT, SPEED, TIME, Rows
from drivenorm_dbc.errors import InputError
from drivenorm_dbc.plan import (
    BUS_NAME_BYTES,
    EXTENDED_FLAG,
    FLOAT,
    NO_MULTIPLEXER,
    SIGNED,
    DecodePlan,
)
from drivenorm_dbc.profile import ROLES

_RECEPTION = np.dtype(
    [
        ("frames", "i8"),
        ("values", "i8"),
        ("bus", "u1", BUS_NAME_BYTES),  # where the frames came from
        ("other_bus", "u1", BUS_NAME_BYTES),  # where else the key was seen
    ]
)


class Decoder:
    """Extracts a plan's signals, and keeps count so that it can say why one is absent."""

    def __init__(self, plan: DecodePlan) -> None:
        self.plan = plan
        self._receptions = np.zeros(len(plan.routes), _RECEPTION)

    def decode(self, frames: NDArray[np.void]) -> Rows:
        """Return one row of samples for each frame that holds a chosen signal."""
        plan = self.plan
        samples = np.empty((len(frames), COLUMN_COUNT))
        count, ambiguous = _decode(
            frames, plan.routes, plan.fields, plan.codes, self._receptions, samples
        )
        if ambiguous >= 0:
            reception = self._receptions[ambiguous]
            raise InputError(
                f"the id of {plan.signal_names[ambiguous]} occurs on buses "
                f"{_name(reception['bus'])} and {_name(reception['other_bus'])}, where it may mean "
                "different things. Choose one with --bus, or with `bus` in the profile."
            )
        return samples[:count]

    def absences(self) -> dict[str, str]:
        """For each role that has had no value yet, say why."""
        return {
            ROLES[route["role"]]: _explain_absence(name, route, reception)
            for name, route, reception in zip(
                self.plan.signal_names, self.plan.routes, self._receptions, strict=True
            )
            if not reception["values"]
        }


def _explain_absence(name: str, route: Record, reception: Record) -> str:
    signal = f"{name} (id 0x{int(route['key']) & ~EXTENDED_FLAG:X})"
    if reception["frames"]:
        return f"the frames of {signal} are too short for it, or carry other multiplexed signals"
    if reception["other_bus"].any():
        return f"{signal} is on bus {_name(reception['other_bus'])}, not {_name(route['bus'])}"
    return f"{signal} never occurs"


def _name(bus: NDArray[np.uint8]) -> str:
    return bus.tobytes().rstrip(b"\0").decode(errors="replace")


@kernel
def _decode(
    frames: NDArray[np.void],
    routes: NDArray[np.void],
    fields: NDArray[np.void],
    codes: NDArray[np.float64],
    receptions: NDArray[np.void],
    samples: Rows,
) -> tuple[int, int]:
    """Return the rows filled, and the route that was found on two buses or -1."""
    count = 0
    for frame in frames:
        has_value = False
        for column in range(COLUMN_COUNT):
            samples[count, column] = np.nan
        for index in range(len(routes)):
            route, reception = routes[index], receptions[index]
            if frame.key != route.key:
                continue
            if not _is_from_chosen_bus(frame, route, reception):
                if route.bus[0] == 0:
                    return count, index
                continue
            value = _route_value(frame, route, fields, codes)
            reception.frames += 1
            if np.isfinite(value):
                reception.values += 1
                samples[count, SPEED + route.role] = value
                has_value = True
        if has_value:
            samples[count, TIME] = frame.time_s
            count += 1
    return count, -1


@helper
def _is_from_chosen_bus(frame: Record, route: Record, reception: Record) -> bool:
    if frame.bus[0] == 0:
        return True
    if reception.bus[0] == 0:
        _copy_bus(route.bus if route.bus[0] else frame.bus, reception.bus)
    for at in range(BUS_NAME_BYTES):
        if frame.bus[at] != reception.bus[at]:
            _copy_bus(frame.bus, reception.other_bus)
            return False
    return True


@helper
def _copy_bus(source: Record, target: Record) -> None:
    for at in range(BUS_NAME_BYTES):
        target[at] = source[at]


@helper
def _route_value(
    frame: Record, route: Record, fields: NDArray[np.void], codes: NDArray[np.float64]
) -> float:
    field: Record = fields[route.field]
    value = _field_value(frame, field)
    while field.multiplexer != NO_MULTIPLEXER:
        if not _is_among(_field_value(frame, fields[field.multiplexer]), codes, field.present_at):
            return np.nan
        field = fields[field.multiplexer]
    if not route.is_switch or np.isnan(value):
        return value
    lists_values = route.on_at[0] < route.on_at[1]
    return 1.0 if (_is_among(value, codes, route.on_at) if lists_values else value != 0) else 0.0


@helper
def _is_among(value: float, codes: NDArray[np.float64], span: Record) -> bool:
    for at in range(span[0], span[1]):  # noqa: SIM110 (numba has no generator expressions)
        if codes[at] == value:
            return True
    return False


@helper
def _field_value(frame: Record, field: Record) -> float:
    if field.first_bit + field.bit_count > 8 * frame.length:
        return np.nan
    bits = _field_bits(frame, field)
    if field.kind == SIGNED:
        spare_bits = 64 - field.bit_count
        raw = float(bits << spare_bits >> spare_bits)
    elif field.kind == FLOAT and field.bit_count == 32:
        raw = float(np.uint32(bits).view(np.float32))
    elif field.kind == FLOAT:
        raw = float(np.int64(bits).view(np.float64))
    else:
        raw = float(np.uint64(bits))
    return float(raw * field.scale + field.offset)


@helper
def _field_bits(frame: Record, field: Record) -> int:
    bits = done = 0
    while done < field.bit_count:
        position = field.first_bit + done
        byte, skipped = int(frame.data[position >> 3]), position & 7
        taken = min(8 - skipped, field.bit_count - done)
        mask = (1 << taken) - 1
        if field.big_endian:
            bits = bits << taken | (byte >> (8 - skipped - taken)) & mask
        else:
            bits |= ((byte >> skipped) & mask) << done
        done += taken
    return bits
