"""One pass over a recording, keeping only what the page shows."""

import dataclasses
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...config.errors import InputError
from ...config.load import to_document
from ...config.rig import Rig
from ...daemon.recording.layout import Checkpoint, Faulted, Gap, Item, Settings, Ticks
from ...daemon.recording.reader import Recording
from ...rt_loop.tick import TICK, Aim, Mode, Part, Phase
from .series import Durations, Envelope, Floats

BATCH_TICKS = 4096
BEFORE_FAULT_S, AFTER_FAULT_S = 3.0, 1.0
# The daemon may report a fault some time after the loop's clock stamped it.
RECENT_S = 10.0
# Of each kind the page keeps the first and the last, up to this many in all.
MAX_CLOSE_UPS, MAX_ROWS = 8, 200
MAX_DURATION_S = 1e8
MAX_PATH_POINTS = 4000
LARGEST_PLOTTED = 1e12
_PER_AXIS = ("reference", "position_rad", "speed_rad_s", "effort")
_PER_PART = ("error", "learner_r2", "learner_mse", "fallback")


@dataclass
class CloseUp:
    """Every tick around a fault."""

    fault: Faulted
    time_s: Floats | None = None
    signals: Floats | None = None


class Digest:
    """Times count from the first tick."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.rig = recording, recording.rig
        self.parts = [
            part for part, has in zip(Part, (self.rig.mechanism, self.rig.chassis), strict=True) if has
        ]
        self.rows = [(name, axis) for name in _PER_AXIS for axis in range(self.rig.axes)]
        self.rows += [(name, int(part)) for name in _PER_PART for part in self.parts] + [
            ("state", 0),
            ("aim", 0),
        ]
        self.envelope = Envelope(len(self.rows), 2 * self.rig.loop.period_s)
        self.wake_latency, self.tick_cpu = Durations(), Durations()
        self.faults: list[Faulted] = []
        self.close_ups: list[CloseUp] = []
        self.events: list[tuple[float, Item | str]] = []
        self.path = np.zeros((0, 3))
        self.ticks = self.missed_ticks = self.lost_ticks = self.gaps = self.fault_count = self.event_count = 0
        self.start_s = self.duration_s = 0.0
        self._squared_error, self._running_ticks = np.zeros(len(Part)), np.zeros(len(Part))
        self._peak_error = np.zeros(len(Part))
        self._aim_ticks, self._aim_squared_error = np.zeros((2, len(Aim)))
        self._first_missed, self._path_stride = 0, 1
        self._settings = _flat(self.rig)
        self._batch: list[Ticks] = []
        self._batched = 0
        self._recent: deque[tuple[Floats, Floats]] = deque()

    @property
    def has_aim(self) -> bool:
        """Older recordings have none, and their error is to the head's own reference."""
        return self.rig.mechanism is not None and "aim" in self.recording.fields

    def summary(self) -> dict[str, Any]:
        rms = np.sqrt(self._squared_error / np.maximum(self._running_ticks, 1))
        errors = {
            part.name.lower(): {"rms": float(rms[part]), "peak": float(self._peak_error[part])}
            for part in self.parts
            if self._running_ticks[part]
        }
        counts = ("ticks", "duration_s", "missed_ticks", "lost_ticks", "gaps", "fault_count")
        return {name: getattr(self, name) for name in counts} | {
            "rig": self.rig.name,
            "cut": self.recording.is_cut,
            "error": errors,
            "gaze_error_to": ("target" if self.has_aim else "reference") if "gaze" in errors else None,
            "aim": {
                aim.name.lower(): {
                    "duration_s": float(self._aim_ticks[aim]) * self.rig.loop.period_s,
                    "share": float(self._aim_ticks[aim] / self._aim_ticks[1:].sum()),
                    "rms": float(np.sqrt(self._aim_squared_error[aim] / self._aim_ticks[aim])),
                }
                for aim in Aim
                if aim and self._aim_ticks[aim]
            },
            "wake_latency_us": self.wake_latency.summary_us(),
            "tick_cpu_us": self.tick_cpu.summary_us(),
            "faults": [dataclasses.asdict(fault) for fault in self.faults],
        }

    def add(self, item: Item) -> None:
        if isinstance(item, np.ndarray):
            if not self.ticks and not self._batch:
                self.start_s, self._first_missed = float(item["time_s"][0]), int(item["missed_ticks"][0])
            self.duration_s = float(item["time_s"][-1]) - self.start_s
            self._batch.append(item)
            self._batched += len(item)
            if self._batched >= BATCH_TICKS:
                self._reduce_batch()
        elif isinstance(item, Faulted):
            self._add_fault(item)
        elif isinstance(item, Settings):
            before, self._settings = self._settings, _flat(item.rig)
            changed = [f"{key}={value}" for key, value in self._settings.items() if before.get(key) != value]
            self._add_event(f"set {', '.join(changed)}")
        elif isinstance(item, Gap):
            self.gaps, self.lost_ticks = self.gaps + 1, self.lost_ticks + item.lost_ticks
            self._add_event(f"gap: {item.lost_ticks} ticks were not recorded")
        elif not isinstance(item, Checkpoint):
            self._add_event(item)

    def finish(self) -> None:
        if self._batch:
            self._reduce_batch()
        if not self.ticks:
            raise InputError(f"{self.recording.path}: it holds no tick. Record for longer.")
        self._fill_close_ups(np.inf)

    def _add_event(self, event: Item | str) -> None:
        self.event_count += 1
        _keep_ends(self.events, (self.duration_s, event), MAX_ROWS)

    def _add_fault(self, fault: Faulted) -> None:
        self.fault_count += 1
        # One found at start-up has no time of its own.
        if not abs(fault.time_s - self.start_s - self.duration_s) < RECENT_S:
            fault = dataclasses.replace(fault, time_s=self.start_s + self.duration_s)
        _keep_ends(self.faults, fault, MAX_ROWS)
        if not self.close_ups or fault.time_s > self.close_ups[-1].fault.time_s + AFTER_FAULT_S:
            _keep_ends(self.close_ups, CloseUp(fault), MAX_CLOSE_UPS)

    def _reduce_batch(self) -> None:
        ticks = np.concatenate([piece.view(np.uint8) for piece in self._batch]).view(TICK)
        self._batch, self._batched = [], 0
        time_s = ticks["time_s"] - self.start_s
        if not (time_s[0] >= 0 and (np.diff(time_s) >= 0).all() and time_s[-1] < MAX_DURATION_S):
            raise InputError(
                f"{self.recording.path}: its ticks are out of order. Give an unedited recording."
            )
        signals = self._signals(ticks)
        self.envelope.add(time_s, signals)
        self.wake_latency.add(ticks["wake_latency_s"])
        self.tick_cpu.add(ticks["cpu_s"])
        self._score(ticks)
        if self.rig.chassis:
            self._extend_path(ticks["odometry"])
        self.ticks += len(ticks)
        self.missed_ticks = int(ticks["missed_ticks"][-1]) - self._first_missed
        self._recent.append((time_s, signals))
        self._fill_close_ups(time_s[-1])
        while self._recent[0][0][-1] < time_s[-1] - RECENT_S - BEFORE_FAULT_S or len(self._recent) > MAX_ROWS:
            self._recent.popleft()

    def _signals(self, ticks: Ticks) -> Floats:
        signals = np.empty((len(self.rows), len(ticks)))
        running = ticks["mode"] == Mode.RUN
        for row, (name, column) in zip(signals, self.rows, strict=True):
            row[:] = ticks[name].reshape(len(ticks), -1)[:, column]
            if name in _PER_PART:
                row[~running[:, column]] = np.nan
                if name.startswith("learner"):
                    row[ticks["learner_mse"][:, column] == 0] = np.nan
            elif name == "aim":
                row[row == Aim.NONE] = np.nan
            elif name == "reference":
                part = Part.GAZE if column < self.rig.joint_axes.stop else Part.DRIVE
                row[ticks["mode"][:, part] == Mode.OFF] = np.nan
        signals[~(np.abs(signals) < LARGEST_PLOTTED)] = np.nan
        return signals

    def _score(self, ticks: Ticks) -> None:
        error = np.abs(ticks["error"])
        counted = (
            (ticks["mode"] == Mode.RUN) & (ticks["phase"] != Phase.UNFOLDING) & (error < LARGEST_PLOTTED)
        )
        error = np.where(counted, error, 0.0)
        self._running_ticks += counted.sum(axis=0)
        self._squared_error += np.square(error).sum(axis=0)
        self._peak_error = np.maximum(self._peak_error, error.max(axis=0))
        aims = np.where(counted[:, Part.GAZE] & np.isin(ticks["aim"], list(Aim)), ticks["aim"], Aim.NONE)
        self._aim_ticks += np.bincount(aims, minlength=len(Aim))
        self._aim_squared_error += np.bincount(aims, np.square(error[:, Part.GAZE]), len(Aim))

    def _extend_path(self, odometry: Floats) -> None:
        points = odometry[-self.ticks % self._path_stride :: self._path_stride]
        self.path = np.concatenate([self.path, np.where(np.abs(points) < LARGEST_PLOTTED, points, np.nan)])
        while len(self.path) > MAX_PATH_POINTS:
            self.path, self._path_stride = self.path[::2], 2 * self._path_stride

    def _fill_close_ups(self, reached_s: float) -> None:
        for close_up in self.close_ups:
            at_s = close_up.fault.time_s - self.start_s
            if close_up.time_s is None and at_s + AFTER_FAULT_S <= reached_s:
                time_s, signals = (np.concatenate(each, axis=-1) for each in zip(*self._recent, strict=True))
                near = (time_s >= at_s - BEFORE_FAULT_S) & (time_s <= at_s + AFTER_FAULT_S)
                close_up.time_s, close_up.signals = time_s[near] - at_s, signals[:, near]


def digest(path: Path) -> Digest:
    found = Digest(Recording(path))
    for item in found.recording:
        found.add(item)
    found.finish()
    return found


def _keep_ends(kept: list[Any], new: Any, limit: int) -> None:
    if len(kept) == limit:
        del kept[limit // 2]
    kept.append(new)


def _flat(rig: Rig) -> dict[str, Any]:
    flat, tables = {}, [("", to_document(rig))]
    for prefix, table in tables:
        for key, value in table.items():
            if isinstance(value, dict):
                tables.append((f"{prefix}{key}.", value))
            else:
                flat[prefix + key] = value
    return flat
