"""The cluster is real: a scheduler and two workers, each a process that listens on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest
from distributed import Client, WorkerPlugin

from drivenorm_dbc.errors import InputError
from drivenorm_fleet.scoring import batch, workers
from fleets import contents

LOOPBACK_ONLY = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    contact = folder / "scheduler.json"
    with ExitStack() as stack:

        def start(*args):
            command = [sys.executable, "-m", "dask", *args, *LOOPBACK_ONLY]
            process = subprocess.Popen([*command, "--scheduler-file", contact], cwd=folder)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        processes = [start("worker", "--no-nanny", "--nthreads", "2") for _ in range(2)]
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        address = json.loads(contact.read_text())["address"]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        for process in (scheduler, *processes):
            sockets = psutil.Process(process.pid).net_connections()
            assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        yield client, processes


def test_two_processes_write_the_same_bytes_as_one(cli, depot, depot_output, tmp_path):
    assert cli("fleet", depot, "-o", tmp_path, "--jobs", 2).status == 0
    assert contents(tmp_path) == contents(depot_output)


def test_a_cluster_writes_the_same_bytes(cli, cluster, depot, depot_output, tmp_path):
    client, _ = cluster
    outcome = cli("fleet", depot, "-o", tmp_path, "--scheduler", client.scheduler.address)
    assert "newcomer/photo.jpg: left out" in outcome.err
    assert contents(tmp_path) == contents(depot_output)
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_workers_with_other_code_are_refused(cli, cluster, depot, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "code_digest", lambda: "newer")
    outcome = cli("fleet", depot, "-o", tmp_path, "--scheduler", cluster[0].scheduler.address)
    assert (outcome.status, "another version of drivenorm" in outcome.err) == (1, True)


def test_a_worker_that_is_ended_midway_changes_nothing(cli, cluster, depot, depot_output, tmp_path):
    class EndTheFirstToScoreADriver(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "memory" and "_score" in key:
                marker.touch(exist_ok=False)  # raises in the other worker
                os.kill(os.getpid(), signal.SIGKILL)

    (client, processes), marker = cluster, tmp_path / "ended"
    client.register_plugin(EndTheFirstToScoreADriver())
    cli("fleet", depot, "-o", tmp_path / "out", "--scheduler", client.scheduler.address)
    assert {process.poll() for process in processes} == {None, -signal.SIGKILL}
    assert contents(tmp_path / "out") == contents(depot_output)


def test_an_address_where_no_scheduler_answers_is_named(cli, depot, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        outcome = cli("fleet", depot, "-o", tmp_path, "--scheduler", address)
    assert (outcome.status, f"{address}: no Dask scheduler answers" in outcome.err) == (1, True)


def test_a_local_worker_that_dies_is_reported():
    with pytest.raises(InputError, match="Run again"), workers.local_workers(2, 2) as run:
        list(run(os._exit, [1, 1]))
