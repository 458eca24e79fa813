"""The robot's frames, named and placed as a URDF would, at many times at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from ...config.rig import Rig
from ...rt_loop.compiler import Floats
from ..names import BODY, CAMERA, IMU, WORLD, axis_names
from .signals import Window

_OPTICAL_RPY_DEG = (-90.0, 0.0, -90.0)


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
        self._rig, mechanism, camera = rig, rig.mechanism, rig.devices.camera
        self.axis_names = axis_names(rig.axes, rig.chassis is not None)
        self._links = [BODY, *(f"link_{j + 1}" for j in range(rig.joint_axes.stop))]
        self._origins: list[Pose] = []
        self.fixed: Transforms = {}
        if imu := rig.devices.imu:
            self.fixed[BODY, IMU] = _pose(imu.position_m, imu.rpy_deg)
        if mechanism:
            origin = _pose(mechanism.base_position_m, mechanism.base_rpy_deg)
            links = zip(
                mechanism.zeros_rad, mechanism.dh_a_m, mechanism.dh_d_m, mechanism.dh_alpha_deg, strict=True
            )
            for zero_rad, a_m, d_m, alpha_deg in links:
                self._origins.append(origin * _turned(np.array([zero_rad])))
                origin = _pose((a_m, 0, d_m), (alpha_deg, 0, 0))
            lens = _pose(mechanism.camera_position_m, mechanism.camera_mount_rpy_deg)
            self.fixed[self._links[-1], CAMERA] = origin * lens
        elif camera:
            housing = _pose(camera.position_m, (0, camera.pitch_deg, camera.yaw_deg))
            self.fixed[BODY, CAMERA] = housing * _pose((0, 0, 0), _OPTICAL_RPY_DEG)

    @property
    def has_camera(self) -> bool:
        return (self._links[-1], CAMERA) in self.fixed

    def moving(self, window: Window, times_s: Floats) -> tuple[NDArray[np.bool_], Transforms]:
        """At which of the times all was measured, and the frames at those, from the world outwards."""
        rig, count = self._rig, len(times_s)
        angles_rad = [window.axes[j].at(times_s)[:, 0] for j in range(rig.joint_axes.stop)]
        x_m, y_m, heading_rad = window.odometry.at(times_s).T if rig.chassis else np.zeros((3, count))
        attitude = window.attitude.at(times_s) if rig.devices.imu else np.zeros((count, 0))
        known = np.isfinite(np.column_stack([*angles_rad, x_m, y_m, heading_rad, attitude]).sum(axis=1))
        if not known.any():
            return known, {}
        rotation = _rotations(attitude[known]) if rig.devices.imu else _turned(heading_rad[known]).rotation
        transforms = {(WORLD, BODY): Pose(np.column_stack([x_m, y_m, np.zeros(count)])[known], rotation)}
        for j, origin in enumerate(self._origins):
            transforms[self._links[j], self._links[j + 1]] = origin * _turned(angles_rad[j][known])
        return known, transforms

    def camera(self, window: Window, times_s: Floats) -> Floats:
        """Its pose in the world as `Pose.columns`, or NaN."""
        known, transforms = self.moving(window, times_s)
        columns = np.full((len(times_s), 7), np.nan)
        if transforms:
            pose = self.fixed[self._links[-1], CAMERA]
            for parent in reversed(transforms.values()):
                pose = parent * pose
            columns[known] = pose.columns()
        return columns


def planar(odometry: Floats) -> Pose:
    return Pose(odometry * [1, 1, 0], _turned(odometry[:, 2]).rotation)


def _pose(position_m: ArrayLike, rpy_deg: ArrayLike) -> Pose:
    return Pose(np.array(position_m, float), Rotation.from_euler("xyz", rpy_deg, degrees=True))


def _turned(angles_rad: Floats) -> Pose:
    return Pose(np.zeros(3), Rotation.from_rotvec(np.outer(angles_rad, [0, 0, 1])))


def _rotations(rows: Floats) -> Rotation:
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
    return Rotation.from_quat(outer[outer.diagonal().argmax(axis=1), :, np.arange(len(rows))])
