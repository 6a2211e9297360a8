"""A socketcand server on loopback."""

import socket


class Socketcand:
    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(120)
        self._client = None
        port = self._listener.getsockname()[1]
        self.flags = ["--interface", "socketcand", "--channel", "can0"]
        self.flags += ["--bus-option", "host=127.0.0.1", "--bus-option", f"port={port}"]

    def accept(self):
        self._client, _ = self._listener.accept()
        self._client.sendall(b"< hi >")
        for request in (b"< open can0 >", b"< rawmode >"):
            assert self._client.recv(100) == request
            self._client.sendall(b"< ok >")

    def send(self, messages):
        self._client.sendall("".join(map(_element, messages)).encode())

    def hang_up(self):
        """Return what the client sent after the handshake, once it has read everything."""
        self._client.shutdown(socket.SHUT_WR)
        with self._client:
            return self._client.recv(100)

    def close(self):
        self._listener.close()
        if self._client:
            self._client.close()


def _element(message):
    if message.is_error_frame:
        return f"< error {message.arbitration_id:03X} {message.timestamp:.6f} >"
    identifier = f"{message.arbitration_id:0{8 if message.is_extended_id else 3}X}"
    return f"< frame {identifier} {message.timestamp:.6f} {message.data.hex().upper()} >"
