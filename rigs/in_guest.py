"""What runs inside the QEMU guest. can1 is the vehicle, and can0 the logger's adapter."""

import fcntl
import json
import math
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

STORE, METRICS, LOG = Path("/data/store"), Path("/run/logger.prom"), Path("/run/logger.log")
FLAGS = f"--interface socketcan --channel can0 --vehicle demo --store {STORE} --json".split()
EXTENDED = 1 << 31
DRIVENORM = sys.executable, "-m", "drivenorm"
RNDRESEEDCRNG = 0x5207


def report(**fields: object) -> None:
    os.write(1, f"\n@{json.dumps(fields)}\n".encode())


def check(has_passed: object, finding: str) -> None:
    report(passed=bool(has_passed), finding=finding)


def link_up(name: str, listen_only: bool) -> None:
    subprocess.run(["ip", "link", "set", name, "down"], check=True)
    settings = f"type can bitrate 500000 listen-only {'on' if listen_only else 'off'}"
    subprocess.run(["ip", "link", "set", name, "up", *settings.split()], check=True)


class Vehicle:
    """Speeds up and slows down for ever, and never stops."""

    def __init__(self, on_driven: Callable[[float], None] = lambda time_s: None) -> None:
        link_up("can1", listen_only=False)
        self._bus = socket.socket(socket.AF_CAN, socket.SOCK_RAW, socket.CAN_RAW)
        self._bus.bind(("can1",))
        self._on_driven = on_driven
        self.paused = threading.Lock()
        threading.Thread(target=self._drive, daemon=True).start()

    def send(self, identifier: int, data: bytes) -> int:
        while True:
            with suppress(OSError):  # the transmit queue is full
                return self._bus.send(struct.pack("=IB3x8s", identifier, 8, data))

    def _drive(self) -> None:
        while True:
            phase = time.monotonic() / 3
            with self.paused:
                self.send(192, struct.pack("<H", round(max(300 * math.sin(phase), 0))))
                self.send(416, struct.pack(">H", round(3500 - 1500 * math.cos(phase))))
            self._on_driven(time.time())
            time.sleep(0.1)


def drive(synchronous: str | None = None) -> None:
    """Run the logger, and report each commit of a trip once the store has acknowledged it."""
    from drivenorm.cli.main import main
    from drivenorm.store import writer
    from drivenorm.store.records import Changes

    def reporting_commit(
        store: writer.StoreWriter,
        changes: Changes,
        commit: Callable[..., bool] = writer.StoreWriter.commit,
    ) -> bool:
        records = list(changes.trips.values())
        if is_done := commit(store, changes):
            for record in records:
                end_s = record.trip.end_s
                report(id=record.id, end_s=end_s, ticks=round(10 * (end_s - record.trip.start_s)))
        return is_done

    writer.StoreWriter.commit = reporting_commit
    writer.SYNCHRONOUS = synchronous or writer.SYNCHRONOUS
    link_up("can0", listen_only=True)
    Vehicle(lambda time_s: report(driven_s=time_s))
    main(["run", *FLAGS])


def list_trips() -> None:
    import numpy as np

    from drivenorm.store.reader import read_samples, read_trips, verify

    verify(STORE)
    times_s = np.concatenate([[], *(ticks[:, 0] for ticks in read_samples(STORE))])
    for record in read_trips(STORE):
        trip = record.trip
        ticks = int(((times_s > trip.start_s - 0.05) & (times_s < trip.end_s + 0.05)).sum())
        aggin = record.result.aggin
        report(id=record.id, status=record.status, end_s=trip.end_s, ticks=ticks, aggin=aggin)


def report_model() -> None:
    from drivenorm.update.ledger import ModelFolder

    faults = []
    models = [model.identity for _, model in ModelFolder(STORE).usable(faults.append)]
    report(active=models[0] if models else None, faults=faults)


