"""`gazed detect`: the circle finder on a photograph, or the box tracker on a video."""

import argparse
from pathlib import Path
from typing import Any

from ...config.errors import InputError
from ...drivers.camera.color import NAMED_HUES, Hues
from ...drivers.camera.finder import find_circles, sharpened
from ...drivers.vision.box import Box
from ...drivers.vision.box_tracker import BoxLocator
from ...drivers.vision.capture import quiet_opencv
from ...drivers.vision.follower import Follower
from ..photo import picked_hue_deg, read_photo, write_overlay
from ..video import read_frames
from .common import bounded, show
from .track import add_box_argument


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "image", metavar="IMAGE", type=Path, help="a picture; with --box, a video or a folder of frames"
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--color", "--colour", type=str.lower, choices=NAMED_HUES, help="the target's colour (default red)"
    )
    which.add_argument(
        "--pick",
        nargs=2,
        type=bounded(float, 0, 1e6),
        metavar=("U", "V"),
        help="take the colour from this pixel, counted from the top left",
    )
    add_box_argument(which, "first frame")
    parser.add_argument(
        "--weights", metavar="DIR", type=Path, help="follow with the NanoTrack in this folder"
    )
    parser.add_argument(
        "--overlay", metavar="FILE", type=Path, help="write the picture with the circle marked"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.box:
        return _follow_box(arguments)
    if arguments.weights or arguments.image.is_dir():
        raise InputError(
            "--weights and a directory are for following a box. Add --box X Y W H, or give a picture."
        )
    image, overlay = read_photo(arguments.image), arguments.overlay
    if overlay and overlay.exists() and overlay.samefile(arguments.image):
        raise InputError(f"--overlay {overlay} would replace the photograph. Choose another name.")
    document: dict[str, Any] = {"found": False, "u": None, "v": None, "radius": None}
    name = arguments.color or "red"
    hues = NAMED_HUES[name]
    if arguments.pick:
        hues = Hues(picked_hue_deg(image, *map(round, arguments.pick)))
        document["hue_deg"], name = round(hues.centre_deg, 1), f"hue_deg = {hues.centre_deg:.0f}"
    circles = find_circles(image, hues)
    if arguments.pick:
        circles.sort(key=lambda circle: not circle.contains(*arguments.pick))
    circle = sharpened(image, hues, circles[0]) if circles else None
    text = f"No circle found ({name})."
    if circle:
        document |= {"found": True, "u": circle.u, "v": circle.v, "radius": circle.radius_px}
        text = f"Circle ({name}) at {circle.u:.1f}, {circle.v:.1f}, of radius {circle.radius_px:.1f} pixels."
    if overlay:
        write_overlay(overlay, image, circle)
    show(arguments, document, text)
    return 0


def _follow_box(arguments: argparse.Namespace) -> int:
    if arguments.overlay:
        raise InputError("--overlay marks a circle on one picture. Leave it out with --box.")
    quiet_opencv()
    follower, boxes = None, []
    for time_s, image in read_frames(arguments.image):
        follower = follower or Follower(BoxLocator(image, Box(*arguments.box), arguments.weights))
        box = follower.step(image, time_s)
        boxes.append(box and [round(float(value), 2) for value in box])
    lines = [f"{i} " + (" ".join(f"{x:g}" for x in box) if box else "lost") for i, box in enumerate(boxes, 1)]
    show(arguments, {"boxes": boxes}, "\n".join(["frame x y w h", *lines]))
    return 0
