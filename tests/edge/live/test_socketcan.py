"""What needs no CAN in the kernel. The rest runs in the QEMU guest of `make rigs`."""

from dataclasses import replace

import pytest

from drivenorm.live.buses import socketcan
from drivenorm.live.buses.link import read_link
from drivenorm_dbc.errors import InputError


def test_the_kernel_describes_a_link():
    link = read_link("lo")
    assert (link.is_up, link.is_can, link.is_listen_only) == (True, False, False)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"is_listen_only": False}, "bitrate 250000 listen-only on .* --allow-ack"),
        ({"is_up": False}, "the link is down"),
        ({"is_bus_off": True}, "restart-ms"),
        ({"bitrate": 500_000}, "runs at 500000 bit/s, not 250000"),
    ],
)
def test_a_link_in_the_wrong_state_is_refused_with_the_remedy(monkeypatch, changed, message):
    sound = replace(read_link("lo"), is_can=True, is_listen_only=True, bitrate=250_000)
    monkeypatch.setattr(socketcan, "read_link", lambda name: replace(sound, **changed))
    with pytest.raises(InputError, match=message):
        socketcan._usable_link("can0", 250_000, allow_ack=False)
