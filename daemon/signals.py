"""Samples out of tick records, each at the time of its capture, and the body's attitude from them."""

from dataclasses import dataclass

import numpy as np

from ..config.rig import Rig
from ..rt_loop.body.attitude import ATTITUDE, update_attitude
from ..rt_loop.body.mount import IMU_SMOOTHING_S
from ..rt_loop.compiler import Boxed, Floats, kernel, new_record
from ..rt_loop.kinematics.chain import rpy_rotation
from ..rt_loop.tick import TICK
from .frames import Pose, turned
from .recording.layout import Ticks, ticks_run

LONGEST_GAP_S = 0.25
"""Nothing is interpolated across a longer silence."""
OLDEST_SAMPLE_S = 1.0
"""A sample reaches a tick within this time of its capture."""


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


def warm_attitudes(rig: Rig) -> None:
    """Compiles the kernel, or loads it from the cache."""
    Attitudes(rig).after(np.frombuffer(bytes(TICK.itemsize), TICK))


class Attitudes:
    """Repeats the controllers' estimate, which the tick record does not hold."""

    def __init__(self, rig: Rig) -> None:
        self._imu, self._has_wheels = rig.devices.imu, rig.chassis is not None
        self._attitude = attitude = new_record(ATTITUDE)
        attitude["time_s"], attitude["world"] = -np.inf, np.eye(3)
        if self._imu:
            attitude["mounting"] = rpy_rotation(self._imu.rpy_deg)
        self._last_run: int | None = None

    def after(self, ticks: Ticks) -> Floats:
        """For each of the next ticks: the time of the newest sample, and the rotation matrix."""
        rotations = np.zeros((len(ticks), 10))
        if not (self._imu and len(ticks)):
            return rotations
        run = ticks_run(ticks).tolist()
        before = [run[0] - 1 if self._last_run is None else self._last_run, *run]
        gaps = [i for i, number in enumerate(run) if number != before[i] + 1]
        for piece, (start, end) in enumerate(zip([0, *gaps], [*gaps, len(run)], strict=True)):
            if piece:
                self._bridge_gap(ticks["imu_attitude"][start])
            _estimate_attitudes(self._attitude, ticks[start:end], self._has_wheels, rotations[start:end])
        self._last_run = run[-1]
        return rotations

    def _bridge_gap(self, reported: Floats) -> None:
        """The IMU did not restart where only the records have a gap, so the turn meanwhile counts."""
        attitude = self._attitude[0]
        if attitude["time_s"] > 0 and 0 < (norm := np.linalg.norm(reported)) < np.inf:
            imu = turned(attitude["heading_offset_rad"]).then(Pose((0, 0, 0), (reported / norm).tolist()))
            attitude["world"] = np.transpose([imu.apply(row) for row in attitude["mounting"]])


@kernel
def _estimate_attitudes(attitudes: Boxed, ticks: Ticks, has_wheels: bool, rotations: Floats) -> None:
    """Each row of `rotations` gets the time of the newest sample, and the matrix."""
    attitude = attitudes[0]
    for i in range(len(ticks)):
        update_attitude(attitude, ticks[i], has_wheels, IMU_SMOOTHING_S)
        rotations[i, 0] = attitude.time_s
        for j in range(9):
            rotations[i, 1 + j] = attitude.world[j // 3, j % 3]


def quaternions(rows: Floats) -> Floats:
    """From matrices that are nearly orthogonal, which SciPy would take apart one by one."""
    xx, xy, xz, yx, yy, yz, zx, zy, zz = rows.T
    # This is 4·q·qᵀ, so each row is a multiple of q.
    outer = np.array(
        [
            [1 + xx - yy - zz, xy + yx, xz + zx, zy - yz],
            [xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx],
            [xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy],
            [zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz],
        ]
    )
    multiples = outer[outer.diagonal().argmax(axis=1), :, np.arange(len(rows))]
    return multiples / np.linalg.norm(multiples, axis=1, keepdims=True)
