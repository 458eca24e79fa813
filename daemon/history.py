"""The last minute of ticks, which each reader streams at its own pace, and the pose at any instant."""

import asyncio
import base64
import bisect
import math
import time
from collections.abc import AsyncIterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..config.errors import Refusal
from ..config.rig import Rig
from ..rt_loop.compiler import Floats
from ..rt_loop.tick import TICK, Aim, State
from .description import describe
from .frames import Pose, in_world
from .protocol import HISTORY_S, Document, encode, unix_epoch_s
from .recording.layout import Ticks, efforts, ticks_run
from .signals import LONGEST_GAP_S, OLDEST_SAMPLE_S, Attitudes, Signal, quaternions

_PER_AXIS = ("captured_s", "position_rad", "speed_rad_s", "effort")
_WHOLE = ("time_s", "state", "aim", "error", "target_m", "odometry")
_WHOLE += ("imu_captured_s", "imu_attitude", "imu_rate_rad_s", "imu_acceleration_m_s2")
_WHOLE += ("sighting_captured_s", "sighting_found", "sighting_ray", "sighting_depth_m")
_WHOLE += ("sighting_tracked", "sighting_tracked_ray")
_MAX_BATCH_TICKS = 1024
# A reader rests between batches, so that all of them together leave the side thread time for the loop.
_LEAST_REST_S, _REST_PER_WORK = 0.01, 10
Rows = NDArray[Any]


