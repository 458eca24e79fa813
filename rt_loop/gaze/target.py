"""What the operator has asked the head to look at, and how that moves as seen from the mount."""

import math
from enum import IntEnum
from typing import Annotated

from ...config.gaze import FARTHEST_TARGET_M
from ..body.mount import ACCELERATION, RATE, SPIN_UP, TARGET, UP, VELOCITY, WORLD_X, Mount, locate_mount
from ..compiler import Boxed, Floats, Record, kernel
from ..kinematics.look_at import Moving
from ..kinematics.vectors import ZERO, Vector, add, clip, cross, dot, store, vector
from ..state import Box, State
from ..tick import Part, Phase

FAR_M = FARTHEST_TARGET_M / 2
"""Stands for a direction. Turned any way, it is still a valid target."""
COAST_S = 2.0
"""A moving target is carried on for this long after its goal, and then stays where it is."""
TURN_ACCELERATION_RAD_S2 = 10.0


class Kind(IntEnum):
    FIXED = 0
    """The tick's `target_m`, which docking may move."""
    MOVING = 1
    ON_BODY = 2
    TURNING = 3
    POSE = 4


class Target(State):
    kind: int
    position_m: Annotated[Floats, 3]
    """At `since_s`. For a pose it is a far point on the camera's axis, in the mount's frame."""
    velocity_m_s: Annotated[Floats, 3]
    since_s: float
    until_s: float
    """When the velocity, or the wanted rates, run out."""
    is_coasting: bool
    is_lost: bool
    pose_rad: Annotated[Floats, 3]
    # While turning: the line of sight's heading to the left and its dip below the horizon.
    bearing_rad: Annotated[Floats, 2]
    rate_rad_s: Annotated[Floats, 2]
    wanted_rad_s: Annotated[Floats, 2]


@kernel
def _in_world(mount: Mount, v: Vector) -> Vector:
    x, up = vector(mount.motion[WORLD_X]), vector(mount.motion[UP])
    return dot(x, v), dot(cross(up, x), v), dot(up, v)


@kernel
def turn_from(target: Target, mount: Mount, ahead: Vector) -> None:
    """Puts a turning target on the direction `ahead` of the mount's frame."""
    x, y, z = _in_world(mount, ahead)
    target.bearing_rad[0], target.bearing_rad[1] = math.atan2(y, x), math.atan2(-z, math.hypot(x, y))


@kernel
def _turn(target: Target, mount: Mount, tick: Record, time_s: float) -> None:
    """The rates ramp up as they ramp down, so the whole turn is the wanted rate times its duration."""
    dt, target.since_s = time_s - target.since_s, time_s
    bearing, rate = target.bearing_rad, target.rate_rad_s
    if tick.phase[Part.GAZE.value] != Phase.TRACKING.value:
        target.until_s = -math.inf
    for i in range(2):
        wanted = target.wanted_rad_s[i] if time_s <= target.until_s else 0.0
        most = TURN_ACCELERATION_RAD_S2 * dt
        rate[i] = min(max(wanted, rate[i] - most), rate[i] + most)
        bearing[i] += rate[i] * dt
    if abs(bearing[1]) > math.pi / 2:
        bearing[1], rate[1] = clip(bearing[1], math.pi / 2), 0.0
    cos, sin, level = math.cos(bearing[0]), math.sin(bearing[0]), math.cos(bearing[1])
    point = add(ZERO, (level * cos, level * sin, -math.sin(bearing[1])), FAR_M)
    store(tick.target_m, point)
    store(mount.target_velocity_m_s, cross((-sin * rate[1], cos * rate[1], rate[0]), point))
    if time_s > target.until_s and rate[0] == rate[1] == 0.0:
        target.kind = Kind.FIXED.value


@kernel
def locate_target(targets: Box[Target], mounts: Box[Mount], ticks: Boxed, time_s: float) -> None:
    """Moves the target on to `time_s`, and fills the mount's `motion` and the tick's `target_m`."""
    target, mount, tick = targets[0], mounts[0], ticks[0]
    mount.target_is_on_body = target.kind == Kind.ON_BODY.value
    store(mount.target_velocity_m_s, ZERO)
    if target.kind == Kind.TURNING.value:
        _turn(target, mount, tick, time_s)
    elif target.kind == Kind.MOVING.value or target.kind == Kind.ON_BODY.value:
        velocity, moved_s = vector(target.velocity_m_s), min(time_s, target.until_s) - target.since_s
        store(tick.target_m, add(vector(target.position_m), velocity, moved_s))
        target.is_lost = time_s > target.until_s
        store(mount.target_velocity_m_s, ZERO if target.is_lost else velocity)
    locate_mount(mounts, ticks, time_s)
    if target.kind == Kind.POSE.value:
        store(mount.motion[TARGET], vector(target.position_m))
        store(tick.target_m, _in_world(mount, vector(target.position_m)))


@kernel
def _from_mount(mount: Mount, p: Vector, velocity: Vector, acceleration: Vector) -> Moving:
    """The derivatives of p as they appear to the turning mount."""
    rate = vector(mount.motion[RATE])
    v = add(velocity, cross(rate, p), -1.0)
    a = add(acceleration, cross(vector(mount.motion[SPIN_UP]), p), -1.0)
    return p, v, add(a, cross(rate, add(velocity, v, 1.0)), -1.0)


@kernel
def seen_from(mount: Mount) -> tuple[Moving, Moving, Vector]:
    """The target and the vertical, and the angular rate at which the target turns about the mount."""
    motion = mount.motion
    p, velocity = vector(motion[TARGET]), add(ZERO, vector(motion[VELOCITY]), -1.0)
    target = _from_mount(mount, p, velocity, add(ZERO, vector(motion[ACCELERATION]), -1.0))
    spin = add(add(ZERO, vector(motion[RATE]), -1.0), cross(p, velocity), 1.0 / max(dot(p, p), 1e-6))
    return target, _from_mount(mount, vector(motion[UP]), ZERO, ZERO), spin
