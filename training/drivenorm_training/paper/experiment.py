"""Every method, run on every driver."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from drivenorm.model.bundle import Model
from drivenorm.pipeline.signals import Rows
from drivenorm_training.evaluation.studies import Drive, simulated_study
from drivenorm_training.paper.model_based import fit_driver
from drivenorm_training.paper.networks import (
    Adversarial,
    Convolutional,
    Gated,
    Variational,
    fit_network,
)
from drivenorm_training.paper.normalizer import Normalized, Normalizer, Task, pretrained, raw

RAW, MODEL_BASED, PUBLISHED, PRODUCT = "raw", "model-based", "published gAE", "drivenorm gAE"


@dataclass(frozen=True)
class Budget:
    drive_s: float
    max_iterations: int
    seed_count: int


FULL, QUICK = Budget(1800, 600, 4), Budget(600, 4, 2)


class Run(NamedTuple):
    """One method on one driver. Times are CPU time."""

    normalized: Normalized
    losses: list[float]
    training_s: float
    testing_s: float


@dataclass(frozen=True)
class Experiment:
    """Each list of runs has one for each driver, in the order of `drivers`."""

    model: Model
    budget: Budget
    seed: int
    drivers: list[Drive]  # each driver's first drive
    all_roads: dict[str, list[Run]]  # by method
    one_road: dict[str, list[Run]]  # the roads are dealt out to the drivers in turn
    depths: dict[int, list[Run]]  # the published gAE, by its count of hidden layers
    seeds: list[list[Run]]  # the published gAE

    @classmethod
    def run(cls, model: Model, budget: Budget, seed: int, advance: Callable[[float], None]) -> Self:
        study = simulated_study(budget.drive_s, seed)
        drives = [list(own) for _, own in groupby(study.drives, lambda drive: drive.driver)]
        all_roads = [[drive.samples for drive in own] for own in drives]
        one_road = [[own[at % len(own)]] for at, own in enumerate(all_roads)]
        methods = normalizers(model)
        other_depths, other_seeds = (4, 6), range(seed + 1, seed + budget.seed_count)
        run_count = len(drives) * (2 * len(methods) + len(other_depths) + len(other_seeds))

        def runs(method: Normalizer, data: list[list[Rows]], seed: int = seed) -> list[Run]:
            done = []
            for own in data:
                done.append(run_once(method, Task(own, model.cycle, budget.max_iterations), seed))
                advance(1 / run_count)
            return done

        by_method = {name: runs(method, all_roads) for name, method in methods.items()}
        published = by_method[PUBLISHED]
        return cls(
            model,
            budget,
            seed,
            [own[0] for own in drives],
            by_method,
            {name: runs(method, one_road) for name, method in methods.items()},
            {2: published} | {depth: runs(_published(depth), all_roads) for depth in other_depths},
            [published, *(runs(methods[PUBLISHED], all_roads, other) for other in other_seeds)],
        )


def normalizers(model: Model) -> dict[str, Normalizer]:
    return {
        RAW: raw,
        PRODUCT: partial(pretrained, model),
        MODEL_BASED: fit_driver,
        PUBLISHED: _published(2),
        "CNN": partial(fit_network, Convolutional),
        "VAE": partial(fit_network, Variational),
        "GAN": partial(fit_network, Adversarial),
    }


def run_once(method: Normalizer, task: Task, seed: int) -> Run:
    # Every driver's network starts from the same weights, so only the driving sets them apart.
    torch.manual_seed(seed)
    start_s = time.process_time()
    fit = method(task)
    fitted_s = time.process_time()
    return Run(fit.normalize(), fit.losses, fitted_s - start_s, time.process_time() - fitted_s)


def scores(runs: Sequence[Run]) -> NDArray[np.float64]:
    return np.array([run.normalized.aggin for run in runs])


def _published(hidden_layers: int) -> Normalizer:
    return partial(fit_network, partial(Gated, hidden_layers=hidden_layers))
