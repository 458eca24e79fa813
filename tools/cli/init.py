"""`gazed init`."""

import argparse
import re
import shlex
from pathlib import Path

from ...config.errors import InputError
from ...config.explain import nearest
from ...config.load import load_rig, preset_names, read_rig_text
from .common import show

HEADER = """\
# Your rig file. docs/first-power-on.md goes from here to a tuned robot.
# Name each link, weigh the camera, review the limits, then run `gazed check` on this file.
#
"""
_NAME = re.compile(r'^name = ".*"$', re.MULTILINE)
_LONGEST_NAME = 64


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("rig", metavar="RIG", help=f"the preset to start from: {', '.join(preset_names())}")
    parser.add_argument("file", metavar="FILE", nargs="?", type=Path, help="default: RIG.toml")
    parser.add_argument(
        "--urdf", type=Path, help="take the mechanism from this file; RIG may then be a rig file"
    )
    parser.add_argument(
        "--camera-link",
        metavar="LINK",
        help="the URDF's camera: it looks along z if named *optical*, else along x",
    )


def run(arguments: argparse.Namespace) -> int:
    preset, presets = arguments.rig.lower(), preset_names()
    if (arguments.urdf is None) != (arguments.camera_link is None):
        raise InputError("--urdf and --camera-link go together. Give both, or neither.")
    if preset not in presets and not (arguments.urdf and arguments.file):
        raise InputError(
            f"{preset!r} is no preset; choose from {', '.join(presets)}.{nearest(preset, presets)}"
        )
    path: Path = arguments.file or Path(f"{preset}.toml")
    # Two robots with one name would share their learned weights.
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", path.stem).strip("_.-")[:_LONGEST_NAME]
    name = name or (preset if preset in presets else "rig")
    naming = f'# Learned weights and recordings are kept under this name.\nname = "{name}"'
    text, notes = read_rig_text(arguments.rig), []
    if arguments.urdf:
        from ..urdf.rig_text import with_urdf  # Slow to import.

        text, notes = with_urdf(text, load_rig(arguments.rig), arguments.urdf, arguments.camera_link)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(HEADER + _NAME.sub(naming, text.removeprefix(HEADER), count=1))
    except FileExistsError:
        raise InputError(f"{path} exists, and was left as it is. Choose another name.") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another place.") from None
    # A file named like a preset needs a folder to be taken for a file.
    word = shlex.quote(f"./{path}" if str(path).lower() in presets else str(path))
    lines = [*(f"- {note}" for note in notes), f"Wrote {path}. Edit it, then run: gazed check {word}"]
    document = {"file": str(path), "name": name} | ({"assumed": notes} if notes else {})
    show(arguments, document, "\n".join(["Assumed:", *lines] if notes else lines))
    return 0
