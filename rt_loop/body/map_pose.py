"""Where the body is in the user's map, from late poses of SLAM or GNSS, and where that puts a map's point.

The world stays smooth, as REP 105's `odom` does. Between two poses the body moves as the IMU and the wheels
say; without wheels it keeps its velocity. A pose's correction fades in, so the head's target never jumps.
"""

import math
from typing import Annotated

from ..compiler import Floats, kernel
from ..kinematics.vectors import ZERO, Vector, about_z, add, cross, dot, store, vector
from ..state import Box, State
from .attitude import RESTART_AFTER_S
from .mount import Mount
from .smoothing import track_at

OLDEST_S, STEP_S, SLOTS = 2.0, 0.005, 512
POSITION_BANDWIDTH_RAD_S, HEADING_BANDWIDTH_RAD_S, FADE_RAD_S = 6.0, 1.0, 12.0
STALE_S, STALE_INTERVALS, LONGEST_INTERVAL_S = 1.0, 3.0, 10.0
# A pose is wild if it is further from the expected one than noise and the body's acceleration explain.
WILD_M, WILD_RAD, MOST_M_S2, FASTEST_M_S = 1.0, 0.3, 5.0, 50.0


class Trail(State):
    """The body's place and heading in the world, over the last seconds."""

    count: int
    rows: Annotated[Floats, SLOTS, 4]
    """Time, x, y and heading."""


class MapPose(State):
    trail: Trail
    has_wheels: bool
    poses: int
    """Taken since the last start."""
    time_s: float
    captured_s: float
    interval_s: float
    stale_s: float
    # The estimate at `captured_s`.
    position_m: Annotated[Floats, 3]
    velocity_m_s: Annotated[Floats, 3]
    anchor_m: Annotated[Floats, 3]
    """The same place in the world."""
    yaw_rad: float
    """Of the world in the map."""
    # What is still to fade in, of x, y, z and yaw.
    rest: Annotated[Floats, 4]
    rest_per_s: Annotated[Floats, 4]


@kernel
def _wrapped(angle_rad: float) -> float:
    return (angle_rad + math.pi) % math.tau - math.pi


@kernel
def _turned(v: Vector, angle_rad: float) -> Vector:
    return about_z(v, math.cos(angle_rad), math.sin(angle_rad))


@kernel
def body_place(mount: Mount, time_s: float) -> Vector:
    return track_at(mount.odometry[0], time_s)[0], track_at(mount.odometry[1], time_s)[0], 0.0


@kernel
def _body_heading(mount: Mount, time_s: float) -> float:
    if not mount.has_imu:
        return track_at(mount.odometry[2], time_s)[0]
    attitude = mount.attitude
    turned_rad = dot(vector(attitude.world[2]), vector(attitude.rate))
    turned_rad *= min(time_s - attitude.time_s, RESTART_AFTER_S)
    return math.atan2(attitude.world[1, 0], attitude.world[0, 0]) + turned_rad


@kernel
def advance(pose: MapPose, mount: Mount, time_s: float) -> None:
    """On every tick, once the mount has been located."""
    trail, dt, pose.time_s = pose.trail, time_s - pose.time_s, time_s
    if trail.count == 0 or time_s - trail.rows[(trail.count - 1) % SLOTS, 0] >= STEP_S:
        row, (x, y, _) = trail.rows[trail.count % SLOTS], body_place(mount, time_s)
        row[0], row[1], row[2], row[3] = time_s, x, y, _body_heading(mount, time_s)
        trail.count += 1
    decay = math.exp(-FADE_RAD_S * max(dt, 0.0))
    for i in range(4):  # Critically damped.
        drift = (pose.rest_per_s[i] + FADE_RAD_S * pose.rest[i]) * dt
        pose.rest[i] = (pose.rest[i] + drift) * decay
        pose.rest_per_s[i] = (pose.rest_per_s[i] - FADE_RAD_S * drift) * decay


@kernel
def _body_at(trail: Trail, time_s: float) -> tuple[Vector, float]:
    k = trail.count - 1
    while k > max(trail.count - SLOTS, 0) + 1 and trail.rows[(k - 1) % SLOTS, 0] > time_s:
        k -= 1
    a, b = trail.rows[max(k - 1, 0) % SLOTS], trail.rows[k % SLOTS]
    share = min(max((time_s - a[0]) / max(b[0] - a[0], STEP_S), 0.0), 2.0)
    place = (a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2]), 0.0)
    return place, a[3] + share * _wrapped(b[3] - a[3])


