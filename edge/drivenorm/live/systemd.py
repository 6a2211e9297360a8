"""Telling systemd that the service is ready, alive or stopping."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    """Do nothing outside a unit of Type=notify."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        address = "\0" + address[1:] if address.startswith("@") else address
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(state.encode(), socket.MSG_DONTWAIT, address)
