"""Score recorded CAN logs or decoded tables.

A folder is one input: its files in time order, with trips running across file ends.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from drivenorm.cli.console import print_json, progress, report_error, warn
from drivenorm.cli.options import add_json_option, add_model_option, add_signal_options, chosen_plan
from drivenorm.cli.results import print_result
from drivenorm_dbc.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH")
    add_signal_options(parser)
    add_model_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    from drivenorm.api import load_model, score_recording
    from drivenorm.sources.recording import Recording

    plan, model = chosen_plan(args), load_model(args.model)
    status = 0
    for at, path in enumerate(args.paths):
        try:
            with progress(path) as advance:
                result = score_recording(Recording(Path(path), plan, advance), model)
        except InputError as error:  # one bad file must not cost the others their scores
            report_error(str(error))
            status = 1
            continue
        result = replace(result, path=path)
        for warning in result.warnings:
            warn(f"{path}: {warning}")
        if args.json:
            print_json(result.to_dict())
        else:
            print(end="\n" if at else "")
            print_result(result)
    return status
