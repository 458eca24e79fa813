"""A recording's samples, each at the time of its capture, a window at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...config.errors import InputError
from ...daemon.recording.layout import Faulted, efforts
from ...daemon.recording.reader import Recording
from ...daemon.signals import LONGEST_GAP_S, OLDEST_SAMPLE_S, Attitudes, Signal
from ...rt_loop.compiler import Floats
from ...rt_loop.tick import TICK

WINDOW_TICKS = 8192
MAX_DURATION_S = 1e8


@dataclass(frozen=True)
class Window:
    """The times from `start_s` up to `end_s`. Its signals reach beyond both, so all can be interpolated."""

    start_s: float
    end_s: float
    axes: list[Signal]
    """Angle and speed."""
    effort: Signal
    odometry: Signal
    """x, y and heading, which does not wrap."""
    imu: Signal
    """The attitude as x, y, z, w, the rates and the accelerations, as it reported them."""
    attitude: Signal
    """The body's, as the controllers estimate it: a rotation matrix in each row."""
    faults: list[tuple[float, Faulted]]

    def holds(self, times_s: Floats) -> NDArray[np.bool_]:
        return (times_s >= self.start_s) & (times_s < self.end_s)


class Timeline:
    """Iterate once for the windows of a recording. Times are on the loop's clock."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.rig = recording, recording.rig
        self.first_s = self.last_s = 0.0
        self.epoch_ns = 0
        """Unix time at the clock's zero. Like `first_s`, it is known with the first window."""
        self._attitudes = Attitudes(self.rig)
        self._ticks, self._rotations = np.zeros(0, TICK), np.zeros((0, 10))
        self._faults: list[tuple[float, Faulted]] = []
        self._start_s = -np.inf

    def __iter__(self) -> Iterator[Window]:
        batch = bytearray()
        for item in self.recording:
            if isinstance(item, np.ndarray):
                if not self.epoch_ns:
                    self.first_s = float(item["time_s"][0])
                    self.epoch_ns = self.recording.began_ns - int(1e9 * self.first_s)
                self.last_s = float(item["time_s"][-1])
                batch += item.data
                if len(batch) >= WINDOW_TICKS * TICK.itemsize:
                    yield self._window(batch, self.last_s - OLDEST_SAMPLE_S)
                    batch = bytearray()
            elif isinstance(item, Faulted):
                self._faults.append((item.time_s, item))
        if not self.epoch_ns:
            raise InputError(f"{self.recording.path}: it holds no tick. Record for longer.")
        yield self._window(batch, np.nextafter(self.last_s, np.inf))

    def unix_ns(self, times_s: Floats) -> NDArray[np.int64]:
        return (np.rint(1e9 * times_s).astype(np.int64) + self.epoch_ns).clip(0)

    def _window(self, batch: bytearray, end_s: float) -> Window:
        rig, new = self.rig, np.frombuffer(batch, TICK)
        rotations = self._attitudes.after(new)
        # As bytes, since NumPy copies records field by field.
        ticks = np.concatenate([self._ticks.view(np.uint8), new.view(np.uint8)]).view(TICK)
        rotations, time_s = np.concatenate([self._rotations, rotations]), ticks["time_s"]
        if not ((np.diff(time_s) >= 0).all() and 0 <= self.last_s - self.first_s < MAX_DURATION_S):
            raise InputError(
                f"{self.recording.path}: its ticks are out of order. Give an unedited recording."
            )
        start_s = max(self._start_s, self.first_s - OLDEST_SAMPLE_S)
        self._start_s = end_s = max(start_s, end_s)
        kept = max(int(time_s.searchsorted(end_s - LONGEST_GAP_S)) - 1, 0)
        self._ticks, self._rotations = ticks[kept:], rotations[kept:]
        # One that was found at start-up has no time of its own.
        faults = [(min(max(self.first_s, start_s, at_s), self.last_s), fault) for at_s, fault in self._faults]
        self._faults = [each for each in faults if each[0] >= end_s]

        captured_s, motion = ticks["captured_s"], np.stack([ticks["position_rad"], ticks["speed_rad_s"]], -1)
        odometry = np.column_stack([ticks["odometry"][:, :2], np.unwrap(ticks["odometry"][:, 2])])
        imu = np.hstack([ticks["imu_attitude"], ticks["imu_rate_rad_s"], ticks["imu_acceleration_m_s2"]])
        return Window(
            start_s,
            end_s,
            [Signal.of(captured_s[:, axis], motion[:, axis]) for axis in range(rig.axes)],
            Signal.of(time_s, efforts(rig, ticks)),
            Signal.of(captured_s[:, rig.wheel_axes.start if rig.chassis else 0], odometry),
            Signal.of(ticks["imu_captured_s"], imu),
            Signal.of(rotations[:, 0], rotations[:, 1:]),
            [each for each in faults if each[0] < end_s],
        )
