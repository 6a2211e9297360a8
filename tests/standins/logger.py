"""`drivenorm run` as a process of its own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from standins import wait_until

DRIVENORM = Path(sys.executable).with_name("drivenorm")


class LoggerProcess:
    def __init__(self, folder, flags, environment=None):
        self.store = folder / "store"
        self._out, self._err = folder / "stdout", folder / "stderr"
        command = [DRIVENORM, "run", "--vehicle", "demo", "--json", "--store", self.store, *flags]
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                ["env", "--default-signal=HUP", *command],  # the tests may run under nohup
                stdout=out,
                stderr=err,
                env=os.environ | (environment or {}),
            )

    @property
    def err(self):
        return self._err.read_text()

    def wait_until(self, condition):
        wait_until(lambda: self.process.poll() is not None or condition())
        assert self.process.poll() is None, self.err

    def stop(self, by=signal.SIGTERM):
        """Send the signal, and return the trips that were printed."""
        self.process.send_signal(by)
        assert self.process.wait(120) == 0, self.err
        return [json.loads(line) for line in self._out.read_text().splitlines()]

    def kill(self):
        self.process.kill()
        self.process.wait()
