"""A trained gAE with all that is needed to export it, and the file that holds one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import onnx
import torch

from drivenorm.files import replacing
from drivenorm.model.bundle import Model
from drivenorm.model.cycle import Cycle
from drivenorm_dbc.errors import InputError
from drivenorm_training.gae import GatedAutoEncoder

_FORMAT = 1


@dataclass(frozen=True)
class Checkpoint:
    network: GatedAutoEncoder
    cycle: Cycle
    typical_levels: tuple[float, ...]
    prior_weight: float
    training: dict[str, str | int | float]

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Take the weights back out of a bundle, to train them further."""
        network = GatedAutoEncoder()
        stored = onnx.load_from_string(model.onnx_model).graph.initializer
        weights = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in stored}
        network.load_state_dict({name: weights[name] for name in network.state_dict()})
        levels, prior = model.calibration.typical_levels, model.calibration.prior_weight
        return cls(network, model.cycle, levels, prior, model.manifest.training)

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"{path}: no such checkpoint. `drivenorm train` writes one.")
        try:
            stored = torch.load(path, weights_only=True)
            if stored["format"] != _FORMAT:
                raise ValueError(f"its format is {stored['format']}, not {_FORMAT}")
            network = GatedAutoEncoder()
            network.load_state_dict(stored["weights"])
            cycle = Cycle(stored["cycle_name"], np.array(stored["cycle_speed_kmh"]))
            levels = tuple(stored["typical_levels"])
            return cls(network, cycle, levels, stored["prior_weight"], stored["training"])
        except Exception as error:  # torch.load has no base class for its faults
            raise InputError(
                f"{path}: damaged, or not a checkpoint from `drivenorm train` "
                f"({type(error).__name__}: {str(error)[:60]}). Train it again."
            ) from None

    def save(self, path: Path) -> None:
        stored = {
            "format": _FORMAT,
            "weights": self.network.state_dict(),
            "cycle_name": self.cycle.name,
            "cycle_speed_kmh": self.cycle.speed_kmh.tolist(),
            "typical_levels": self.typical_levels,
            "prior_weight": self.prior_weight,
            "training": self.training,
        }
        with replacing(path) as file:
            torch.save(stored, file)
