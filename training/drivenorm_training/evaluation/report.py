"""The evaluation as Markdown tables and one figure for each study."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from drivenorm.cli.console import or_dash
from drivenorm.figures import save_figure
from drivenorm.model.parts import Model
from drivenorm_training.evaluation.estimators import GAE, RAW, RELATIVE
from drivenorm_training.evaluation.invariance import changed_score_ratios, vehicle_spreads
from drivenorm_training.evaluation.quality import ScoredStudy
from drivenorm_training.markdown import markdown_table


def study_section(study: ScoredStudy, model: Model, others: Sequence[Model]) -> Iterator[str]:
    drivers = {drive.driver for drive in study.drives}
    yield f"## {study.name}"
    yield f"{len(drivers)} drivers, {len(study.drives)} drives; {study.left_out} had no score."
    qualities = {name: study.quality(name) for name in study.scores}
    yield markdown_table(
        ("Estimator", "ICC", "Scatter", "Styles right", "Road ratio"),
        (
            (
                name,
                f"{q.icc:.3f}",
                f"{q.scatter:.0%}",
                or_dash(q.styles_right, ".0%"),
                or_dash(q.road_ratio, ".2f"),
            )
            for name, q in qualities.items()
        ),
    )
    better = [n for n, q in qualities.items() if n != RELATIVE and q.icc > qualities[GAE].icc]
    yield f"A higher ICC than the gAE's: {', '.join(better) or 'none'}."
    if (right := study.named_styles_right()) is not None:
        yield f"The `style` field is right for {right:.0%} of the drives."
    coverage = study.interval_coverage(model)
    yield f"The 90% interval holds the driver's overall score {coverage:.0%} of the time."
    if others:
        variation = study.seed_variation(others)
        yield f"Between {len(others) + 1} models a drive's score varies by {variation:.1%}."


def invariance_section(
    study: ScoredStudy, model: Model, duration_s: float, seed: int
) -> Iterator[str]:
    yield f"## The same drive, changed ({study.name})"
    yield markdown_table(
        ("AggIn after / before", "Lowest", "5th percentile", "Median", "95th", "Highest"),
        (
            (name, *(f"{ratio:.3f}" for ratio in np.percentile(ratios, [0, 5, 50, 95, 100])))
            for name, ratios in changed_score_ratios(study.drives, model).items()
        ),
    )
    yield "## The same driver in five vehicles (built-in simulator)"
    spreads = np.array(vehicle_spreads(model, duration_s, seed)).T
    yield markdown_table(
        ("Largest departure from the driver's mean", "Median driver", "Worst driver"),
        (
            (name, f"{np.median(spread):.0%}", f"{spread.max():.0%}")
            for name, spread in zip((GAE, RELATIVE), spreads, strict=True)
        ),
    )


def plot_study(path: Path, study: ScoredStudy) -> None:
    """Each drive's raw and normalized score, by driver. A fair score makes tight columns."""
    drivers, columns = np.unique([drive.driver for drive in study.drives], return_inverse=True)
    ranks = np.argsort(
        np.argsort(np.bincount(columns, np.log(study.scores[GAE])) / np.bincount(columns))
    )
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    roads = np.array([drive.road if study.has_roads else "drive" for drive in study.drives])
    for axes, name in zip(figure.subplots(1, 2, sharey=True), (RAW, GAE), strict=True):
        for road in dict.fromkeys(roads):
            scores = np.array(study.scores[name])[roads == road]
            axes.scatter(ranks[columns[roads == road]], scores, s=18, label=road)
        axes.set(title=f"{name}: ICC {study.quality(name).icc:.2f}", yscale="log")
        axes.set_xticks(ranks, drivers, rotation=90, parse_math=False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.suptitle(study.name, parse_math=False)
    save_figure(path, figure, dpi=90)
