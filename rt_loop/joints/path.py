"""The configured path between the rest and ready poses, joined wherever the mechanism happens to be."""

import math

import numpy as np

from ...config.base import MAX_AXES
from ...config.mechanism import MAX_PATH_POSES, Mechanism
from ..compiler import Floats, Record, kernel

# Of the quintic 10s³ − 15s⁴ + 6s⁵.
PEAK_SLOPE = 1.875
SHORTEST_LEG_S = 0.5

ROUTE = np.dtype(
    [
        ("joints", "i8"),
        ("poses", "i8"),
        ("pose_rad", "f8", (MAX_PATH_POSES + 2, MAX_AXES)),
        ("speed_rad_s", "f8"),
        ("direction", "i8"),
        ("heading_for", "i8"),
        ("from_rad", "f8", (MAX_AXES,)),
        ("leg_s", "f8"),
        ("progress", "f8"),
    ]
)


def set_up_route(route: np.void, mechanism: Mechanism) -> None:
    poses = [mechanism.rest_rad, *mechanism.path_rad, mechanism.ready_rad]
    route["joints"], route["poses"] = mechanism.joints, len(poses)
    route["pose_rad"][: len(poses), : mechanism.joints] = poses
    route["speed_rad_s"] = mechanism.move_speed_rad_s


@kernel
def smooth_step(s: float) -> tuple[float, float]:
    """Rises from 0 to 1 with no speed or acceleration at either end. Returns its value and slope."""
    return s**3 * (10 - 15 * s + 6 * s * s), 30 * (s * (1 - s)) ** 2


@kernel
def join(route: Record, here_rad: Floats, unfolding: bool) -> None:
    """Heads for the far end of the nearest leg."""
    nearest, nearest_distance = 0, math.inf
    for leg in range(route.poses - 1):
        distance = _distance_squared(route.pose_rad[leg], route.pose_rad[leg + 1], here_rad, route.joints)
        if distance < nearest_distance:
            nearest, nearest_distance = leg, distance
    route.direction = 1 if unfolding else -1
    _start_leg(route, here_rad, nearest + 1 if unfolding else nearest)


@kernel
def advance(route: Record, step_s: float, pace: float, reference_rad: Floats, speed_rad_s: Floats) -> bool:
    """Moves the reference on at `pace` (0 to 1) of its speed, and says whether it has arrived."""
    route.progress = min(route.progress + pace * step_s / route.leg_s, 1.0)
    share, slope = smooth_step(route.progress)
    for j in range(route.joints):
        span_rad = route.pose_rad[route.heading_for, j] - route.from_rad[j]
        reference_rad[j] = route.from_rad[j] + share * span_rad
        speed_rad_s[j] = pace * slope * span_rad / route.leg_s
    following = route.heading_for + route.direction
    if route.progress == 1.0 and 0 <= following < route.poses:
        _start_leg(route, reference_rad, following)
    return route.progress == 1.0


@kernel
def _start_leg(route: Record, from_rad: Floats, pose: int) -> None:
    route.heading_for, route.progress, route.leg_s = pose, 0.0, SHORTEST_LEG_S
    for j in range(route.joints):
        route.from_rad[j] = from_rad[j]
        span_rad = abs(route.pose_rad[pose, j] - from_rad[j])
        route.leg_s = max(route.leg_s, PEAK_SLOPE * span_rad / route.speed_rad_s)


@kernel
def _distance_squared(start: Floats, end: Floats, point: Floats, joints: int) -> float:
    along = length = offset = 0.0
    for j in range(joints):
        along += (point[j] - start[j]) * (end[j] - start[j])
        length += (end[j] - start[j]) ** 2
        offset += (point[j] - start[j]) ** 2
    share = min(max(along / length, 0.0), 1.0) if length > 0 else 0.0
    return offset - 2 * share * along + share * share * length
