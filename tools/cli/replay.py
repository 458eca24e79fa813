"""`gazed replay`."""

import argparse
import dataclasses
from pathlib import Path

from ...config.load import parse_setting
from ..replay import replay
from .common import add_set_argument, show


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a recording")
    add_set_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    outcome = replay(arguments.file, dict(map(parse_setting, arguments.set)))
    differs = outcome.first_difference_index is not None
    lines = [f"Replayed {outcome.ticks} ticks: every command is the same."]
    if differs:
        lines = [
            f"Replayed {outcome.ticks} ticks: commands differ by up to {outcome.max_abs_difference:.6g} "
            f"(N·m, rad/s or V), from tick {outcome.first_difference_index} on.",
            "The inputs are the recorded ones: the robot does not answer the new commands."
            if arguments.set
            else f"A replay is exact on the same software and processor: {outcome.recorded_by!r}.",
        ]
        if not outcome.same_controllers:
            lines.append("It was made by other controllers than this gazed's, so its commands may differ.")
    if outcome.gaps or outcome.skipped_ticks:
        lines.append(f"After {outcome.gaps} gaps, {outcome.skipped_ticks} ticks waited for a checkpoint.")
    if outcome.cut:
        lines.append("The file was not closed; it was read as far as it goes.")
    show(arguments, dataclasses.asdict(outcome), "\n".join(lines))
    return int(differs and not arguments.set)
