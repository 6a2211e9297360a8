"""How a model is trained from nothing: which data, how much, and for how long."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from drivenorm.model.cycle import Cycle
from drivenorm_training.anchor import Anchor
from drivenorm_training.checkpoint import Checkpoint
from drivenorm_training.corpus import (
    cycle_group,
    simulated_group,
    traced_group,
    with_brisker_copies,
)
from drivenorm_training.fit import Source, fit
from drivenorm_training.gae import GatedAutoEncoder
from drivenorm_training.stretches import Group

_PRIOR_WEIGHT = 1000.0
_LEARNING_RATE = 6e-3
_SIMULATING_SHARE = 0.25  # of the time, for the progress bar


@dataclass(frozen=True)
class Budget:
    simulated_drivers: int
    steps: int


FULL, QUICK = Budget(2000, 8000), Budget(60, 250)


def simulated_sources(
    driver_count: int,
    cycle: Cycle,
    rng: np.random.Generator,
    traces_by_driver: Sequence[list[NDArray[np.float64]]] = (),
    on_progress: Callable[[float], None] = lambda share: None,
) -> list[Source]:
    simulated = []
    for _ in range(driver_count):
        simulated.append(simulated_group(cycle, rng))
        on_progress(1 / driver_count)
    on_cycle = [cycle_group(cycle, rng) for _ in range(driver_count // 10)]
    traced = [
        traced_group(traces_by_driver[at % len(traces_by_driver)], cycle, rng)
        for at in range(driver_count // 5 if traces_by_driver else 0)
    ]
    return [
        Source([group for group in groups if group.stretches], per_step)
        for groups, per_step in ((simulated, 10), (on_cycle, 1), (traced, 1))
    ]


def train_from_scratch(
    recorded: Sequence[Group],
    traces_by_driver: Sequence[list[NDArray[np.float64]]],
    cycle: Cycle,
    budget: Budget,
    seed: int,
    on_progress: Callable[[float], None],
) -> Checkpoint:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    sources = simulated_sources(
        budget.simulated_drivers,
        cycle,
        rng,
        traces_by_driver,
        lambda share: on_progress(share * _SIMULATING_SHARE),
    )
    anchor = Anchor.from_groups(sources[0].groups, cycle)
    training: dict[str, str | int | float] = {
        "seed": seed,
        "steps": budget.steps,
        "simulated_drivers": budget.simulated_drivers,
        "recorded_stretches": sum(len(group.stretches) for group in recorded),
        "speed_only_drivers": len(traces_by_driver),
    }
    levels = tuple(anchor.typical_levels.tolist())
    checkpoint = Checkpoint(GatedAutoEncoder(), cycle, levels, _PRIOR_WEIGHT, training)
    fit(
        checkpoint,
        [*sources, Source(with_brisker_copies(recorded, rng), 2)],
        anchor,
        budget.steps,
        _LEARNING_RATE,
        rng,
        lambda share: on_progress(share * (1 - _SIMULATING_SHARE)),
    )
    return checkpoint
