"""Where the work runs: this machine's cores or a Dask cluster, behind one `Executor`."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

from drivenorm_dbc.errors import InputError

# Like the built-in `map`: results come in order, so they do not depend on who worked them out.
Map: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_CONNECT_TIMEOUT_S, _WORKER_TIMEOUT_S = 10, 60
_TASKS_AHEAD_PER_WORKER = 16


@contextmanager
def local_workers(count: int | None, task_count: int) -> Iterator[Map]:
    if count is None:
        from dask.system import CPU_COUNT  # which heeds a container's quota

        count = CPU_COUNT
    if (count := min(count, task_count)) == 1:
        yield map
        return
    # Not forked: ONNX Runtime and numba hold locks and threads.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        yield partial(_map_ahead, pool, count)
    except BrokenExecutor:
        raise InputError(
            "a worker process was ended, perhaps for lack of memory. "
            "Run again with fewer --jobs; what was scored is kept."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def dask_workers(address: str) -> Iterator[Map]:
    from distributed import Client, KilledWorker

    try:
        client: Any = Client(  # type: ignore[no-untyped-call]
            address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False
        )
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"{address}: no Dask scheduler answers ({error}). "
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, _WORKER_TIMEOUT_S)
        except TimeoutError:
            raise InputError(f"{address}: has no workers. Run `dask worker {address}`.") from None
        threads = sum(client.nthreads().values())
        try:
            # Not pure, or Dask could answer from an earlier run after a log has changed.
            yield partial(_map_ahead, client.get_executor(pure=False), threads)
        except (KilledWorker, CancelledError) as error:
            raise InputError(
                f"{address}: the cluster gave up ({error}). Run again; what was scored is kept."
            ) from None


def _map_ahead(
    executor: Executor, worker_count: int, function: Callable[[Any], Any], tasks: Iterable[Any]
) -> Iterator[Any]:
    """`Executor.map`, without submitting every task at once and holding every result."""
    pending: deque[Future[Any]] = deque()
    for task in tasks:
        pending.append(executor.submit(function, task))
        if len(pending) > _TASKS_AHEAD_PER_WORKER * worker_count:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker without a traceback
    threading.Thread(target=watch, daemon=True).start()
