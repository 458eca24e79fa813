"""The robot's frames, named and placed as a URDF would, at many times at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ...config.rig import Rig
from ...daemon.description import describe
from ...daemon.frames import BODY, CAMERA, WORLD
from ...daemon.signals import quaternions
from ...rt_loop.compiler import Floats
from .signals import Window


@dataclass(frozen=True)
class Pose:
    """Of a frame in its parent: one, or one for each time."""

    position_m: Floats
    rotation: Rotation

    def __mul__(self, child: "Pose") -> "Pose":
        return Pose(self.position_m + self.rotation.apply(child.position_m), self.rotation * child.rotation)

    def columns(self) -> Floats:
        """x, y, z, and the quaternion as x, y, z, w."""
        quaternions = np.atleast_2d(self.rotation.as_quat())
        return np.hstack([np.broadcast_to(self.position_m, (len(quaternions), 3)), quaternions])


Transforms = dict[tuple[str, str], Pose]
"""By parent and child."""


class Frames:
    def __init__(self, rig: Rig) -> None:
        self._rig, robot = rig, describe(rig)
        self.axis_names = robot["axes"]
        self.fixed: Transforms = {}
        self._origins: Transforms = {}
        for link in robot["links"]:
            origin = Pose(np.array(link["position_m"], float), Rotation.from_quat(link["quaternion_xyzw"]))
            (self._origins if link["joint"] else self.fixed)[link["parent"], link["child"]] = origin

    @property
    def has_camera(self) -> bool:
        return any(child == CAMERA for _, child in self.fixed)

    def moving(self, window: Window, times_s: Floats) -> tuple[NDArray[np.bool_], Transforms]:
        """At which of the times all was measured, and the frames at those, from the world outwards."""
        rig, count = self._rig, len(times_s)
        angles_rad = [window.axes[j].at(times_s)[:, 0] for j in range(rig.joint_axes.stop)]
        x_m, y_m, heading_rad = window.odometry.at(times_s).T if rig.chassis else np.zeros((3, count))
        attitude = window.attitude.at(times_s) if rig.devices.imu else np.zeros((count, 0))
        known = np.isfinite(np.column_stack([*angles_rad, x_m, y_m, heading_rad, attitude]).sum(axis=1))
        if not known.any():
            return known, {}
        rotation = (
            Rotation.from_quat(quaternions(attitude[known]))
            if rig.devices.imu
            else _turned(heading_rad[known]).rotation
        )
        transforms = {(WORLD, BODY): Pose(np.column_stack([x_m, y_m, np.zeros(count)])[known], rotation)}
        for j, (frames, origin) in enumerate(self._origins.items()):
            transforms[frames] = origin * _turned(angles_rad[j][known])
        return known, transforms

    def camera(self, window: Window, times_s: Floats) -> Floats:
        """Its pose in the world as `Pose.columns`, or NaN."""
        known, transforms = self.moving(window, times_s)
        columns = np.full((len(times_s), 7), np.nan)
        if transforms:
            parents = {child: (parent, pose) for (parent, child), pose in (transforms | self.fixed).items()}
            frame, pose = parents[CAMERA]
            while frame != WORLD:
                frame, pose = parents[frame][0], parents[frame][1] * pose
            columns[known] = pose.columns()
        return columns


def planar(odometry: Floats) -> Pose:
    return Pose(odometry * [1, 1, 0], _turned(odometry[:, 2]).rotation)


def _turned(angles_rad: Floats) -> Pose:
    return Pose(np.zeros(3), Rotation.from_rotvec(np.outer(angles_rad, [0, 0, 1])))
