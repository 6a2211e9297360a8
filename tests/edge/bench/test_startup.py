import subprocess
import sys


def test_the_timed_start_loads_no_more_than_the_logger():
    command = [sys.executable, "-X", "importtime", "-m", "drivenorm.bench.startup"]
    done = subprocess.run(
        command, input='{"vehicle": "demo"}', capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "drivenorm.live.service" in loaded
    assert "pandas" not in loaded
