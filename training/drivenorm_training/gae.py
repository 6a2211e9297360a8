"""The gated auto-encoder.

The encoder maps a window of speed and pedal to the features (v, tp). v is to follow the reference
cycle. tp is the driver's own pedal times a bounded factor, which anchors its scale, and the gate
ReLU(a) lets it count only while the vehicle accelerates. The decoder rebuilds the window from
(v, tp) and a small code for what normalizing took out: the road.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from drivenorm.pipeline.windows import (
    AFTER_S,
    BEFORE_S,
    FEATURE_NAMES,
    FIRST_ACCELERATION,
    FIRST_PEDAL_SHAPE,
    SPEED_SCALE_KMH,
)

_WIDTH, _DECODER_WIDTH, _CODE_SIZE = 64, 32, 4
# tanh bounds the logarithms of the factor, the trust, the doubt and the effort.
_LOG_BOUNDS = (math.log(4), 4.0, 4.0, 3.0)
_TYPICAL_DOUBT = 0.03
_COLUMN_COUNTS = [1, 1, 1, FIRST_PEDAL_SHAPE + BEFORE_S - FIRST_ACCELERATION, 1, AFTER_S]
_SPEED_ERRORS = 1 + FIRST_PEDAL_SHAPE - FIRST_ACCELERATION


class Encoding(NamedTuple):
    """One value for each window."""

    factor: Tensor
    weight: Tensor
    log_effort: Tensor
    doubt: Tensor
    speed_error_kmh: Tensor
    squared_errors: Tensor  # of the rebuilt window, one column for each feature

    @property
    def speed_loss(self) -> Tensor:
        return self.squared_errors[:, :_SPEED_ERRORS].mean()

    @property
    def pedal_loss(self) -> Tensor:
        return self.squared_errors[:, _SPEED_ERRORS:].mean()


class GatedAutoEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        window_size = len(FEATURE_NAMES) - FIRST_ACCELERATION + 1
        self.encoder = _perceptron(window_size, _WIDTH, _WIDTH, _WIDTH, 5 + _CODE_SIZE)
        self.decoder = _perceptron(2 + _CODE_SIZE, _DECODER_WIDTH, window_size)
        self.log_bounds: Tensor
        self.register_buffer("log_bounds", torch.tensor(_LOG_BOUNDS), persistent=False)

    def encode(self, features: Tensor) -> Encoding:
        # One cut gives every column, since each operator costs a live tick about a microsecond.
        speed, cycle_speed, gate, before, pedal_now, after = torch.split(
            features, _COLUMN_COUNTS, 1
        )
        # The cycle's speed is kept from the encoder, so one network serves any reference cycle.
        window = torch.cat([speed, before, pedal_now, after], 1)
        logs, speed_error_kmh, code = self.encoder(window).split([4, 1, _CODE_SIZE], 1)
        logs, log_effort = torch.split(torch.tanh(logs) * self.log_bounds, [3, 1], 1)
        factor, trust, doubt = torch.split(logs.exp(), 1, 1)
        weight = trust * torch.relu(gate)
        v = cycle_speed + speed_error_kmh / SPEED_SCALE_KMH
        tp = factor * pedal_now
        error = self.decoder(torch.cat([v, tp, code], 1)) - window
        doubt = _TYPICAL_DOUBT * doubt
        return Encoding(factor, weight, log_effort, doubt, speed_error_kmh, error * error)

    def forward(self, features: Tensor) -> Tensor:
        """The columns that `drivenorm.model.network` names."""
        *outputs, squared_errors = self.encode(features)
        return torch.cat([*outputs, squared_errors.mean(1, keepdim=True)], 1)


def _perceptron(*sizes: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])
