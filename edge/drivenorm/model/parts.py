"""A model as the pipeline uses it."""

from dataclasses import dataclass

from drivenorm.model.calibration import Calibration
from drivenorm.model.cycle import Cycle
from drivenorm.model.network import Network


@dataclass(frozen=True)
class Anchor:
    """What fixes the two scales: how a drive that tracks the reference cycle comes out."""

    motion: float = 0.0  # its relative AggIn is 1
    aggin_scale: float = 1.0  # its AggIn is its own mean TP²


@dataclass(frozen=True, eq=False)
class Model:
    identity: str  # the cycle's name and a hash of the bundle
    network: Network
    cycle: Cycle
    calibration: Calibration
    anchor: Anchor
    training: dict[str, str | int | float]  # for people: seed, steps, data
    onnx_model: bytes
    warnings: tuple[str, ...] = ()  # which every result repeats
