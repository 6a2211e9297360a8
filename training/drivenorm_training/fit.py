"""Fitting the gAE with Adam: the paper's three-term loss, plus the anchor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from drivenorm.pipeline.aggin import shrunk_level
from drivenorm.pipeline.tally import BAND_COUNT
from drivenorm_training.anchor import Anchor
from drivenorm_training.checkpoint import Checkpoint
from drivenorm_training.gae import Encoding
from drivenorm_training.stretches import WINDOW_S, Group

_PAPER_LOSS_WEIGHT = 0.03
_EFFORT_WEIGHT = 0.5
_AGREEMENT_WEIGHT = 1.0
_RESTRAINT_WEIGHT = 0.0
_HUBER_LOG = 0.2  # a stretch further off than this may just hold no evidence
_WEIGHT_DECAY = 0.05


@dataclass(frozen=True)
class Source:
    """Groups of one kind, and how many of them go into each step."""

    groups: Sequence[Group]
    per_step: int


@dataclass(frozen=True)
class Batch:
    features: Tensor
    energy: Tensor
    cell: Tensor  # of each window: its stretch × BAND_COUNT + its band
    group: Tensor  # of each stretch

    @classmethod
    def of(cls, groups: Sequence[Group]) -> Self:
        stretches = [stretch for group in groups for stretch in group.stretches]
        columns = (
            [stretch.features for stretch in stretches],
            [stretch.energy for stretch in stretches],
            [at * BAND_COUNT + stretch.band for at, stretch in enumerate(stretches)],
            [np.full(len(group.stretches), at) for at, group in enumerate(groups)],
        )
        return cls(*(torch.from_numpy(np.concatenate(column)) for column in columns))


def score_stretches(checkpoint: Checkpoint, batch: Batch) -> tuple[Tensor, Tensor, Encoding]:
    """Return each stretch's log AggIn and log effort, as the logger's running sums give them."""
    encoding = checkpoint.network.encode(batch.features)
    weight = encoding.weight[:, 0] * WINDOW_S
    terms = [weight, weight * encoding.factor[:, 0] ** 2 * batch.energy]
    terms.append(weight * encoding.log_effort[:, 0])
    sums = torch.zeros(3, len(batch.group) * BAND_COUNT).index_add(
        1, batch.cell, torch.stack(terms)
    )
    weights, energies, efforts = sums.view(3, -1, BAND_COUNT)
    typical = torch.tensor(checkpoint.typical_levels)
    pooled = (energies / typical).sum(1, keepdim=True) / weights.sum(1, keepdim=True)
    levels = shrunk_level(energies, weights, pooled * typical, checkpoint.prior_weight)
    aggin = levels @ torch.tensor(checkpoint.cycle.band_shares, dtype=torch.float32)
    return aggin.log(), efforts.sum(1) / weights.sum(1), encoding


def fit(
    checkpoint: Checkpoint,
    sources: Sequence[Source],
    anchor: Anchor,
    steps: int,
    learning_rate: float,
    rng: np.random.Generator,
    on_progress: Callable[[float], None],
) -> None:
    """Train the checkpoint's network in place."""
    targets = {
        id(group): (anchor.log_aggin(group), anchor.log_effort(group))
        for source in sources
        for group in source.groups
    }
    parameters = list(checkpoint.network.parameters())
    optimizer = torch.optim.AdamW(parameters, learning_rate, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, total_steps=steps, pct_start=0.1, anneal_strategy="linear"
    )
    for _ in range(steps):
        groups = [
            source.groups[at]
            for source in sources
            if source.groups
            for at in rng.integers(len(source.groups), size=source.per_step)
        ]
        target = torch.tensor([targets[id(group)] for group in groups])
        optimizer.zero_grad()
        torch.autograd.backward(_loss(checkpoint, Batch.of(groups), target))
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        schedule.step()
        on_progress(1 / steps)


def _loss(checkpoint: Checkpoint, batch: Batch, targets: Tensor) -> Tensor:
    log_aggin, log_effort, encoding = score_stretches(checkpoint, batch)
    paper = encoding.speed_loss + encoding.pedal_loss + encoding.speed_error_kmh.square().mean()
    aggin_target, effort_target = targets[batch.group].T
    return (
        _PAPER_LOSS_WEIGHT * paper
        + _RESTRAINT_WEIGHT * (encoding.factor / 0.75).log().square().mean()
        + _anchored(log_aggin, aggin_target, batch.group)
        + _EFFORT_WEIGHT * _anchored(log_effort, effort_target, batch.group)
    )


def _anchored(values: Tensor, targets: Tensor, group: Tensor) -> Tensor:
    """A group's stretches must agree with each other, and with its target where it has one."""
    counts = torch.bincount(group)
    means = (torch.zeros(len(counts)).index_add(0, group, values) / counts)[group]
    targets = torch.where(targets.isnan(), values.detach(), targets)
    agreement = smooth_l1_loss(values, means, beta=_HUBER_LOG)
    return smooth_l1_loss(values, targets, beta=_HUBER_LOG) + _AGREEMENT_WEIGHT * agreement
