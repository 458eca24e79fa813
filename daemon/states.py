"""What `Client.stream` yields, and how it comes out of the stream's rows. It needs only the standard library.

A key is None if the rig lacks its device, or before the first sample. Times are by the robot's wall clock.
"""

import base64
import itertools
import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

from .frames import CAMERA, Description, Pose, in_world
from .protocol import Document


class Joint(TypedDict):
    captured_unix_s: float
    position_rad: float
    speed_rad_s: float
    effort: float
    """What this tick sent: N·m for a joint, V for a wheel. A joint that takes speeds reports its N·m."""


class Imu(TypedDict):
    """As it reported them, in its own frame."""

    captured_unix_s: float
    attitude_xyzw: Sequence[float]
    rate_rad_s: Sequence[float]
    acceleration_m_s2: Sequence[float]


class Sighting(TypedDict):
    """Rays are x/z and y/z in the camera's frame."""

    captured_unix_s: float
    ray: Sequence[float] | None
    """To the coloured circle."""
    depth_m: float | None
    tracked_ray: Sequence[float] | None
    """To what `track` chose."""


class State(TypedDict):
    sequence: int
    """Counts the ticks that ran."""
    lost: int
    """Samples that were lost just before this one."""
    unix_s: float
    state: str
    joints: dict[str, Joint]
    odometry: Sequence[float] | None
    imu: Imu | None
    sighting: Sighting | None
    target_m: Sequence[float] | None
    aim: str | None
    error_rad: float | None
    pose_unix_s: float | None
    """The newest instant that every sensor has reached. The keys below are interpolated to it."""
    angles_rad: dict[str, float] | None
    attitude_xyzw: Sequence[float] | None
    body_pose: Pose | None
    camera_pose: Pose | None


class StateReader:
    def __init__(self, heading: Document, every: int) -> None:
        self._robot: Description = heading["robot"]
        self._names, self._every = heading["names"], every
        ends = list(itertools.accumulate(heading["columns"].values(), initial=0))
        self._columns = dict(zip(heading["columns"], map(slice, ends, ends[1:]), strict=True))
        self._row = struct.Struct(f"<{ends[-1]}d")
        self._last: int | None = None

    def read(self, batch: Document) -> Iterator[State]:
        for numbers in self._row.iter_unpack(base64.b64decode(batch["rows"])):
            yield self._state({name: numbers[at] for name, at in self._columns.items()}, batch["epoch_s"])

    def _state(self, row: dict[str, Any], epoch_s: float) -> State:
        robot, sequence = self._robot, int(row["sequence"][0])
        lost = 0 if self._last is None else (sequence - self._last) // self._every - 1
        self._last, has_joints = sequence, bool(row["angles_rad"])
        samples = zip(row["captured_s"], row["position_rad"], row["speed_rad_s"], row["effort"], strict=True)
        body = Pose(row["body"][:3], row["body"][3:])
        angles_rad = dict(zip(robot["axes"], row["angles_rad"], strict=False))
        is_placed = math.isfinite(sum(row["body"] + row["angles_rad"]))
        return {
            "sequence": sequence,
            "lost": lost,
            "unix_s": epoch_s + row["time_s"][0],
            "state": self._names["state"][f"{row['state'][0]:.0f}"],
            "joints": {
                name: Joint(captured_unix_s=epoch_s + at_s, position_rad=q, speed_rad_s=v, effort=effort)
                for name, (at_s, q, v, effort) in zip(robot["axes"], samples, strict=True)
                if at_s > 0
            },
            "odometry": row["odometry"] if robot["wheel_radius_m"] else None,
            "imu": _imu(row, epoch_s) if row["imu_captured_s"][0] > 0 else None,
            "sighting": _sighting(row, epoch_s) if row["sighting_captured_s"][0] > 0 else None,
            "target_m": row["target_m"] if has_joints else None,
            "aim": self._names["aim"][f"{row['aim'][0]:.0f}"] if row["aim"][0] else None,
            "error_rad": row["error"][0] if has_joints else None,
            "pose_unix_s": epoch_s + row["pose_s"][0] if is_placed else None,
            "angles_rad": angles_rad if is_placed else None,
            "attitude_xyzw": body.quaternion_xyzw if is_placed else None,
            "body_pose": body if is_placed else None,
            "camera_pose": in_world(robot["links"], body, angles_rad).get(CAMERA) if is_placed else None,
        }


def _imu(row: dict[str, Any], epoch_s: float) -> Imu:
    return {
        "captured_unix_s": epoch_s + row["imu_captured_s"][0],
        "attitude_xyzw": row["imu_attitude"],
        "rate_rad_s": row["imu_rate_rad_s"],
        "acceleration_m_s2": row["imu_acceleration_m_s2"],
    }


def _sighting(row: dict[str, Any], epoch_s: float) -> Sighting:
    is_found = row["sighting_found"][0]
    return {
        "captured_unix_s": epoch_s + row["sighting_captured_s"][0],
        "ray": row["sighting_ray"] if is_found else None,
        "depth_m": (is_found and row["sighting_depth_m"][0]) or None,
        "tracked_ray": row["sighting_tracked_ray"] if row["sighting_tracked"][0] else None,
    }
