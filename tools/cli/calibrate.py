"""`gazed calibrate`."""

import argparse

from ..bringup.calibrate.procedure import PARTS, Calibration, parts_of
from ..bringup.calibrate.rig_file import Destination
from .measuring import add_shared_arguments, conclude, load_rigs, station_for


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_shared_arguments(parser)
    parser.add_argument(
        "--only", action="append", default=[], type=str.lower, choices=PARTS, help="one part; may be repeated"
    )


def run(arguments: argparse.Namespace) -> int:
    rig, truth = load_rigs(arguments)
    parts = parts_of(rig, arguments.only)
    destination = Destination(arguments, "calibrated", from_simulation=arguments.sim)
    with station_for(arguments, rig, truth, with_camera=bool({"camera", "wheels"} & set(parts))) as station:
        calibration = Calibration(station, parts)
        calibration.measure()
    return conclude(arguments, rig, calibration.solve(), destination)
