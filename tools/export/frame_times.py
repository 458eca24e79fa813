"""When a video's frames were taken: from the video, or from a table of their times."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...config.errors import InputError
from ...rt_loop.compiler import Floats
from ..table_file import MAX_ROWS, TABLE_SUFFIXES, TIME_UNITS, Table
from .signals import MAX_DURATION_S, Timeline

_TIME = re.compile(r"time|stamp|unix|pts|^t(_|\W|$)", re.IGNORECASE)
SAME_DAYS_S = 30 * 86400.0


def on_loop_clock_s(start_s: float, timeline: Timeline) -> float:
    """`start_s` is Unix time or, if too small for that, seconds after the first tick."""
    return timeline.first_s + start_s if start_s < MAX_DURATION_S else start_s - timeline.epoch_ns / 1e9


@dataclass(frozen=True)
class FrameTimes:
    path: Path
    times: Floats
    unit_s: float | None
    start_s: float | None
    """When the first frame was taken. Without it the times are Unix times."""

    def on_loop_clock_s(self, timeline: Timeline) -> Floats:
        epoch_s = timeline.epoch_ns / 1e9
        units_s = [self.unit_s] if self.unit_s else set(TIME_UNITS.values())
        dated = [u for u in units_s if abs(u * self.times[0] - epoch_s - timeline.first_s) < SAME_DAYS_S]
        if self.start_s is None:
            if len(dated) != 1 or not self.times[0]:
                raise InputError(
                    f"{self.path}: its times are no Unix times near the recording's. "
                    "Give the time of the first frame with --start."
                )
            return dated[0] * self.times - epoch_s
        unit_s = dated[0] if len(dated) == 1 else self.unit_s
        if not unit_s and len(self.times) > 1 and (step := np.median(np.abs(np.diff(self.times)))) >= 1:
            raise InputError(
                f"{self.path}: the unit of its times, with steps of {step:g}, is ambiguous. "
                "Name it in a header, as in time (ms)."
            )
        return on_loop_clock_s(self.start_s, timeline) + (unit_s or 1.0) * (self.times - self.times[0])


def read_frame_times(path: Path, start_s: float | None) -> FrameTimes:
    times, unit_s = (
        _from_table(path) if path.suffix.lower() in TABLE_SUFFIXES else (_from_video_ms(path), 1e-3)
    )
    if not len(times):
        raise InputError(f"{path}: it has no frames. Give a video, or a CSV file of the frames' times.")
    return FrameTimes(path, times, unit_s, start_s)


def _from_table(path: Path) -> tuple[Floats, float | None]:
    table = Table(path, _TIME.search)
    named = [at for at, heading in enumerate(table.headings) if _TIME.search(heading)]
    columns = [at for at in named if at in table.numeric_columns] or named or table.numeric_columns
    if len(columns) != 1:
        raise table.error("it needs one column of times. Name that one time, and no other")
    words = re.findall(r"[a-z]+", table.headings[columns[0]].lower().replace("µ", "u"))
    return table.read(columns)[1][:, 0], TIME_UNITS.get(words[-1]) if words else None


def _from_video_ms(path: Path) -> Floats:
    """Each frame's own time, since phones and USB cameras vary their rate."""
    import cv2

    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a video, or a CSV file of the frames' times.")
    video, times_ms = cv2.VideoCapture(str(path.absolute())), []
    while video.grab():
        times_ms.append(video.get(cv2.CAP_PROP_POS_MSEC))
        if len(times_ms) > MAX_ROWS:
            raise InputError(f"{path}: the limit is {MAX_ROWS:,} frames. Cut it shorter.")
    video.release()
    if (np.diff(times_ms) <= 0).any():
        raise InputError(f"{path}: its frames carry no times. Give --rate and --start in place of --frames.")
    return np.array(times_ms)
