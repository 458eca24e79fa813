"""A recording's samples, each at the time of its capture, a window at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ...config.errors import InputError
from ...config.rig import Rig
from ...daemon.recording.layout import Faulted, Ticks, ticks_run
from ...daemon.recording.reader import Recording
from ...rt_loop.body.attitude import ATTITUDE, update_attitude
from ...rt_loop.body.mount import IMU_SMOOTHING_S
from ...rt_loop.compiler import Boxed, Floats, kernel, new_record
from ...rt_loop.kinematics.chain import rpy_rotation
from ...rt_loop.tick import TICK

WINDOW_TICKS = 8192
LONGEST_GAP_S = 0.25
"""Nothing is interpolated across a longer silence."""
OLDEST_SAMPLE_S = 1.0
"""A sample reaches a tick within this time of its capture."""
MAX_DURATION_S = 1e8


@dataclass(frozen=True)
class Signal:
    """One row for each sample."""

    times_s: Floats
    values: Floats

    @staticmethod
    def of(captured_s: Floats, values: Floats) -> "Signal":
        """Ticks repeat a sample until the next arrives, and hold 0 before the first."""
        newest_s = np.fmax.accumulate(np.concatenate([[0.0], captured_s]))
        fresh = captured_s > newest_s[:-1]
        return Signal(captured_s[fresh], values[fresh].reshape(-1, values[0].size))

    def at(self, times_s: Floats) -> Floats:
        """NaN where the samples do not tell."""
        if len(self.times_s) < 2:
            return np.full((len(times_s), self.values.shape[1]), np.nan)
        after = self.times_s.searchsorted(times_s).clip(1, len(self.times_s) - 1)
        step_s = self.times_s[after] - self.times_s[after - 1]
        share = (times_s - self.times_s[after - 1]) / step_s
        share[(share < 0) | (share > 1) | ((step_s > LONGEST_GAP_S) & (share % 1 != 0))] = np.nan
        return (1 - share[:, None]) * self.values[after - 1] + share[:, None] * self.values[after]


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
        self._attitude = _new_attitude(self.rig)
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

    def _attitudes(self, ticks: Ticks) -> Floats:
        rotations, attitude = np.zeros((len(ticks), 10)), self._attitude[0]
        if not (self.rig.devices.imu and len(ticks)):
            return rotations
        before = ticks_run(self._ticks[-1:]) if len(self._ticks) else ticks_run(ticks[:1]) - 1
        gaps = np.flatnonzero(np.diff(ticks_run(ticks), prepend=before) != 1)
        for piece, (part, rows) in enumerate(
            zip(np.split(ticks, gaps), np.split(rotations, gaps), strict=True)
        ):
            # The IMU did not restart where only the recording has a gap, so the turn meanwhile counts.
            if piece and attitude["time_s"] > 0 and 0 < np.linalg.norm(part["imu_attitude"][0]) < np.inf:
                anchor = Rotation.from_rotvec([0, 0, attitude["heading_offset_rad"]])
                reported = anchor * Rotation.from_quat(part["imu_attitude"][0])
                attitude["world"] = reported.as_matrix() @ attitude["mounting"].T
            _estimate_attitudes(self._attitude, part, self.rig.chassis is not None, rows)
        return rotations

    def _window(self, batch: bytearray, end_s: float) -> Window:
        rig, new = self.rig, np.frombuffer(batch, TICK)
        rotations = self._attitudes(new)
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
            Signal.of(time_s, ticks["effort"][:, : rig.axes]),
            Signal.of(captured_s[:, rig.wheel_axes.start if rig.chassis else 0], odometry),
            Signal.of(ticks["imu_captured_s"], imu),
            Signal.of(rotations[:, 0], rotations[:, 1:]),
            [each for each in faults if each[0] < end_s],
        )


def _new_attitude(rig: Rig) -> Boxed:
    attitude = new_record(ATTITUDE)
    attitude["time_s"], attitude["world"] = -np.inf, np.eye(3)
    if rig.devices.imu:
        attitude["mounting"] = rpy_rotation(rig.devices.imu.rpy_deg)
    return attitude


@kernel
def _estimate_attitudes(attitudes: Boxed, ticks: Ticks, has_wheels: bool, rotations: Floats) -> None:
    """Each row of `rotations` gets the time of the newest sample, and the matrix."""
    attitude = attitudes[0]
    for i in range(len(ticks)):
        update_attitude(attitude, ticks[i], has_wheels, IMU_SMOOTHING_S)
        rotations[i, 0] = attitude.time_s
        for j in range(9):
            rotations[i, 1 + j] = attitude.world[j // 3, j % 3]
