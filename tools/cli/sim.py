"""`gazed sim`."""

import argparse
from pathlib import Path

from ...config.load import load_rig
from ..sim.process import run_simulator
from .common import add_rig_argument, show
from .simulation import add_setting_arguments, setting_from


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_rig_argument(parser)
    add_setting_arguments(parser)
    parser.add_argument(
        "--write-config", type=Path, required=True, metavar="FILE", help="rig file to write once ready"
    )
    parser.add_argument(
        "--trace", type=Path, metavar="FILE", help="write the truth as a JSON line every 10 ms"
    )
    parser.add_argument("--keepalive-fd", type=int, help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    rig = load_rig(arguments.rig, arguments.set)
    run_simulator(
        rig, setting_from(arguments), arguments.write_config, arguments.trace, arguments.keepalive_fd
    )
    show(arguments, {"rig_file": str(arguments.write_config)}, "The simulator has stopped.")
    return 0
