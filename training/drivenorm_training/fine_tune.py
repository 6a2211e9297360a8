"""Adapting a trained model to a user's own trips, and finding out whether that helped."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from drivenorm_dbc.errors import InputError
from drivenorm_training.anchor import Anchor
from drivenorm_training.checkpoint import Checkpoint
from drivenorm_training.corpus import with_brisker_copies
from drivenorm_training.fit import Batch, Source, fit, score_stretches
from drivenorm_training.metrics import intraclass_correlation, within_deviation
from drivenorm_training.recipe import Budget, simulated_sources
from drivenorm_training.stretches import Group

FULL, QUICK = Budget(400, 1500), Budget(40, 150)

_MIN_TRIPS = 4
_HELD_OUT_SHARE = 0.3
_LEARNING_RATE = 5e-4


@dataclass(frozen=True)
class Agreement:
    """How well the parts of each held-out trip agree on its score."""

    deviation: float  # of log AggIn between the parts of one trip
    icc: float


@dataclass(frozen=True)
class Verdict:
    trained_trips: int
    held_out_trips: int
    before: Agreement
    after: Agreement

    @property
    def is_better(self) -> bool:
        # Both, since scoring everybody alike would also shrink the deviation.
        return self.after.deviation < self.before.deviation and self.after.icc >= self.before.icc


def fine_tune(
    start: Checkpoint,
    trips: Sequence[list[Group]],
    budget: Budget,
    seed: int,
    on_progress: Callable[[float], None],
) -> tuple[Checkpoint, Verdict]:
    if len(trips) < _MIN_TRIPS:
        raise InputError(
            f"fine-tuning needs {_MIN_TRIPS} trips of five minutes or more, so that some can be "
            f"held out, and the data has {len(trips)}. Add logs."
        )
    rng = np.random.default_rng(seed)
    shuffled = [trips[at] for at in rng.permutation(len(trips))]
    cut = max(round(_HELD_OUT_SHARE * len(trips)), 2)
    held_out, own = (
        [g for trip in part for g in trip] for part in (shuffled[:cut], shuffled[cut:])
    )

    # Simulated drivers stay in the mix: they hold the scale, and the styles that the fleet lacks.
    sources = simulated_sources(budget.simulated_drivers, start.cycle, rng)
    anchor = Anchor.from_groups(sources[0].groups, start.cycle)
    training = {**start.training, "fine_tuned_trips": len(trips) - cut, "fine_tune_seed": seed}
    tuned = replace(start, network=copy.deepcopy(start.network), training=training)
    sources.append(Source(with_brisker_copies(own, rng), 8))
    fit(tuned, sources, anchor, budget.steps, _LEARNING_RATE, rng, on_progress)
    before, after = _agreement(start, held_out), _agreement(tuned, held_out)
    return tuned, Verdict(len(trips) - cut, cut, before, after)


@torch.no_grad()
def _agreement(checkpoint: Checkpoint, groups: Sequence[Group]) -> Agreement:
    scored = (score_stretches(checkpoint, Batch.of([group]))[0] for group in groups)
    scores = [each.log_aggin.exp().tolist() for each in scored]
    return Agreement(within_deviation(scores), intraclass_correlation(scores))
