"""The gAE in ONNX Runtime."""

import re

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from drivenorm_dbc.errors import InputError

INPUT_NAME, OUTPUT_NAME = "features", "outputs"

# Columns of the network's output, one row for each acceleration.
OUTPUT_NAMES = (
    "motion",  # the log of how hard it was, against the usual in a like one
    "motion_weight",  # the gate, times how much such an acceleration says about the driver
    "pedal",  # the log of its nTP², up to the cycle's constant
    "pedal_weight",  # the gate; zero without the pedal
    "speed_error_kmh",  # the feature speed against the cycle's
    "usual_duration_s",  # what the decoder draws for a usual driver
    "usual_peak_mps2",
)
MOTION, MOTION_WEIGHT, LOG_NTP2, PEDAL_WEIGHT, SPEED_ERROR, USUAL_DURATION, USUAL_PEAK = range(
    len(OUTPUT_NAMES)
)

# Given bytes, ONNX Runtime looks for external data in the working folder, and runs the vendors'
# operators that it was built with. Protobuf stores text as it is, and a model cannot ask for
# either without one of these words.
_NOT_PLAIN_DATA = re.compile(rb"location|com\.microsoft|com\.ms\.internal|org\.pytorch")


class Network:
    def __init__(self, onnx_model: bytes) -> None:
        if found := _NOT_PLAIN_DATA.search(onnx_model):
            raise InputError(
                f"its network names `{found[0].decode()}`. External data and custom operators "
                "are not allowed; write the bundle with `drivenorm export`."
            )
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # The network is too small to share out, and an idle worker thread spins.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # faults reach us as exceptions
        self._session = onnxruntime.InferenceSession(
            onnx_model, options, ["CPUExecutionProvider"], enable_fallback=False
        )

    def run(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        outputs: NDArray[np.float32] = self._session.run(None, {INPUT_NAME: features})[0]
        return outputs


class CheckedNetwork(Network):
    """Raises where a network's output would spoil a trip's sums."""

    def __init__(self, network: Network) -> None:
        self._session = network._session

    def run(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        outputs = super().run(features)
        if outputs.shape != (len(features), len(OUTPUT_NAMES)) or not np.isfinite(outputs).all():
            raise ArithmeticError("its output was not finite, or had the wrong shape")
        return outputs
