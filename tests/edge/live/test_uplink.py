import json
import time
from contextlib import closing

import pytest

from drivenorm.live.buses.source import Reception
from drivenorm.live.config import Settings, UplinkSettings
from drivenorm.live.doctor import examine
from drivenorm.live.service import Service
from drivenorm.store.reader import read_trips
from standins import wait_until
from standins.broker import MOSQUITTO, Broker, make_certificate
from standins.vehicle import drive, receptions

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")


@pytest.fixture
def broker(tmp_path):
    with closing(Broker(tmp_path / "broker")) as running:
        yield running


class Van(Service):
    """The service, stepped by hand."""

    def __init__(self, store, uplink):
        uplink = UplinkSettings(**uplink) if uplink else None
        bus = {"interface": "virtual", "channel": "van", "vehicle": "demo"}
        super().__init__(Settings(store=str(store), uplink=uplink, **bus), lambda record: None)
        self.now_s = time.time() // 1

    def drive(self):
        for reception, self.now_s in receptions(drive(), 60, self.now_s - 1.7e9):  # noqa: B020
            self.step(reception, self.now_s)

    def park(self):
        self.now_s += 400
        self.step(Reception(), self.now_s)

    def park_until(self, condition):
        wait_until(lambda: self.park() or condition())


def test_every_summary_outlasts_an_outage_and_a_power_cut(broker, tmp_path, capsys):
    with Van(tmp_path, None) as van:
        van.drive()
        van.park()
    with Van(tmp_path, broker.settings) as van:
        van.drive()
        van.park_until(lambda: broker.summaries)
        broker.stop()
        van.drive()
        van.park_until(lambda: "Trips wait in the store" in capsys.readouterr().err)
        van.drive()
    with Van(tmp_path, broker.settings) as van:
        van.drive()
        van.park()
        broker.start()
        van.park_until(lambda: len({summary["id"] for summary in broker.summaries}) == 4)
        van.park_until(lambda: not van._store.outbox(1))

    before_uplink, *trips = read_trips(tmp_path)
    received = {summary["id"]: summary for summary in broker.summaries}
    assert list(received) == [trip.id for trip in trips]
    assert before_uplink.id not in received
    assert [trip.status for trip in trips] == ["closed", "closed", "recovered", "closed"]
    for trip in trips:
        fields = json.loads(json.dumps(trip.to_dict()))
        assert all(fields[name] for name in ("aggin", "grade", "accelerations", "situations"))
        assert received[trip.id] == fields | {"device": "van-7", "format": 1}


def test_a_summary_that_the_broker_refuses_stays_in_the_outbox(broker, tmp_path, capsys):
    with Van(tmp_path, broker.settings | {"topic": "forbidden"}) as van:
        van.drive()
        van.park_until(lambda: "Not authorized" in capsys.readouterr().err)
    with Van(tmp_path, broker.settings) as van:
        van.park_until(lambda: broker.summaries)
    assert broker.summaries[0]["id"] == read_trips(tmp_path)[0].id


def test_an_unknown_certificate_or_a_wrong_password_gets_no_connection(broker, tmp_path):
    def finding(**changed):
        *_, last = examine(Settings(uplink=UplinkSettings(**broker.settings | changed)), 0)
        return f"{last.status} {last.message}"

    assert finding().startswith("ok")
    assert "CERTIFICATE_VERIFY_FAILED" in finding(ca_file=str(make_certificate(tmp_path, "other")))
    assert "refused (Not authorized)" in finding(password_file=None)
    assert "absent.pem: No such file" in finding(ca_file=str(tmp_path / "absent.pem"))
