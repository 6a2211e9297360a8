"""Fitting the gAE with Adam: the paper's three-term loss, plus the anchor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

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
_DOUBT_WEIGHT = 0.03
_RESTRAINT_WEIGHT = 0.8  # less fits the simulator better, and real drivers worse
_HUBER_LOG = 0.4  # a stretch further off than this may just hold no evidence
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
    first_twins: Tensor  # the stretches whose next is the same drive

    @classmethod
    def of(cls, groups: Sequence[Group]) -> Self:
        stretches = [stretch for group in groups for stretch in group.stretches]
        columns = (
            [stretch.features for stretch in stretches],
            [stretch.energy for stretch in stretches],
            [at * BAND_COUNT + stretch.band for at, stretch in enumerate(stretches)],
            [np.full(len(group.stretches), at) for at, group in enumerate(groups)],
        )
        starts = np.cumsum([0, *(len(group.stretches) for group in groups[:-1])])
        first_twins = starts[[group.has_twins for group in groups]]
        joined = (torch.from_numpy(np.concatenate(column)) for column in columns)
        features, energy, cell, group = joined
        return cls(features, energy, cell, group, torch.from_numpy(first_twins))


class Scores(NamedTuple):
    """One value for each stretch."""

    log_aggin: Tensor
    log_effort: Tensor
    doubt: Tensor


def score_stretches(checkpoint: Checkpoint, batch: Batch) -> tuple[Scores, Encoding]:
    """Score each stretch as the logger's running sums do."""
    encoding = checkpoint.network.encode(batch.features)
    weight = encoding.weight[:, 0] * WINDOW_S
    terms = [
        weight,
        weight * encoding.factor[:, 0] ** 2 * batch.energy,
        weight * encoding.log_effort[:, 0],
        weight.detach() * encoding.doubt[:, 0],  # the interval must not steer the score
    ]
    sums = torch.zeros(len(terms), len(batch.group) * BAND_COUNT)
    sums = sums.index_add(1, batch.cell, torch.stack(terms))
    weights, energies, efforts, doubts = sums.view(len(terms), -1, BAND_COUNT)
    typical, total = torch.tensor(checkpoint.typical_levels), weights.sum(1)
    pooled = (energies / typical).sum(1) / total
    levels = shrunk_level(energies, weights, pooled[:, None] * typical, checkpoint.prior_weight)
    aggin = levels @ torch.tensor(checkpoint.cycle.band_shares, dtype=torch.float32)
    return Scores(aggin.log(), efforts.sum(1) / total, doubts.sum(1) / total.detach()), encoding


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
    scores, encoding = score_stretches(checkpoint, batch)
    paper = encoding.speed_loss + encoding.pedal_loss + encoding.speed_error_kmh.square().mean()
    aggin_target, effort_target = targets[batch.group].T
    return (
        _PAPER_LOSS_WEIGHT * paper
        + _anchor_loss(scores.log_aggin, aggin_target, batch)
        + _EFFORT_WEIGHT * _anchor_loss(scores.log_effort, effort_target, batch)
        + _DOUBT_WEIGHT * _doubt_loss(scores, batch)
        + _RESTRAINT_WEIGHT * _restraint_loss(encoding)
    )


def _anchor_loss(values: Tensor, targets: Tensor, batch: Batch) -> Tensor:
    """Each stretch must meet its group's target, whatever its sensors."""
    twin_gaps = (values[batch.first_twins] - values[batch.first_twins + 1]).abs()
    return smooth_l1_loss(values, targets, beta=_HUBER_LOG) + twin_gaps.sum() / len(values)


def _doubt_loss(scores: Scores, batch: Batch) -> Tensor:
    """The Laplace likelihood of how far each stretch lies from its group's mean."""
    values, counts = scores.log_aggin.detach(), torch.bincount(batch.group)
    means = torch.zeros(len(counts)).index_add(0, batch.group, values) / counts
    scale = (scores.doubt / 2).sqrt()
    return ((values - means[batch.group]).abs() / scale + scale.log()).mean()


def _restraint_loss(encoding: Encoding) -> Tensor:
    """Where a window counts, nTP should stay in proportion to the driver's own pedal."""
    logs, weights = encoding.factor.log(), encoding.weight.detach()
    shares = weights / weights.sum()
    return (shares * (logs - (shares * logs).sum()) ** 2).sum()