@kernel
def _expected(pose: MapPose, place_m: Vector, time_s: float) -> tuple[Vector, Vector]:
    """The body's position in the map, and the velocity that the wheels do not account for."""
    velocity = vector(pose.velocity_m_s)
    driven = _turned(add(place_m, vector(pose.anchor_m), -1.0), pose.yaw_rad)
    coasted = add(driven, velocity, min(time_s, pose.stale_s) - pose.captured_s)
    return add(vector(pose.position_m), coasted, 1.0), velocity if time_s < pose.stale_s else ZERO


@kernel
def correct(
    poses: Box[MapPose], mounts: Box[Mount], captured_s: float, x: float, y: float, z: float, heading: float
) -> bool:
    """Takes a pose that is newer than the last. If it is wild, returns False and changes nothing."""
    pose = poses[0]
    place_m, world_heading = _body_at(pose.trail, captured_s)
    expected_m, dt = _expected(pose, place_m, captured_s)[0], captured_s - pose.captured_s
    e_m, e_rad = add((x, y, z), expected_m, -1.0), _wrapped(heading - world_heading - pose.yaw_rad)
    taken = pose.poses if captured_s < pose.stale_s else 0
    # Not the time since the last pose taken: a wild one would pass just by being repeated.
    span_s = min(dt, pose.interval_s)
    most_m = WILD_M + (FASTEST_M_S * dt if taken == 1 and not pose.has_wheels else MOST_M_S2 * span_s**2)
    if taken and (dot(e_m, e_m) > most_m**2 or abs(e_rad) > WILD_RAD):
        return False

    now_m = body_place(mounts[0], pose.time_s)
    before_m, before_m_s = _expected(pose, now_m, pose.time_s)
    # A fading memory, but no longer than the poses that there are: a least-squares fit of the first few.
    pole, n = math.exp(-POSITION_BANDWIDTH_RAD_S * dt), taken + 1
    store(pose.position_m, add(expected_m, e_m, max(1 - pole**2, (4 * n - 2) / (n * (n + 1)))))
    if taken and not pose.has_wheels:
        gain = max((1 - pole) ** 2, 6 / (n * (n + 1))) / max(dt, STEP_S)
        store(pose.velocity_m_s, add(vector(pose.velocity_m_s), e_m, gain))
    else:
        store(pose.velocity_m_s, ZERO)
    turn_rad = e_rad * max(1 - math.exp(-HEADING_BANDWIDTH_RAD_S * dt), 1 / n)
    pose.yaw_rad += turn_rad
    store(pose.anchor_m, place_m)
    pose.captured_s, pose.interval_s = captured_s, dt if pose.poses and dt < LONGEST_INTERVAL_S else 0.0
    pose.stale_s = max(pose.time_s, captured_s) + max(STALE_S, STALE_INTERVALS * pose.interval_s)

    after_m, after_m_s = _expected(pose, now_m, pose.time_s)
    if pose.poses:
        for i in range(3):
            pose.rest[i] += before_m[i] - after_m[i]
            pose.rest_per_s[i] += before_m_s[i] - after_m_s[i]
        pose.rest[3] -= turn_rad
    pose.poses = n
    return True


@kernel
def in_world(pose: MapPose, mount: Mount, point_m: Vector, is_point: bool) -> tuple[Vector, Vector]:
    """A point or direction of the map, and its velocity in the world."""
    place_m, share = body_place(mount, pose.time_s), 1.0 * is_point
    body_m, body_m_s = _expected(pose, place_m, pose.time_s)
    back_rad = -(pose.yaw_rad + pose.rest[3])
    offset_m = _turned(add(point_m, add(body_m, vector(pose.rest), 1.0), -share), back_rad)
    passing_m_s = _turned(add(body_m_s, vector(pose.rest_per_s), 1.0), back_rad)
    return add(offset_m, place_m, share), add(
        cross(offset_m, (0.0, 0.0, pose.rest_per_s[3])), passing_m_s, -share
    )
