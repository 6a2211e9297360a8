"""Train a gAE.

With no DATA it learns from the simulator. With DATA, which needs no style labels, it fine-tunes
the shipped model and reports on held-out trips whether that helped.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from drivenorm.cli.console import note, print_json, print_table, progress
from drivenorm.cli.options import (
    add_json_option,
    add_model_option,
    add_seed_option,
    add_signal_options,
    chosen_plan,
)
from drivenorm_dbc.errors import InputError

if TYPE_CHECKING:
    from drivenorm_training.fine_tune import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="*", type=Path, metavar="DATA", help="logs, tables, folders")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="CHECKPOINT")
    parser.add_argument("--quick", action="store_true", help="a rough model, in seconds")
    parser.add_argument(
        "--from-scratch", action="store_true", help="mix DATA with the simulator; do not fine-tune"
    )
    parser.add_argument(
        "--speeds",
        nargs="+",
        type=Path,
        default=[],
        metavar="PATH",
        help="from scratch: speed-only data, one PATH for each driver",
    )
    parser.add_argument("--cycle", metavar="NAME_OR_CSV", help="the reference; by default ftp72")
    add_model_option(parser)
    add_seed_option(parser)
    add_signal_options(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    from dataclasses import replace

    import torch

    from drivenorm.files import refuse_to_overwrite
    from drivenorm.model.bundle import load_model
    from drivenorm.model.cycle import DEFAULT_CYCLE
    from drivenorm.sources.cycle_file import load_cycle
    from drivenorm.sources.recording import Recording
    from drivenorm_training import fine_tune, recipe
    from drivenorm_training.checkpoint import Checkpoint
    from drivenorm_training.corpus import recorded_trips, speed_traces

    torch.set_num_threads(1)  # the network is small, and threads that share a busy core crawl
    fine_tunes = args.data and not args.from_scratch
    if (args.speeds and fine_tunes) or (args.model and not fine_tunes):
        raise InputError("--model is for fine-tuning on DATA, and --speeds for training anew.")
    refuse_to_overwrite(args.output, *args.data, *args.speeds)
    start = Checkpoint.from_model(load_model(args.model)) if fine_tunes else None
    cycle = start.cycle if start and not args.cycle else load_cycle(args.cycle or DEFAULT_CYCLE)
    plan = chosen_plan(args)
    trips = [trip for path in args.data for trip in recorded_trips(Recording(path, plan), cycle)]
    traces = [speed_traces(Recording(path, plan)) for path in args.speeds]

    with progress("training") as advance:
        if start:
            budget = fine_tune.QUICK if args.quick else fine_tune.FULL
            start = replace(start, cycle=cycle)
            checkpoint, verdict = fine_tune.fine_tune(start, trips, budget, args.seed, advance)
        else:
            budget, verdict = recipe.QUICK if args.quick else recipe.FULL, None
            groups, traces = [g for trip in trips for g in trip], [t for t in traces if len(t) > 1]
            checkpoint = recipe.train_from_scratch(
                groups, traces, cycle, budget, args.seed, advance
            )
    checkpoint.save(args.output)
    note(f"Wrote {args.output}. `drivenorm export` makes a bundle of it.")
    if verdict:
        _report(verdict, args.json)


def _report(verdict: "Verdict", as_json: bool) -> None:
    from dataclasses import asdict

    if as_json:
        print_json({**asdict(verdict), "is_better": verdict.is_better})
        return
    models = {"starting model": verdict.before, "fine-tuned": verdict.after}
    print_table(
        (f"{verdict.held_out_trips} held-out trips", "scatter within a trip", "ICC"),
        [(name, f"{found.deviation:.1%}", f"{found.icc:.3f}") for name, found in models.items()],
    )
    outcome = "beats" if verdict.is_better else "does not beat"
    print(f"The fine-tuned model {outcome} the one that it started from.")
