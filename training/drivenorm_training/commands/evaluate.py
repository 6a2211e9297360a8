"""Measure how fair a model's score is, beside simpler scores.

It always runs 18 simulated drivers on five roads, behind other vehicles and in free traffic, and
also each ROOT given: a folder with one folder of drives for each driver.
"""

import argparse
from pathlib import Path

from drivenorm.cli.console import note, print_json, progress
from drivenorm.cli.options import (
    add_json_option,
    add_model_option,
    add_seed_option,
    add_signal_options,
    chosen_plan,
    within,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("roots", nargs="*", type=Path, metavar="ROOT")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--minutes", type=within(float, 5, 240), default=30, help="for each road")
    parser.add_argument(
        "--other-seeds",
        nargs="+",
        type=Path,
        default=[],
        metavar="BUNDLE",
        help="the same recipe trained with other seeds, to measure how far they differ",
    )
    add_model_option(parser)
    add_seed_option(parser)
    add_signal_options(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    from drivenorm.files import replacing
    from drivenorm.model.bundle import load_model
    from drivenorm_training.evaluation.quality import ScoredStudy
    from drivenorm_training.evaluation.report import invariance_section, plot_study, study_section
    from drivenorm_training.evaluation.studies import recorded_study, simulated_study

    model, others = load_model(args.model), [load_model(path) for path in args.other_seeds]
    plan, duration_s = chosen_plan(args), 60 * args.minutes
    studies = [simulated_study(duration_s, args.seed, has_leaders) for has_leaders in (True, False)]
    studies += [recorded_study(root, plan) for root in args.roots]
    paragraphs = [f"# Quality of model {model.identity}"]
    with progress("evaluating") as advance:
        for number, study in enumerate(studies):
            scored = ScoredStudy.of(study, model)
            paragraphs += study_section(scored, model, others)
            plot_study(args.output / f"study-{number}.png", scored)
            paragraphs.append(f"![Scores by driver](study-{number}.png)")
            if not number:
                paragraphs += invariance_section(scored, model, duration_s, args.seed)
            for name in scored.scores if args.json else ():
                print_json({"study": scored.name, **vars(scored.quality(name))})
            advance(1 / len(studies))
    text = "\n\n".join(paragraphs)
    with replacing(args.output / "quality.md") as file:
        file.write(f"{text}\n".encode(errors="replace"))
    if not args.json:
        print(text)
    note(f"Wrote {args.output / 'quality.md'} and its figures.")
