"""Trip summaries from the store's outbox to an MQTT broker.

A trip leaves the outbox only after the broker has accepted it, so it may be sent twice, and is
never dropped. paho's thread only queues what it hears; the caller does the rest.
"""

import json
import queue
import ssl
import sys
import time
from collections.abc import Callable
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from drivenorm.live.config import UplinkSettings
from drivenorm.store.records import TripRecord
from drivenorm_dbc.errors import InputError

FORMAT = 1

_KEEPALIVE_S = 30
_LAST_RETRY_S = 30
_RETRY_REFUSED_S = 600  # a refusal lasts until someone acts, and mobile data costs money


class Uplink:
    def __init__(self, settings: UplinkSettings, warn: Callable[[str], None]) -> None:
        port = settings.port or (8883 if settings.tls else 1883)
        self.name = f"broker {settings.host}:{port}"
        self.fault: str | None = None
        self._settings = settings
        self._warn = warn
        self._in_flight: dict[int, str] = {}
        self._answers: queue.SimpleQueue[tuple[int, ReasonCode]] = queue.SimpleQueue()
        self._reported_fault: str | None = None
        self._quiet_until_s = 0.0
        # Version 5, because an older broker acknowledges even what it refuses.
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5
        )
        _secure(client, settings)
        client.on_publish = lambda _c, _u, mid, reason, _p: self._answers.put((mid, reason))
        client.on_connect = lambda _c, _u, _f, reason, _p: self._note_answer(reason)
        client.on_connect_fail = lambda _c, _u: self._note_failure()
        client.reconnect_delay_set(1, _LAST_RETRY_S)
        client.connect_async(settings.host, port, _KEEPALIVE_S)
        client.loop_start()

    @property
    def is_connected(self) -> bool:
        return self._client.is_connected()

    @property
    def is_waiting(self) -> bool:
        return bool(self._in_flight)

    def send(self, records: list[TripRecord]) -> None:
        """paho sends again whatever is unanswered when a connection breaks."""
        if time.monotonic() < self._quiet_until_s:
            return
        for record in records:
            if record.id not in self._in_flight.values():
                fields = {"format": FORMAT, "device": self._settings.device} | record.to_dict()
                sent = self._client.publish(self._settings.topic, json.dumps(fields), qos=1)
                self._in_flight[sent.mid] = record.id

    def take_delivered(self) -> set[str]:
        """Return the ids that the broker has accepted since the last call."""
        delivered = set()
        while not self._answers.empty():
            mid, reason = self._answers.get()
            trip_id = self._in_flight.pop(mid)
            self._note_answer(reason)
            if reason.is_failure:
                self._quiet_until_s = time.monotonic() + _RETRY_REFUSED_S
            else:
                delivered.add(trip_id)
        if self.fault and self.fault != self._reported_fault:
            self._warn(f"{self.name}: {self.fault} Trips wait in the store.")
        self._reported_fault = self.fault
        return delivered

    def close(self) -> None:
        self._client.disconnect()  # which ends paho's thread

    def _note_answer(self, reason: ReasonCode) -> None:
        refusal = f"refused ({reason}). Check the user, the password and the topic's permissions."
        self.fault = refusal if reason.is_failure else None

    def _note_failure(self) -> None:
        cause = sys.exception()  # paho passes no cause, but calls from its except clause
        self.fault = f"no connection ({cause}). Check the address, the certificates and the clock."


def _secure(client: Client, settings: UplinkSettings) -> None:
    try:
        if settings.tls:
            context = ssl.create_default_context(cafile=settings.ca_file)
            if settings.cert_file:
                context.load_cert_chain(settings.cert_file, settings.key_file, password="")
            client.tls_set_context(context)
    except OSError as error:
        files = ", ".join(filter(None, (settings.ca_file, settings.cert_file, settings.key_file)))
        raise InputError(f"{files}: {error.strerror}. Give unencrypted PEM files.") from None
    if settings.username:
        path = settings.password_file
        password = Path(path).read_text("utf-8-sig", "replace").rstrip("\r\n") if path else None
        client.username_pw_set(settings.username, password)
