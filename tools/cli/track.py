"""`gazed track`. Imports nothing heavy."""

import argparse

from ...config.errors import Refusal
from ...daemon.client import Client
from .common import bounded, show
from .status import headline

# Longer than the camera may take to calibrate itself. A lively target may never let the head settle.
WAIT_S = 10.0


def add_box_argument(group: argparse._MutuallyExclusiveGroup, picture: str) -> None:
    group.add_argument(
        "--box",
        nargs=4,
        type=bounded(float, -1e6, 1e6),
        metavar=("X", "Y", "W", "H"),
        help=f"follow what is in this box of the {picture}: left, top, width and height in pixels",
    )


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    add_box_argument(which, "newest picture")
    which.add_argument(
        "--marker", type=bounded(int, 0, 10**6), metavar="ID", help="an ArUco or AprilTag marker"
    )
    which.add_argument("--color", "--colour", type=str.lower, metavar="NAME", help="a ball of this colour")
    parser.add_argument("--wait", action="store_true", help="return once it follows, or exit with 1")


def run(arguments: argparse.Namespace) -> int:
    with Client() as client:
        status = client.track(arguments.box, arguments.marker, arguments.color)
        if arguments.wait:
            if status["state"] != "armed":
                raise Refusal("The target is chosen, but the robot is not armed. Run `gazed arm`.")
            goal, status = client.wait(status, WAIT_S), client.status()
            if goal["result"] in ("failed", "cancelled"):
                raise Refusal(goal["message"])
            status["goal"] = goal
    show(arguments, status, headline(status))
    return 0
