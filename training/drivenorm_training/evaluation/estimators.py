"""The gAE's score, and the simpler scores that it has to beat."""

import numpy as np

from drivenorm.model.parts import Model
from drivenorm.pipeline.result import Result
from drivenorm.pipeline.signals import BREAK, Rows
from drivenorm.pipeline.stream import Pipeline
from drivenorm_dbc.units import KMH_PER_MPS
from drivenorm_training.anchor import Anchor
from drivenorm_training.corpus import speed_each_second_kmh
from drivenorm_training.stretches import cut_drive, gated_sums

GAE, RELATIVE, RAW = "gAE AggIn", "gAE relative AggIn", "raw AggIn"


def score(samples: Rows, model: Model) -> Result:
    pipeline = Pipeline(model)
    return pipeline.result(pipeline.feed_whole([samples]))


def estimates(samples: Rows, result: Result, model: Model) -> dict[str, float] | None:
    """Every estimator's score for one drive, or None if any has too little to go on."""
    sums = gated_sums(cut_drive(samples, model.cycle))
    if not (result.aggin and result.relative_aggin and result.raw_aggin and result.habits):
        return None
    gate, energy = sums.sum(axis=1)
    anchor = Anchor(model.cycle, np.array(model.calibration.typical_levels))
    scores = {
        GAE: result.aggin,
        RELATIVE: result.relative_aggin,
        RAW: result.raw_aggin,
        "RPA": result.habits.rpa_mps2,
        "95th percentile of v·a": result.habits.va95_w_per_kg,
        "RMS jerk": _rms_jerk_mps3(samples),
        "TP² weighted by ReLU(a)": float(energy / gate),
        "the same in speed bands": anchor.banded_energy(sums),
    }
    return scores if min(scores.values()) > 0 else None


def _rms_jerk_mps3(samples: Rows) -> float:
    speed_mps = speed_each_second_kmh([samples, BREAK]) / KMH_PER_MPS
    return float(np.sqrt(np.nanmean(np.diff(speed_mps, 2) ** 2)))
