"""`gazed urdf`."""

import argparse

from ...config.load import load_rig
from ..urdf.write import CAMERA_LINK, to_urdf
from .common import add_rig_argument, show


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    add_rig_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    text = to_urdf(load_rig(arguments.rig, arguments.set))
    show(arguments, {"urdf": text, "camera_link": CAMERA_LINK}, text.rstrip())
    return 0