def update(release: int, last_step: int | None, is_syncing: bool) -> None:
    """Report the model at hand, update, and wait for the cut after that many syncs and renames."""
    from drivenorm.cli.main import main
    from drivenorm.update import install, selftest

    steps = []

    def counted(call: Callable[..., object]) -> Callable[..., None]:
        def take_step(*arguments: object) -> None:
            call(*arguments)
            steps.append(call)
            if len(steps) == last_step:
                report(steps=len(steps), status=None)
                signal.pause()

        return take_step

    report_model()
    # The self-test writes nothing. The emulator is too slow for its process and its time limit.
    install.self_test, selftest.MAX_WINDOW_S = selftest._try_bundle, math.inf
    os.fsync = counted(os.fsync if is_syncing else lambda descriptor: None)
    os.replace = counted(os.replace)
    flags = f"--from /data/repo-{release} --root /data/root.json --store {STORE} --deadline 1500"
    status = main(["update", *flags.split()])
    report(steps=len(steps), status=status)
    signal.pause()


def metric(name: str) -> float | None:
    lines = METRICS.read_text().splitlines() if METRICS.exists() else []
    return next((float(x.split()[1]) for x in lines if x.startswith(f"drivenorm_{name} ")), None)


def eventually(condition: Callable[[], object], timeout_s: float = 90) -> object:
    give_up_s = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < give_up_s:
        time.sleep(0.3)
    return condition()


def receives() -> object:
    before = metric("frames_total")
    return eventually(lambda: metric("bus_up") and metric("frames_total") > before + 100)


def link_count(name: str) -> int:
    return int(Path(f"/sys/class/net/can0/statistics/{name}").read_text())


def faults() -> None:
    vehicle = Vehicle()
    link_up("can0", listen_only=False)
    refused = subprocess.run([*DRIVENORM, "run", *FLAGS], capture_output=True, text=True)
    print(refused.stderr)
    is_refused = refused.returncode == 1 and "listen-only on" in refused.stderr
    check(is_refused, "a link that acknowledges is refused, with the remedy")

    link_up("can0", listen_only=True)
    doctor = subprocess.run([*DRIVENORM, "doctor", *FLAGS], stdout=subprocess.PIPE, text=True)
    print(doctor.stdout)
    check(doctor.returncode == 0 and "listen-only" in doctor.stdout, "doctor finds nothing wrong")

    command = [*DRIVENORM, "run", *FLAGS, "--metrics-file", METRICS]
    logger = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=LOG.open("w"))
    check(eventually(lambda: metric("signals_up"), 600), "a listen-only link is scored")
    started_s = time.monotonic()
    for fault in (flap, unplug, step_clock, fill_disk):
        fault()
    eventually(lambda: metric("aggin"))
    overflow(logger, vehicle)

    logger.terminate()
    trips = [json.loads(line) for line in logger.communicate()[0].splitlines()]
    print(LOG.read_text(), trips)
    trip, driven_s = trips[-1], time.monotonic() - started_s
    check(logger.returncode == 0 and len(trips) == 1 and trip["aggin"], "all that is one trip")
    is_dated = abs(trip["end_s"] - time.time()) < 30 and abs(trip["duration_s"] - driven_s) < 30
    check(is_dated, "the trip has its true length, and the stepped clock's date")
    check(any("were lost" in text for text in trip["warnings"]), "its result reports the loss")
    check(link_count("tx_packets") == 0, "the adapter sent nothing")
    virtual_link()
    report(done=True)


def virtual_link() -> None:
    """What the emulated cards cannot carry: CAN FD, and the controller's own error frames."""
    from drivenorm.live.buses.opening import open_source
    from drivenorm.live.clock import SteadyClock
    from drivenorm.live.config import Settings

    subprocess.run(["ip", "link", "add", "vcan0", "up", "type", "vcan"], check=True)
    settings = Settings(interface="socketcan", channel="vcan0", vehicle="demo")
    source = open_source(settings, settings.plan(), SteadyClock())
    sender = socket.socket(socket.AF_CAN, socket.SOCK_RAW, socket.CAN_RAW)
    sender.setsockopt(socket.SOL_CAN_RAW, socket.CAN_RAW_FD_FRAMES, 1)
    sender.bind(("vcan0",))
    fuel, bus_off = EXTENDED | 0x18FEF200, socket.CAN_ERR_FLAG | 0x40
    sender.send(struct.pack("=IB3x64s", fuel, 12, bytes(range(12))))
    for identifier in (EXTENDED | 192, socket.CAN_RTR_FLAG | 192, bus_off):
        sender.send(struct.pack("=IB11x", identifier, 8))
    got = source.receive()
    is_kept = got.frames[["key", "length"]].tolist() == [(fuel, 12)]
    check(is_kept and got.frames["data"][0, 11] == 11, "on vcan, only a wanted FD frame is kept")
    check(got.counts.error_frames == 1 and "bus-off" in got.fault, "bus-off is noticed")

    source = open_source(settings, Settings(vehicle="j1939").plan(), SteadyClock())
    speeds = [EXTENDED | 0x18FEF100, EXTENDED | 0x0CFEF127]
    for identifier in (*speeds, EXTENDED | 0x18FEF000, 0x100):
        sender.send(struct.pack("=IB11x", identifier, 8))
    is_kept = source.receive().frames["key"].tolist() == speeds
    check(is_kept, "the kernel passes a J1939 message from any sender, and no other")


