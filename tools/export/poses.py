"""The camera's poses as CSV: at a fixed rate, or at the times of a video's frames."""

import math
from datetime import UTC, datetime
from typing import BinaryIO

import numpy as np

from ...config.errors import InputError
from ...daemon.signals import LONGEST_GAP_S
from ...rt_loop.compiler import Floats
from .frame_times import FrameTimes, on_loop_clock_s
from .frames import Frames
from .signals import Timeline, Window

BEGINNING = "frame,unix_s,time_s,x_m,y_m,z_m,qx,qy,qz,qw\n"
_ROW = "%d,%.6f,%.6f" + ",%.6f" * 3 + ",%.8f" * 4 + "\n"


def regular_times_s(window: Window, zero_s: float, rate_hz: float) -> Floats:
    """Those of `zero_s` + n / `rate_hz` that lie in the window, less long stretches with no ticks."""
    ticks_s = window.effort.times_s
    stretches = np.split(ticks_s, np.flatnonzero(np.diff(ticks_s) > 4 * LONGEST_GAP_S) + 1)
    counts = [
        np.arange(
            math.floor((s[0] - LONGEST_GAP_S - zero_s) * rate_hz), math.ceil((s[-1] - zero_s) * rate_hz) + 1
        )
        for s in stretches
        if len(s)
    ]
    times_s = zero_s + np.unique(np.concatenate([[0], *counts])) / rate_hz
    return times_s[window.holds(times_s)]


def write_poses(timeline: Timeline, file: BinaryIO, rate_hz: float, start_s: float) -> dict[str, int]:
    """Frame 0 is at `start_s`. Times with no pose get no row."""
    frames, written = _frames(timeline), 0
    file.write(BEGINNING.encode())
    for window in timeline:
        zero_s = on_loop_clock_s(start_s, timeline)
        times_s = regular_times_s(window, zero_s, rate_hz)
        poses = frames.camera(window, times_s)
        kept = np.isfinite(poses[:, 0]) & (times_s >= zero_s)
        _write_rows(file, timeline, np.rint((times_s[kept] - zero_s) * rate_hz), times_s[kept], poses[kept])
        written += int(kept.sum())
    if not written:
        raise _no_pose(timeline, "any time after the start")
    return {"poses": written, "frames_without_pose": 0}


def write_frame_poses(timeline: Timeline, file: BinaryIO, frame_times: FrameTimes) -> dict[str, int]:
    """Every frame gets a row, in its place, with empty cells if it has no pose."""
    frames, windows = _frames(timeline), iter(timeline)
    window = next(windows)
    times_s = frame_times.on_loop_clock_s(timeline)
    order = np.argsort(times_s)
    sorted_s, poses = times_s[order], np.full((len(times_s), 7), np.nan)
    while window:
        held = order[slice(*sorted_s.searchsorted([window.start_s, window.end_s]))]
        poses[held] = frames.camera(window, times_s[held])
        window = next(windows, None)
    known = int(np.isfinite(poses[:, 0]).sum())
    if not known:
        raise _no_pose(timeline, f"any frame, from {_date(timeline, sorted_s[0])} on")
    file.write(BEGINNING.encode())
    for rows in np.array_split(np.arange(len(poses)), len(poses) // 10_000 + 1):
        _write_rows(file, timeline, rows.astype(float), times_s[rows], poses[rows])
    return {"poses": known, "frames_without_pose": len(poses) - known}


def _frames(timeline: Timeline) -> Frames:
    frames = Frames(timeline.rig)
    if not frames.has_camera:
        raise InputError(f"{timeline.rig.name} has no camera. Export it as .mcap, which holds its odometry.")
    return frames


def _write_rows(file: BinaryIO, timeline: Timeline, numbers: Floats, times_s: Floats, poses: Floats) -> None:
    table = np.column_stack([numbers, timeline.epoch_ns / 1e9 + times_s, times_s - timeline.first_s, poses])
    file.write((_ROW * len(table) % tuple(table.ravel().tolist())).replace("nan", "").encode())


def _no_pose(timeline: Timeline, when: str) -> InputError:
    span = f"{_date(timeline, timeline.first_s)} to {_date(timeline, timeline.last_s)}"
    return InputError(
        f"{timeline.recording.path}: it has no pose for {when}. It runs from {span}. "
        "Check --start, the time zone, and that the devices were connected."
    )


def _date(timeline: Timeline, time_s: float) -> str:
    unix_s = min(max(timeline.epoch_ns / 1e9 + time_s, 0), 1e11)
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds")
