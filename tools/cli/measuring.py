"""What `gazed calibrate` and `gazed tune` share at the command line: the station, and the result."""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any

from ...config.errors import InputError
from ...config.load import load_rig
from ...config.rig import Rig
from ..bringup.calibrate.estimate import Result
from ..bringup.calibrate.rig_file import Destination, add_saving_arguments
from ..bringup.operator import Terminal, add_consent_argument
from ..bringup.station import Station, lockstep_station, open_station
from ..sim.ideal import with_ideal_drivers
from .common import add_rig_argument, bounded, show
from .table import table


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    add_rig_argument(parser)
    parser.add_argument("--sim", action="store_true", help="measure a simulated robot, not the rig's devices")
    parser.add_argument("--truth", metavar="RIG", help="with --sim: build the simulated robot from this rig")
    parser.add_argument(
        "--seed", type=bounded(int, 0, 2**32 - 1), metavar="N", help="with --sim: draws the robot"
    )
    add_consent_argument(parser)
    add_saving_arguments(parser)


def load_rigs(arguments: argparse.Namespace) -> tuple[Rig, Rig]:
    """What the tool is told, and what `--sim` builds."""
    if not arguments.sim and (arguments.truth or arguments.seed is not None):
        raise InputError("--truth and --seed describe a simulated robot. Add --sim, or leave them out.")
    rig = load_rig(arguments.rig, arguments.set)
    truth = load_rig(arguments.truth) if arguments.truth else rig
    if _outline(truth) != _outline(rig):
        raise InputError(
            f"--truth {arguments.truth} has other devices or axes than {arguments.rig}. Give a like rig."
        )
    if arguments.sim:
        return with_ideal_drivers(rig), with_ideal_drivers(truth, is_quiet=True)
    return rig, truth


def _outline(rig: Rig) -> object:
    return rig.joint_axes, {role: dict(section)["driver"] for role, section in rig.devices.present()}


def station_for(
    arguments: argparse.Namespace, rig: Rig, truth: Rig, with_camera: bool
) -> AbstractContextManager[Station]:
    if not arguments.sim:
        return open_station(rig, Terminal(arguments.yes), with_camera=with_camera)
    from ..bringup.calibrate.stand_in import StandIn

    operator = StandIn(truth, arguments.seed or 0, with_camera)
    return lockstep_station(rig, operator.world, operator)


def changes_of(results: Sequence[Result]) -> dict[str, Any]:
    return {key: value for result in results for key, value in result.changes.items()}


def conclude(
    arguments: argparse.Namespace, rig: Rig, results: Sequence[Result], destination: Destination
) -> int:
    """Saves and prints. The exit code is 1 unless every part was offered whole."""
    files, saved = destination.save(changes_of(results))
    rows = [
        (r.name, r.unit, r.stated, r.measured, f"{r.sd:.2g}", "" if r.determined else "not determined")
        for result in results
        for r in result.readings
    ]
    lines = [table([("", "unit", "rig file", "found", "sd", ""), *rows]), ""] if rows else []
    shortfalls = [f"{result.part}: {result.shortfall}" for result in results if result.shortfall]
    document = {"rig": rig.name, "parts": list(map(asdict, results)), "changes": changes_of(results)}
    show(arguments, document | files, "\n".join([*lines, *shortfalls, saved]))
    return int(bool(shortfalls))
