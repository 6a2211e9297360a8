"""Seeing when a model's network runs, which keeps clocks out of the pipeline."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from drivenorm.model.network import Network
from drivenorm.model.parts import Model


class _WatchedNetwork(Network):
    def __init__(
        self, network: Network, before: Callable[[], None], after: Callable[[], None]
    ) -> None:
        self._network, self._before, self._after = network, before, after

    def run(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        self._before()
        outputs = self._network.run(features)
        self._after()
        return outputs


def watched(
    model: Model, before: Callable[[], None], after: Callable[[], None] = lambda: None
) -> Model:
    """The same model, with a call before and after each run of its network."""
    return replace(model, network=_WatchedNetwork(model.network, before, after))
