"""Trying a bundle in a process of its own, where a crash or a hang harms nothing."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from drivenorm_dbc.errors import InputError

MAX_WINDOW_S = 0.005  # a twentieth of a tick

_MAX_WINDOWS = 32


def self_test(bundle: Path) -> str:
    """Return the model's identity, or raise InputError."""
    command = [sys.executable, "-P", "-m", __name__, str(bundle)]
    ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if ended.returncode:
        lines = ended.stderr.splitlines() or [f"the process died with status {ended.returncode}."]
        raise InputError(lines[-1])
    return ended.stdout.strip()


def _try_bundle(bundle: Path) -> str:
    import numpy as np

    from drivenorm.model.bundle import GOLDEN_TOLERANCE, unpack_bundle

    model = unpack_bundle(bundle.read_bytes())  # which runs the golden vectors as one batch
    features = np.array(model.manifest.golden_features[:_MAX_WINDOWS], np.float32)
    buffer = features[:1].copy()
    run_first, costs_s = model.network.bind(buffer), []
    for window, expected in zip(features, model.manifest.golden_outputs, strict=False):
        buffer[0] = window
        start_s = time.thread_time()  # CPU time, since a busy logger is not the model's fault
        outputs = run_first(1)
        costs_s.append(time.thread_time() - start_s)
        if not np.allclose(outputs, expected, GOLDEN_TOLERANCE, GOLDEN_TOLERANCE):
            raise InputError("it does not reproduce its golden vectors one window at a time.")
    if (cost_s := statistics.median(costs_s)) > MAX_WINDOW_S:
        raise InputError(
            f"a window takes {1000 * cost_s:.0f} ms, and the limit is {1000 * MAX_WINDOW_S:g} ms. "
            "Publish a smaller model."
        )
    return model.identity


if __name__ == "__main__":
    try:
        print(_try_bundle(Path(sys.argv[1])))
    except InputError as error:
        sys.exit(" ".join(str(error).split()))
