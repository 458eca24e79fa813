"""`gazed sim`."""

import argparse
import contextlib
import os
from pathlib import Path

from ...config.errors import InputError
from ...config.load import load_rig
from ..sim.process import HEADER, run_simulator
from .common import add_rig_argument, refuse_to_replace, show
from .simulation import add_setting_arguments, setting_from

_TRACE_BEGINNING = '{"t": '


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
    _make_room(arguments.write_config, arguments.trace)
    run_simulator(
        rig, setting_from(arguments), arguments.write_config, arguments.trace, arguments.keepalive_fd
    )
    show(arguments, {"rig_file": str(arguments.write_config)}, "The simulator has stopped.")
    return 0


def _make_room(rig_file: Path, trace: Path | None) -> None:
    refuse_to_replace(rig_file, HEADER, "a file from `gazed sim`", "--write-config")
    if trace and os.path.realpath(trace) == os.path.realpath(rig_file):
        raise InputError(f"--trace and --write-config both name {trace}. Give each its own file.")
    # A pipe or a terminal has nothing to lose.
    if trace and os.path.isfile(trace):
        refuse_to_replace(trace, _TRACE_BEGINNING, "a trace", "--trace")
    # Scripts wait for this file, and must not take an earlier simulator's links for this one's.
    with contextlib.suppress(OSError):
        rig_file.unlink()
