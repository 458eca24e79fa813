"""Poses as 4×4 matrices, and the Denavit-Hartenberg form of any chain of revolute joints."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...rt_loop.compiler import Floats
from ...rt_loop.kinematics.chain import rpy_rotation

TINY = 1e-9
ROUNDED_RAD = 1e-4
"""Files give π as 3.1416, so axes this near to parallel are meant to be."""
NEARLY_PARALLEL_RAD = 0.01
FARTHEST_NORMAL_M = 4.0


class Dh(NamedTuple):
    a_m: float
    d_m: float
    alpha_deg: float
    theta_deg: float

    def pose(self) -> Floats:
        return pose(rpy_deg=(0, 0, self.theta_deg)) @ pose((self.a_m, 0, self.d_m), (self.alpha_deg, 0, 0))


def pose(position_m: ArrayLike = (0, 0, 0), rpy_deg: Sequence[float] = (0, 0, 0)) -> Floats:
    T = np.eye(4)
    T[:3, :3], T[:3, 3] = rpy_rotation(rpy_deg), position_m
    return T


def rpy_deg(T: Floats) -> list[float]:
    """At a pitch of ±90° roll and yaw do the same, and yaw is then 0."""
    level = math.hypot(T[0, 0], T[1, 0])
    yaw = math.atan2(T[1, 0], T[0, 0]) if level > ROUNDED_RAD else 0.0
    rest = rpy_rotation([0, 0, -math.degrees(yaw)]) @ T[:3, :3]
    return np.degrees(
        [math.atan2(-rest[1, 2], rest[1, 1]), math.atan2(-rest[2, 0], rest[0, 0]), yaw]
    ).tolist()


def with_z_along(axis: Floats) -> Floats:
    """A turned frame whose x stays as near as it can to the old x, or else to the old y."""
    T, z = np.eye(4), axis / np.linalg.norm(axis)
    x = np.eye(3)[0 if abs(z[0]) < 0.9 else 1]
    y = np.cross(z, x) / np.linalg.norm(np.cross(z, x))
    T[:3, :3] = np.column_stack([np.cross(y, z), y, z])
    return T


def dh_to(T: Floats) -> tuple[Dh, float]:
    """The link from a frame to the axis that is T's z, and the angle by which it had to bend that axis.

    The link's x is the common normal of the two axes. Where that leaves a choice, it keeps T's x and origin.
    """
    x_hint, z, p = T[:3, 0], T[:3, 2], T[:3, 3]
    skew = math.hypot(z[0], z[1])
    d_m = p[2] - z[2] * (p[:2] @ z[:2]) / skew**2 if skew > ROUNDED_RAD else math.inf
    is_parallel = skew < NEARLY_PARALLEL_RAD and abs(d_m) > FARTHEST_NORMAL_M
    if is_parallel:
        d_m, x = p[2], p[:2] if math.hypot(p[0], p[1]) > 1e-6 else x_hint[:2]
    else:
        x = np.array([-z[1], z[0]])
    x = x / np.linalg.norm(x) * (1 if x @ x_hint[:2] > -TINY else -1)
    alpha = math.atan2(0.0 if is_parallel else z[0] * x[1] - z[1] * x[0], z[2])
    link = Dh(float(x @ p[:2]), d_m, math.degrees(alpha), math.degrees(math.atan2(x[1], x[0])))
    return link, skew if is_parallel else 0.0


def tensor(six: Sequence[float]) -> Floats:
    xx, yy, zz, xy, xz, yz = six
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]], float)


def six_of(inertia: Floats) -> list[float]:
    return [*inertia.diagonal().tolist(), *inertia[np.triu_indices(3, 1)].tolist()]


class Mass(NamedTuple):
    kg: float
    centre_m: Floats
    inertia_kg_m2: Floats
    """About the centre."""

    def moved(self, T: Floats) -> "Mass":
        R = T[:3, :3]
        return Mass(self.kg, R @ self.centre_m + T[:3, 3], R @ self.inertia_kg_m2 @ R.T)

    def inertia_about(self, point_m: Floats) -> Floats:
        r = self.centre_m - point_m
        return self.inertia_kg_m2 + self.kg * (r @ r * np.eye(3) - np.outer(r, r))


def joined(masses: Sequence[Mass]) -> Mass:
    if not masses:
        return Mass(0.0, np.zeros(3), np.zeros((3, 3)))
    kg = [mass.kg for mass in masses]
    centre_m = np.average([mass.centre_m for mass in masses], axis=0, weights=kg if any(kg) else None)
    return Mass(sum(kg), centre_m, np.sum([mass.inertia_about(centre_m) for mass in masses], axis=0))
