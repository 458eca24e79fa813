"""The robot's axes and frames, named and placed as its URDF has them. It needs only the standard library."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

WORLD, BODY, IMU, TOOL, CAMERA = "odom", "base_link", "imu_link", "tool_frame", "camera_optical_frame"
MAP = "map"
WHEEL_NAMES = ("right_wheel", "left_wheel")


def axis_names(axes: int, has_wheels: bool) -> list[str]:
    wheels = WHEEL_NAMES if has_wheels else ()
    return [*(f"joint_{j + 1}" for j in range(axes - len(wheels))), *wheels]


class Pose(NamedTuple):
    """Of a frame in another."""

    position_m: Sequence[float] = (0.0, 0.0, 0.0)
    quaternion_xyzw: Sequence[float] = (0.0, 0.0, 0.0, 1.0)

    def apply(self, point_m: Sequence[float]) -> tuple[float, float, float]:
        """Takes a point of this frame into the other."""
        (px, py, pz), (x, y, z, w), (a, b, c) = *self, point_m
        i, j, k = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
        return px + a + w * i + y * k - z * j, py + b + w * j + z * i - x * k, pz + c + w * k + x * j - y * i

    def then(self, child: "Pose") -> "Pose":
        (x, y, z, w), (a, b, c, d) = self.quaternion_xyzw, child.quaternion_xyzw
        quaternion = (
            w * a + x * d + y * c - z * b,
            w * b + y * d + z * a - x * c,
            w * c + z * d + x * b - y * a,
            w * d - x * a - y * b - z * c,
        )
        return Pose(self.apply(child.position_m), quaternion)


def turned(angle_rad: float, position_m: Sequence[float] = (0.0, 0.0, 0.0)) -> Pose:
    """About z."""
    return Pose(position_m, (0.0, 0.0, math.sin(angle_rad / 2), math.cos(angle_rad / 2)))


class Link(TypedDict):
    parent: str
    child: str
    position_m: Sequence[float]
    quaternion_xyzw: Sequence[float]
    joint: str | None
    """Turns the child about its z. None if the child is fixed."""


class Description(TypedDict):
    name: str
    rate_hz: float
    axes: list[str]
    links: list[Link]
    """From the body outwards."""
    has_imu: bool
    wheel_radius_m: float | None
    half_track_m: float | None
    urdf: str | None


def in_parent(link: Link, angles_rad: dict[str, float]) -> Pose:
    origin = Pose(link["position_m"], link["quaternion_xyzw"])
    return origin.then(turned(angles_rad[link["joint"]])) if link["joint"] else origin


def in_world(links: list[Link], body: Pose, angles_rad: dict[str, float]) -> dict[str, Pose]:
    poses = {WORLD: Pose(), BODY: body}
    for link in links:
        poses[link["child"]] = poses[link["parent"]].then(in_parent(link, angles_rad))
    return poses
