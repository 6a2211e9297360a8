import os
import subprocess
import sys


def test_onnx_runtime_loads_with_its_telemetry_off():
    script = (
        "import os, sys, drivenorm;"
        "assert 'onnxruntime' not in sys.modules;"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    unset = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([sys.executable, "-c", script], env=unset, check=True)