class History:
    def __init__(self, rig: Rig, urdf: str | None = None) -> None:
        self.robot, self._rig = describe(rig, urdf), rig
        fields = [("sequence", ()), *((name, TICK[name].shape) for name in _WHOLE)]
        fields += [*((name, (rig.axes,)) for name in _PER_AXIS), ("rotation", (10,))]
        self._row = np.dtype([(name, "f8", shape) for name, shape in fields])
        capacity = self._ticks_in(HISTORY_S + OLDEST_SAMPLE_S)
        self._ring = np.full((capacity, self._row.itemsize // 8), np.nan)
        self._count, self._news = 0, asyncio.Event()
        self._attitudes = Attitudes(rig)

    def add(self, ticks: Ticks) -> None:
        rows = np.empty(len(ticks), self._row)
        rows["sequence"], rows["rotation"] = ticks_run(ticks), self._attitudes.after(ticks)
        for name in _WHOLE:
            rows[name] = ticks[name]
        for name in _PER_AXIS:
            rows[name] = ticks[name][:, : self._rig.axes]
        rows["effort"] = efforts(self._rig, ticks)
        self._ring[np.arange(self._count, self._count + len(rows)) % len(self._ring)] = _table(rows)
        self._count += len(rows)
        self._news.set()

    def follow(self, every: int, backlog_s: float) -> AsyncIterator[bytes]:
        """A line that names the columns, and then batches of the ticks from now on."""
        return self._batches(self._count, every, self._ticks_in(backlog_s))

    async def frames(self, unix_s: float | None) -> Document:
        """Waits for the samples of an instant that has only just passed."""
        epoch_s = unix_epoch_s()
        time_s = self._newest_pose_s() if unix_s is None else unix_s - epoch_s
        age_s = time.monotonic() - time_s
        if unix_s is not None and not -LONGEST_GAP_S <= age_s <= HISTORY_S:
            raise Refusal(
                f"That instant's age is {age_s:.4g} s, and must be 0 to {HISTORY_S:g} s. "
                "Give it in seconds, by the robot's `time.time()`."
            )
        while self._newest_pose_s() < time_s and time.monotonic() < time_s + OLDEST_SAMPLE_S:
            await asyncio.sleep(_LEAST_REST_S)
        rows = self._rows(
            self._first_from(time_s - LONGEST_GAP_S), self._first_from(time_s + OLDEST_SAMPLE_S)
        )
        pose = self._poses(rows, np.array([time_s]))[0].tolist() if len(rows) else [math.nan]
        if not math.isfinite(sum(pose)):
            raise Refusal("The pose at that instant was not measured. See the devices in `gazed status`.")
        angles_rad = dict(zip(self.robot["axes"], pose[7:], strict=False))
        frames = in_world(self.robot["links"], Pose(pose[:3], pose[3:7]), angles_rad)
        return {"unix_s": epoch_s + time_s, "frames": frames}

    async def _batches(self, start: int, every: int, backlog: int) -> AsyncIterator[bytes]:
        columns = {name: math.prod(self._row[name].shape) for name in self._row.names or ()}
        del columns["rotation"]
        width, joints = sum(columns.values()), self._rig.joint_axes.stop
        columns |= {"pose_s": 1, "body": 7, "angles_rad": joints}
        names = {kind.__name__.lower(): {int(e): e.name.lower() for e in kind} for kind in (State, Aim)}
        yield encode({"robot": self.robot, "columns": columns, "names": names})
        while True:
            while start == self._count:
                self._news.clear()
                await self._news.wait()
            cpu_before_s, start = time.thread_time(), max(start, self._count - backlog)
            end = min(self._count, start + _MAX_BATCH_TICKS)
            rows = self._rows(start - self._ticks_in(2 * LONGEST_GAP_S), end)
            new, start, line = rows[start - end :], end, b""
            if len(chosen := _table(new)[new["sequence"] % every == 0]):
                times_s = self._pose_times_s(chosen.view(self._row)[:, 0])
                table = np.column_stack([chosen[:, :width], times_s, self._poses(rows, times_s)])
                text = base64.b64encode(table.astype("<f8").tobytes()).decode()
                line = encode({"epoch_s": unix_epoch_s(), "rows": text})
            rest_s = max(_LEAST_REST_S, _REST_PER_WORK * (time.thread_time() - cpu_before_s))
            if line:
                yield line
            await asyncio.sleep(rest_s)

    def _ticks_in(self, duration_s: float) -> int:
        return math.ceil(duration_s * self._rig.loop.rate_hz)

    def _rows(self, start: int, end: int) -> Rows:
        """Those of them that are still kept."""
        kept = np.arange(max(start, self._count - len(self._ring), 0), end) % len(self._ring)
        return self._ring[kept].view(self._row)[:, 0]

    def _first_from(self, time_s: float) -> int:
        times_s, oldest = self._ring.view(self._row)["time_s"][:, 0], max(self._count - len(self._ring), 0)
        return bisect.bisect_left(range(self._count), time_s, oldest, key=lambda i: times_s[i % len(times_s)])

    def _newest_pose_s(self) -> float:
        return float(self._pose_times_s(self._rows(self._count - 1, self._count)).max(initial=0.0))

    def _pose_times_s(self, rows: Rows) -> Floats:
        """For each row, the newest instant that every sensor has reached."""
        times_s = rows["captured_s"].min(axis=1)
        return np.minimum(times_s, rows["rotation"][:, 0]) if self._rig.devices.imu else times_s

    def _poses(self, rows: Rows, times_s: Floats) -> Floats:
        """The body's position and quaternion, and the joints' angles; NaN where the samples do not tell."""
        rig, captured_s = self._rig, rows["captured_s"]
        poses = np.zeros((len(times_s), 7 + rig.joint_axes.stop))
        with np.errstate(all="ignore"):
            heading_rad = np.zeros(len(times_s))
            if rig.chassis:
                odometry = np.column_stack([rows["odometry"][:, :2], np.unwrap(rows["odometry"][:, 2])])
                wheels = Signal.of(captured_s[:, rig.wheel_axes.start], odometry)
                poses[:, 0], poses[:, 1], heading_rad = wheels.at(times_s).T
            if rig.devices.imu:
                rotations = Signal.of(rows["rotation"][:, 0], rows["rotation"][:, 1:])
                poses[:, 3:7] = quaternions(rotations.at(times_s))
            else:
                poses[:, 5], poses[:, 6] = np.sin(heading_rad / 2), np.cos(heading_rad / 2)
            for j in range(rig.joint_axes.stop):
                poses[:, 7 + j] = Signal.of(captured_s[:, j], rows["position_rad"][:, j]).at(times_s)[:, 0]
        return poses


def _table(rows: Rows) -> Floats:
    """NumPy copies records field by field, and plain numbers far faster."""
    return rows.view(np.float64).reshape(len(rows), -1)
