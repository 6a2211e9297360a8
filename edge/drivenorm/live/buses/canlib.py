"""Kvaser's CANlib through ctypes: the few calls that listening takes."""

import ctypes
from ctypes import c_int, c_long, c_size_t, c_uint, c_ulong, c_void_p
from dataclasses import dataclass
from typing import Any

from drivenorm.live.buses.source import DriverError
from drivenorm_dbc.errors import InputError

LIBRARY_NAME = "libcanlib.so"

ERR_NOMSG, ERR_INTERRUPTED, ERR_TIMEOUT = -2, -6, -7
OPEN_ACCEPT_VIRTUAL, OPEN_REQUIRE_INIT_ACCESS, OPEN_CAN_FD = 0x20, 0x80, 0x400
DRIVER_SILENT = 1
IOCTL_SET_TIMER_SCALE = 6
STAT_BUS_OFF = 0x02
MSG_RTR, MSG_EXT, MSG_ERROR_FRAME, MSG_OVERRUN = 0x01, 0x04, 0x20, 0x600
CAP_VIRTUAL, CAP_SILENT_MODE = 0x10000, 0x200000
BITRATES = {
    1_000_000: -1,
    500_000: -2,
    250_000: -3,
    125_000: -4,
    100_000: -5,
    62_500: -6,
    50_000: -7,
    83_333: -8,
    10_000: -9,
}
FD_BITRATES = {500_000: -1000, 10**6: -1001, 2 * 10**6: -1002, 4 * 10**6: -1003, 8 * 10**6: -1004}

_DATA_CAPABILITIES, _DATA_NUMBER_ON_CARD, _DATA_SERIAL = 1, 6, 7
_ARGUMENTS: dict[str, list[Any]] = {
    "canGetChannelData": [c_int, c_int, c_void_p, c_size_t],
    "canGetErrorText": [c_int, c_void_p, c_uint],
    "canSetBusParams": [c_int, c_long, *[c_uint] * 5],
    "canSetBusParamsFd": [c_int, c_long, *[c_uint] * 3],
}


@dataclass(frozen=True)
class Channel:
    index: int
    serial: int
    number_on_card: int
    capabilities: int

    def __str__(self) -> str:
        kind = "virtual" if self.capabilities & CAP_VIRTUAL else f"serial {self.serial}"
        return f"Kvaser channel {self.index} ({kind})"


class Canlib:
    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL(LIBRARY_NAME)
        except OSError:
            raise DriverError(
                f"Kvaser's CANlib ({LIBRARY_NAME}) is not installed. Install Kvaser's linuxcan "
                "drivers, or use the kernel's own with --interface socketcan."
            ) from None
        self._library.canInitializeLibrary()
        self.read_wait = self._library.canReadWait
        self.read_wait.argtypes = [c_int, *[c_void_p] * 5, c_ulong]

    def call(self, name: str, *arguments: object) -> int:
        """Raise InputError for a failure."""
        if (status := self.attempt(name, *arguments)) < 0:
            raise InputError(f"{name} failed: {self.explain(status)}.")
        return status

    def attempt(self, name: str, *arguments: object) -> int:
        if not (function := getattr(self._library, name, None)):
            return -32  # canERR_NOT_IMPLEMENTED
        function.argtypes = _ARGUMENTS.get(name)
        return int(function(*arguments))

    def explain(self, status: int) -> str:
        text = ctypes.create_string_buffer(128)
        self.attempt("canGetErrorText", status, text, len(text))
        return f"{text.value.decode('latin-1')} (CANlib error {status})".strip()

    def channels(self) -> list[Channel]:
        """What is plugged in now."""
        count = c_int()
        self.call("canGetNumberOfChannels", ctypes.byref(count))
        return [
            Channel(
                index,
                self._channel_data(index, _DATA_SERIAL, ctypes.c_uint64()),
                self._channel_data(index, _DATA_NUMBER_ON_CARD, c_uint()),
                self._channel_data(index, _DATA_CAPABILITIES, c_uint()),
            )
            for index in range(count.value)
        ]

    def _channel_data(self, index: int, item: int, value: ctypes.c_uint64 | c_uint) -> int:
        self.attempt("canGetChannelData", index, item, ctypes.byref(value), ctypes.sizeof(value))
        return value.value
