"""`gazed export`."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from ...config.errors import InputError
from ...daemon.recording.reader import Recording
from ..export import bag, poses
from ..export.frame_times import read_frame_times
from ..export.signals import MAX_DURATION_S, Timeline
from ..export.topics import write_topics
from .common import bounded, refuse_to_replace, show

DEFAULT_RATE_HZ = 200.0
_BEGINNINGS = {".mcap": bag.BEGINNING, ".csv": poses.BEGINNING}


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("file", metavar="RECORDING", type=Path)
    parser.add_argument("out", metavar="OUT", type=Path, help=".mcap for ROS 2 topics, .csv for camera poses")
    times = parser.add_mutually_exclusive_group()
    times.add_argument(
        "--rate",
        type=bounded(float, 0.001, 2000),
        default=DEFAULT_RATE_HZ,
        metavar="HZ",
        help=f"of the poses, or of /tf (default {DEFAULT_RATE_HZ:g})",
    )
    times.add_argument("--frames", type=Path, metavar="FILE", help="a video, or a CSV of its frames' times")
    parser.add_argument(
        "--start",
        type=_start_s,
        metavar="TIME",
        help="of the first frame: a date, a Unix time, or seconds after the first tick",
    )


def run(arguments: argparse.Namespace) -> int:
    out: Path = arguments.out
    suffix = out.suffix.lower()
    if suffix not in _BEGINNINGS:
        raise InputError(f"{out}: end the name with .mcap for ROS 2 topics, or with .csv for camera poses.")
    if suffix == ".mcap" and (arguments.frames or arguments.start is not None):
        raise InputError("--frames and --start give the times of camera poses. Export to a .csv file.")
    refuse_to_replace(out, _BEGINNINGS[suffix], "an export", "OUT")
    timeline = Timeline(Recording(arguments.file))
    frame_times = arguments.frames and read_frame_times(arguments.frames, arguments.start)
    document: dict[str, Any]
    with _whole_or_not_at_all(out) as file:
        if suffix == ".mcap":
            document = {"topics": write_topics(timeline, file, arguments.rate)}
        elif frame_times:
            document = poses.write_frame_poses(timeline, file, frame_times)
        else:
            document = poses.write_poses(timeline, file, arguments.rate, arguments.start or 0.0)
    counts = document.get("topics", {"poses": document.get("poses")})
    lines = [f"Wrote {out}: {', '.join(f'{count} {name}' for name, count in counts.items()) or 'nothing'}."]
    if lacking := document.get("frames_without_pose"):
        lines.append(f"{lacking} frames lie outside the recording, or in a gap. Their cells are empty.")
    if timeline.recording.is_cut:
        lines.append("The recording was not closed; it was read as far as it goes.")
    show(arguments, {"export": str(out), "cut": timeline.recording.is_cut} | document, "\n".join(lines))
    return 0


@contextlib.contextmanager
def _whole_or_not_at_all(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".export-{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Choose another place.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _start_s(text: str) -> float:
    with contextlib.suppress(argparse.ArgumentTypeError):
        return bounded(float, -MAX_DURATION_S, 1e11)(text)
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        date = None
    if not date or not date.tzinfo:
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither seconds nor a date with its zone, such as 2026-03-01T14:05:09.120+01:00"
        )
    return date.timestamp()
