"""A network link's CAN settings, read from the kernel over netlink."""

import socket
import struct
from dataclasses import dataclass

_RTM_GETLINK, _NLM_F_REQUEST, _NLMSG_ERROR = 18, 1, 2
_HEADERS = struct.Struct("=IHHII BxHiII")  # nlmsghdr, then ifinfomsg
_ARPHRD_CAN, _IFF_UP = 280, 1
_IFLA_LINKINFO, _IFLA_INFO_KIND, _IFLA_INFO_DATA = 18, 1, 2
_IFLA_CAN_BITTIMING, _IFLA_CAN_STATE, _IFLA_CAN_CTRLMODE = 1, 4, 5
_CAN_CTRLMODE_LISTENONLY, _CAN_STATE_BUS_OFF = 0x02, 3


@dataclass(frozen=True)
class Link:
    is_can: bool
    is_up: bool
    is_virtual: bool
    is_listen_only: bool
    is_bus_off: bool
    bitrate: int


def read_link(name: str) -> Link:
    index = socket.if_nametoindex(name)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(
            _HEADERS.pack(_HEADERS.size, _RTM_GETLINK, _NLM_F_REQUEST, *[0] * 4, index, 0, 0)
        )
        reply = kernel.recv(1 << 16)
    _, kind, *_, hardware, _, flags, _ = _HEADERS.unpack_from(reply)
    if kind == _NLMSG_ERROR:
        raise OSError("the kernel does not describe it")
    info = _attributes(_attributes(reply[_HEADERS.size :]).get(_IFLA_LINKINFO, b""))
    driver = info.get(_IFLA_INFO_KIND, b"").rstrip(b"\0")
    settings = _attributes(info.get(_IFLA_INFO_DATA, b"")) if driver == b"can" else {}

    def word(attribute: int, at: int = 0) -> int:
        return int(struct.unpack_from("=I", settings.get(attribute, bytes(8)), 4 * at)[0])

    return Link(
        is_can=hardware == _ARPHRD_CAN,
        is_up=bool(flags & _IFF_UP),
        is_virtual=driver in (b"vcan", b"vxcan"),
        is_listen_only=bool(word(_IFLA_CAN_CTRLMODE, 1) & _CAN_CTRLMODE_LISTENONLY),
        is_bus_off=word(_IFLA_CAN_STATE) == _CAN_STATE_BUS_OFF,
        bitrate=word(_IFLA_CAN_BITTIMING),
    )


def _attributes(packed: bytes) -> dict[int, bytes]:
    found = {}
    while packed:
        length, kind = struct.unpack_from("=HH", packed)
        found[kind & 0x3FFF] = packed[4:length]  # the top bits are flags
        packed = packed[(length + 3) & ~3 :]
    return found
