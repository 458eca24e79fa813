"""`gazed tune`."""

import argparse
import sys
from pathlib import Path

from ...config.errors import InputError
from ..bringup.calibrate.rig_file import Destination
from ..bringup.tune.procedure import tune
from ..bringup.tune.recording import parts_of, read_ticks, record_ticks
from .measuring import add_shared_arguments, conclude, load_rigs, station_for


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_shared_arguments(parser)
    parser.add_argument(
        "recording",
        metavar="RECORDING",
        nargs="?",
        type=Path,
        help="from `gazed run`; without it, the robot is shaken",
    )


def run(arguments: argparse.Namespace) -> int:
    rig, truth = load_rigs(arguments)
    parts_of(rig)
    if arguments.recording and arguments.sim:
        raise InputError("--sim makes a recording of its own. Leave out one of the two.")
    if arguments.recording:
        recorded, ticks = read_ticks(arguments.recording, rig)
        destination = Destination(
            arguments, "tuned", from_simulation=recorded.simulated and not rig.simulated
        )
    else:
        destination = Destination(arguments, "tuned", from_simulation=arguments.sim)
        with station_for(arguments, rig, truth, with_camera=False) as station:
            recorded, ticks = rig, record_ticks(station)
    results = tune(rig, recorded, ticks, lambda text: print(text, file=sys.stderr))
    return conclude(arguments, rig, results, destination)
