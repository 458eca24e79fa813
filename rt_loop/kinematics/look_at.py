"""The angles at which a head of two or three axes looks at a target.

The first two axes point the camera and a third levels its horizon. Every solution starts from a guess and
stays near it, which unwraps the angles and lets repeated calls converge on the camera's offset.
"""

import math

import numpy as np

from ...config.mechanism import MAX_HEAD_AXES, Mechanism
from ..compiler import Boxed, Record, kernel, new_record
from .chain import rpy_rotation
from .links import LINK, links_of, to_parent, untwisted
from .vectors import ZERO, Vector, about_z, add, angle_between, clip, dot, vector

KEYHOLE_RAD = 0.02
"""A target this near the first axis says nothing about that axis's angle."""
ZENITH_RAD = 0.1
"""A camera this near the vertical has no horizon."""
# The head swings round to another solution only to cure a miss above this, and to a quarter of it.
SWING_ROUND_RAD = 0.02
SWING_ROUND_SHARE = 0.25
ROLL_ROUND_RAD = 0.5
NEAREST_TARGET_M = 0.01

OPTICS = np.dtype(
    [("axes", "i8"), ("links", LINK, (MAX_HEAD_AXES,)), ("too_near_m", "f8")]
    + [(name, "f8", (3,)) for name in ("centre_m", "ahead", "down", "low_rad", "high_rad")]
)


def new_optics(mechanism: Mechanism, margin_rad: float) -> Boxed:
    """Solutions keep `margin_rad` inside the position limits, or a quarter of the range if that is less."""
    boxed = new_record(OPTICS)
    optics, axes, links = boxed[0], mechanism.head_axes, links_of(mechanism, mechanism.head)
    optics["axes"] = axes
    optics["links"]["cos_twist"] = 1.0
    optics["links"][:axes] = links
    optics["centre_m"] = mechanism.camera_position_m
    _, optics["down"], optics["ahead"] = rpy_rotation(mechanism.camera_rpy_deg).T
    radius_m = np.hypot(links["a_m"], links["d_m"]).sum() + np.linalg.norm(mechanism.camera_position_m)
    optics["too_near_m"] = max(2 * radius_m, NEAREST_TARGET_M)
    low, high = np.array([mechanism.position_min_rad, mechanism.position_max_rad])[:, mechanism.head]
    margins_rad = np.minimum(margin_rad, (high - low) / 4)
    optics["low_rad"][:axes], optics["high_rad"][:axes] = low + margins_rad, high - margins_rad
    return boxed


@kernel
def in_mount(optics: Record, q: Vector, v: Vector, is_point: float) -> Vector:
    """From the last link's frame into the mount's, with the head at q."""
    for j in range(optics.axes - 1, -1, -1):
        v = to_parent(optics.links[j], q[j], v, is_point)
    return v


@kernel
def sight_angle(optics: Record, a: Vector, b: Vector) -> float:
    """Between the optical axes at two poses."""
    ahead = vector(optics.ahead)
    return angle_between(in_mount(optics, a, ahead, 0.0), in_mount(optics, b, ahead, 0.0))


@kernel
def wrapped(angle_rad: float, near_rad: float = 0.0) -> float:
    """The same angle, within half a turn of `near_rad`."""
    return angle_rad - math.tau * np.rint((angle_rad - near_rad) / math.tau)


@kernel
def _limited(optics: Record, j: int, angle_rad: float, near_rad: float) -> float:
    return min(max(wrapped(angle_rad, near_rad), optics.low_rad[j]), optics.high_rad[j])


@kernel
def _past_joint(optics: Record, j: int, angle_rad: float, v: Vector) -> Vector:
    return untwisted(optics.links[j], about_z(v, math.cos(angle_rad), -math.sin(angle_rad)))


@kernel
def _turn(start: Vector, end: Vector) -> float:
    """The angle about z from one to the other."""
    return math.atan2(start[0] * end[1] - start[1] * end[0], start[0] * end[0] + start[1] * end[1])


@kernel
def _point(optics: Record, sight: Vector, ahead: Vector, guess: Vector, free: bool) -> tuple[float, float]:
    """Solves Rz(pan) Rx(twist) Rz(tilt) ahead = sight. Only if `free` may it leave the guess's branch."""
    link, off_axis = optics.links[0], math.hypot(sight[0], sight[1])
    first = second = guess[0]
    if off_axis > KEYHOLE_RAD:
        azimuth = math.atan2(sight[1], sight[0])
        lead = math.asin(clip((ahead[2] - link.cos_twist * sight[2]) / (link.sin_twist * off_axis), 1.0))
        first, second = wrapped(azimuth + lead, guess[0]), wrapped(azimuth + math.pi - lead, guess[0])
        if abs(second - guess[0]) < abs(first - guess[0]):
            first, second = second, first
    best, to_beat = (guess[0], guess[1]), math.inf
    for option in range(4 if free else 1):
        # The guess's branch, the other, then each on the turn that lies most within the limits.
        near_pan, near_tilt = guess[0], guess[1]
        if option >= 2:
            near_pan = (optics.low_rad[0] + optics.high_rad[0]) / 2
            near_tilt = (optics.low_rad[1] + optics.high_rad[1]) / 2
        pan = _limited(optics, 0, second if option % 2 else first, near_pan)
        wanted = _past_joint(optics, 0, pan, sight)
        tilt = _limited(optics, 1, _turn(ahead, wanted), near_tilt)
        miss = angle_between(about_z(ahead, math.cos(tilt), math.sin(tilt)), wanted)
        if miss < to_beat:
            best, to_beat = (pan, tilt), SWING_ROUND_SHARE * miss
            if miss < SWING_ROUND_RAD:
                break
    return best


@kernel
def _level(optics: Record, pan: float, tilt: float, up: Vector, guess_rad: float, free: bool) -> float:
    down = _past_joint(optics, 1, tilt, _past_joint(optics, 0, pan, add(ZERO, up, -1.0)))
    if math.hypot(down[0], down[1]) < ZENITH_RAD:
        return guess_rad
    level = wrapped(_turn(to_parent(optics.links[2], 0.0, vector(optics.down), 0.0), down), guess_rad)
    roll = _limited(optics, 2, level, guess_rad)
    if free and abs(level - roll) > ROLL_ROUND_RAD:
        return _limited(optics, 2, level, (optics.low_rad[2] + optics.high_rad[2]) / 2)
    return roll


@kernel
def look_at(optics: Record, target: Vector, up: Vector, guess: Vector, free: bool) -> Vector:
    """Angles within the limits that look at `target`, or as near it as they can. All in the mount's frame."""
    if not optics.too_near_m**2 < dot(target, target) < math.inf:
        return guess
    q = guess
    for _ in range(2):
        sight = add(target, in_mount(optics, q, vector(optics.centre_m), 1.0), -1.0)
        sight = add(ZERO, sight, 1.0 / math.sqrt(dot(sight, sight)))
        ahead = to_parent(optics.links[2], q[2], vector(optics.ahead), 0.0)
        pan, tilt = _point(optics, sight, to_parent(optics.links[1], 0.0, ahead, 0.0), q, free)
        q = pan, tilt, _level(optics, pan, tilt, up, q[2], free) if optics.axes == 3 else 0.0
    return q