def flap() -> None:
    link_up("can0", listen_only=True)
    check(eventually(lambda: metric("outages_total") == 1) and receives(), "a link flap recovers")


def unplug() -> None:
    card = Path("/sys/class/net/can0/device").resolve()
    driver = (card / "driver").resolve()
    (driver / "unbind").write_text(card.name)
    is_noticed = eventually(lambda: metric("bus_up") == 0)
    (driver / "bind").write_text(card.name)
    link_up("can0", listen_only=False)
    is_refused = eventually(lambda: "not listen-only" in LOG.read_text())
    link_up("can0", listen_only=True)
    check(is_noticed and is_refused and receives(), "unplugging recovers, and only when silent")


def step_clock() -> None:
    for step_s in (-3600, 86400):
        time.clock_settime(time.CLOCK_REALTIME, time.time() + step_s)
        check(receives(), f"frames go on after a clock step of {step_s} s")


def fill_disk() -> None:
    filler = Path("/data/filler")
    with filler.open("wb", buffering=0) as file:
        for size in (1 << 20, 1 << 10):
            with suppress(OSError):
                while True:
                    file.write(bytes(size))
    is_noticed = eventually(lambda: "cannot write" in LOG.read_text(), 240) and receives()
    filler.unlink()
    before = metric("commits_total")
    has_recovered = eventually(lambda: metric("store_up") and metric("commits_total") > before)
    check(is_noticed and has_recovered, "scoring goes on with a full disk, and storing recovers")


def overflow(logger: subprocess.Popen[bytes], vehicle: Vehicle) -> None:
    def settled_counts() -> tuple[float | None, ...]:
        time.sleep(10)
        return metric("frames_total"), metric("lost_frames_total"), link_count("rx_packets")

    with vehicle.paused:
        before = settled_counts()
        logger.send_signal(signal.SIGSTOP)
        for _ in range(2000):
            vehicle.send(192, bytes(8))
        for _ in range(50):
            vehicle.send(0x123, bytes(8))
        logger.send_signal(signal.SIGCONT)
        read, lost, arrived = (b - a for a, b in zip(before, settled_counts(), strict=True))
    check(
        lost > 0 and read + lost == arrived - 50,
        f"of {arrived - 50} wanted frames that a stalled logger was sent, it read {read:.0f} and "
        f"counted {lost:.0f} as lost; the kernel filtered 50 others",
    )


SCENARIOS = {
    "drive": drive,
    "unsynced": lambda: drive("OFF"),
    "list": list_trips,
    "faults": faults,
    "update": update,
    "model": report_model,
}


def load() -> None:
    """Do what is slow and needs no disk, before the guest's state is saved."""
    from drivenorm import load_model
    from drivenorm.live.config import Settings
    from drivenorm.live.recorder import warm_up

    for name in ("cli.main", "commands.run", "commands.update", "live.service", "update.install"):
        import_module(f"drivenorm.{name}")
    warm_up(Settings(vehicle="demo").plan(), load_model())


def run_scenario() -> None:
    while not select.select([sys.stdin], [], [], 0.2)[0]:
        report(waiting=True)
    now_s, scenario, *parameters = json.loads(line := input())
    time.clock_settime(time.CLOCK_REALTIME, now_s)
    with Path("/dev/urandom").open("wb", buffering=0) as pool:  # or each start draws the same ids
        pool.write(line.encode())
        fcntl.ioctl(pool, RNDRESEEDCRNG)
    subprocess.run(["/tools/mount", "/dev/vdb", "/data"], check=True)
    SCENARIOS[scenario](*parameters)


load()
if "--load-only" not in sys.argv:
    run_scenario()
