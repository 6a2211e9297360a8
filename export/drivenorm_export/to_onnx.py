"""From a checkpoint to a bundle, refused unless ONNX Runtime computes what torch does."""

import logging
import warnings
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from drivenorm.model.bundle import FORMAT, Contract, Manifest, pack_bundle, unpack_bundle
from drivenorm.model.calibration import Calibration
from drivenorm.model.cycle import Cycle
from drivenorm.model.network import INPUT_NAME, OUTPUT_NAME, Network
from drivenorm_dbc.errors import InputError
from drivenorm_export.calibrate import calibrate
from drivenorm_training.checkpoint import Checkpoint
from drivenorm_training.corpus import simulated_group

_OPSET = 18
_GOLDEN_COUNT = 32
_TOLERANCE = 1e-4


def export_bundle(checkpoint: Checkpoint, cycle: Cycle) -> bytes:
    rng = np.random.default_rng(0)
    groups = (simulated_group(cycle, rng) for _ in range(4))
    features = np.vstack([stretch.features for group in groups for stretch in group.stretches])
    with torch.no_grad():
        expected = checkpoint.network(torch.from_numpy(features)).numpy()
    onnx_model = to_onnx(checkpoint.network, features)
    _check_agreement(Network(onnx_model).run(features), expected)

    golden = rng.choice(len(features), _GOLDEN_COUNT, replace=False)
    manifest = Manifest(
        format=FORMAT,
        contract=Contract(),
        calibration=Calibration(checkpoint.typical_levels, checkpoint.prior_weight, 1, 1, 1),
        training=checkpoint.training,
        cycle_name=cycle.name,
        cycle_speed_kmh=cycle.speed_kmh.tolist(),
        golden_features=features[golden].tolist(),
        golden_outputs=expected[golden].tolist(),
    )
    calibration = calibrate(unpack_bundle(pack_bundle(manifest, onnx_model)))
    packed = pack_bundle(msgspec.structs.replace(manifest, calibration=calibration), onnx_model)
    unpack_bundle(packed)  # what a logger would refuse is never written
    return packed


def to_onnx(network: torch.nn.Module, features: NDArray[np.float32]) -> bytes:
    # The exporter's notes are about torchvision and its own internals.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.from_numpy(features[:_GOLDEN_COUNT]),),
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            dynamic_shapes=({0: "windows"},),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # Stack traces would put this machine's paths into the bundle.
    parts = (
        [model, graph],
        graph.node,
        graph.input,
        graph.output,
        graph.value_info,
        graph.initializer,
    )
    for part in chain[Any](*parts):
        del part.metadata_props[:]
    return bytes(model.SerializeToString())


def _check_agreement(outputs: NDArray[np.float32], expected: NDArray[np.float32]) -> None:
    if not np.isfinite(expected).all():
        raise InputError("the checkpoint's network gives NaN or infinity. Train it again.")
    if not np.allclose(outputs, expected, _TOLERANCE, _TOLERANCE):
        raise InputError(
            f"ONNX Runtime differs from torch by up to {np.abs(outputs - expected).max():.2g}, "
            "so no bundle was written. Use the pinned versions of torch, onnx and onnxruntime."
        )
