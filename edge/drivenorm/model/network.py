"""The gAE in ONNX Runtime."""

import re
from collections.abc import Callable

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from drivenorm_dbc.errors import InputError

INPUT_NAME, OUTPUT_NAME = "features", "outputs"

# Columns of the network's output, one row for each window.
OUTPUT_NAMES = (
    "factor",  # nTP is the driver's pedal times this
    "weight",  # the gate, times how much the window says about the driver
    "log_effort",  # pedal energy against what following the cycle would take
    "doubt",  # the variance of log AggIn that normalizing leaves in such driving
    "speed_error_kmh",  # the feature speed against the cycle's
    "novelty",  # the decoder's mean squared error
)
FACTOR, WEIGHT, LOG_EFFORT, DOUBT, SPEED_ERROR, NOVELTY = range(len(OUTPUT_NAMES))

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

    def bind(self, buffer: NDArray[np.float32]) -> Callable[[int], NDArray[np.float32]]:
        """Return a function that runs the first rows of `buffer`. Its result is overwritten."""
        # A live tick is one row. Binding that row once halves the cost of each call.
        one_output = np.zeros((1, len(OUTPUT_NAMES)), np.float32)
        binding = self._session.io_binding()
        binding.bind_input(INPUT_NAME, "cpu", 0, np.float32, buffer[:1].shape, buffer.ctypes.data)
        binding.bind_output(
            OUTPUT_NAME, "cpu", 0, np.float32, one_output.shape, one_output.ctypes.data
        )

        def run_first(count: int) -> NDArray[np.float32]:
            if count > 1:
                return self.run(buffer[:count])
            self._session.run_with_iobinding(binding)
            return one_output

        return run_first


class CheckedNetwork(Network):
    """Raises where a network's output would spoil a trip's sums."""

    def __init__(self, network: Network) -> None:
        self._session = network._session

    def bind(self, buffer: NDArray[np.float32]) -> Callable[[int], NDArray[np.float32]]:
        run_first = super().bind(buffer)

        def run_checked(count: int) -> NDArray[np.float32]:
            outputs = run_first(count)
            if outputs.shape != (count, len(OUTPUT_NAMES)) or not np.isfinite(outputs).all():
                raise ArithmeticError("its output was not finite, or had the wrong shape")
            return outputs

        return run_checked
