"""The angles at which a head of one to three axes, in any order, looks at a target, and their derivatives.

The residual e is the target's place in the image, and the horizon's slant. Damped Gauss-Newton steps,
(JᵀWJ + D) δ = JᵀW e, go downhill from a guess and stay within the limits, so the angles stay unwrapped. The
same system gives the speeds and accelerations that keep e still. Everything is in the mount's frame.
"""

import math
from typing import Annotated, TypeAlias

import numpy as np

from ..compiler import Floats, kernel
from ..state import State
from .optics import Frames, Optics, place_head, within_limits
from .vectors import ZERO, Vector, add, angle_between, cross, dot, store, vector

Moving: TypeAlias = tuple[Vector, Vector, Vector]
"""A point or direction, and its first two derivatives."""

AIM_FIRST = 1e-4
"""A weight of the horizon so small that it takes only the freedom that the aim leaves."""
HORIZON_FIRST = 10.0
KEYHOLE_RAD = 0.001
"""A target this near a joint's axis says nothing about that joint's angle."""
KEYHOLE_SHARE = 0.25
"""Nor does one that is nearer to the axis than this share of the miss: turning would cure too little."""
ZENITH_RAD = 0.1
"""A camera this near the vertical has no horizon."""
LONGEST_STEP_RAD = 0.7
CONVERGED_RAD = 1e-4
LEAST_DAMPING = 1e-9


class Image(State):
    """The target as the camera sees it from one pose, and how each joint would change that."""

    frames: Frames
    range_m: float
    miss_rad: float
    residual: Annotated[Floats, 3]
    """Right, down, and the horizon's slant."""
    slant_gradient: Annotated[Floats, 3]
    """Of the slant, by the vertical."""
    slant_weight: float
    jacobian: Annotated[Floats, 3, 3]
    """A row for each joint."""
    hessian: Annotated[Floats, 3, 3]
    damping: Annotated[Floats, 3]
    """The part of D that the miss calls for."""
    free: Annotated[Floats, 3]
    """A factor for each joint: 0 in a keyhole or when pressed on a limit, else 1."""


@kernel
def wrapped(angle_rad: float, near_rad: float = 0.0) -> float:
    """The same angle, within half a turn of `near_rad`."""
    return angle_rad - math.tau * np.rint((angle_rad - near_rad) / math.tau)


@kernel
def norm(v: Vector) -> float:
    return math.sqrt(dot(v, v))


@kernel
def miss_of(frames: Frames, target: Vector) -> float:
    """The angle between the camera's axis and the target."""
    return angle_between(vector(frames.ahead), add(target, vector(frames.centre_m), -1.0))


@kernel
def is_clear_of(optics: Optics, target: Vector) -> bool:
    """A head cannot look at a point inside itself, and keeps its angles."""
    return optics.too_near_m < norm(add(target, vector(optics.pivot_m), -1.0)) < math.inf


@kernel
def _in_image(image: Image, target_shift: Vector, up_shift: Vector) -> Vector:
    """What small shifts of the target and the vertical do to the residual."""
    down = vector(image.frames.down)
    right = cross(down, vector(image.frames.ahead))
    return (
        dot(right, target_shift) / image.range_m,
        dot(down, target_shift) / image.range_m,
        dot(vector(image.slant_gradient), up_shift),
    )


@kernel
def _weighted(image: Image, j: int, e: Vector) -> float:
    row = vector(image.jacobian[j])
    return row[0] * e[0] + row[1] * e[1] + image.slant_weight * row[2] * e[2]


@kernel
def _see(optics: Optics, image: Image, target: Vector, up: Vector, horizon_weight: float) -> None:
    ahead, down = vector(image.frames.ahead), vector(image.frames.down)
    right, sight = cross(down, ahead), add(target, vector(image.frames.centre_m), -1.0)
    image.range_m, image.miss_rad = norm(sight), angle_between(ahead, sight)
    x, y = dot(right, up), -dot(down, up)
    horizon = x * x + y * y
    slant_rad, gradient, image.slant_weight = 0.0, ZERO, 0.0
    if optics.levels and horizon > ZENITH_RAD**2:
        slant_rad, gradient = math.atan2(x, y), add(add(ZERO, right, y / horizon), down, x / horizon)
        image.slant_weight = horizon_weight * horizon
    store(image.slant_gradient, gradient)
    store(image.residual, (dot(right, sight) / image.range_m, dot(down, sight) / image.range_m, slant_rad))


@kernel
def _linearise(optics: Optics, image: Image, target: Vector, up: Vector, horizon_weight: float) -> None:
    """D bounds the curvature that Gauss-Newton leaves out, so steps are stable when e cannot reach 0."""
    frames, H, D = image.frames, image.hessian, image.damping
    seen = add(vector(frames.centre_m), vector(frames.ahead), image.range_m)
    missed = add(ZERO, add(seen, target, -1.0), image.range_m**-2)
    for j in range(optics.axes):
        z = vector(frames.axis[j])
        sweep = cross(z, add(seen, vector(frames.origin_m[j]), -1.0))
        store(image.jacobian[j], _in_image(image, sweep, cross(z, up)))
        H[j, j] = _weighted(image, j, vector(image.jacobian[j]))
        D[j] = max(dot(missed, cross(z, sweep)), 0.0)
        H[j, j] += horizon_weight * abs(image.residual[2]) + LEAST_DAMPING
        for i in range(j):
            H[i, j] = _weighted(image, i, vector(image.jacobian[j]))
            coupling = abs(dot(missed, cross(vector(frames.axis[i]), sweep)))
            D[i] += coupling
            D[j] += coupling


@kernel
def _hold_keyholes(optics: Optics, image: Image, target: Vector) -> None:
    """The last joint that the target lies on stays free if the horizon needs it."""
    is_spare = image.slant_weight > 0.0
    store(image.free, ZERO)
    for j in range(optics.axes - 1, -1, -1):
        if optics.low_rad[j] == optics.high_rad[j]:
            continue
        sight = add(target, vector(image.frames.origin_m[j]), -1.0)
        off_axis_rad = norm(cross(vector(image.frames.axis[j]), sight)) / image.range_m
        if KEYHOLE_SHARE * image.miss_rad > KEYHOLE_RAD:
            image.free[j] = off_axis_rad > KEYHOLE_SHARE * image.miss_rad
        else:
            image.free[j] = off_axis_rad > KEYHOLE_RAD or is_spare
            is_spare &= off_axis_rad > KEYHOLE_RAD


@kernel
def _undoing(image: Image, e: Vector) -> Vector:
    """The motion of the free joints that best cancels e, by Cramer's rule."""
    H, D, (a, b, c) = image.hessian, image.damping, vector(image.free)
    x = (H[0, 0] + D[0] if a else 1.0, a * b * H[0, 1], a * c * H[0, 2])
    y = (x[1], H[1, 1] + D[1] if b else 1.0, b * c * H[1, 2])
    z = (x[2], y[2], H[2, 2] + D[2] if c else 1.0)
    g = (a * _weighted(image, 0, e), b * _weighted(image, 1, e), c * _weighted(image, 2, e))
    yz = cross(y, z)
    return add(ZERO, (dot(yz, g), dot(cross(z, x), g), dot(cross(x, y), g)), 1.0 / dot(x, yz))


@kernel
def _step(optics: Optics, image: Image, q: Vector) -> Vector:
    """Holds the joints that press on a limit, the hardest first."""
    e = vector(image.residual)
    while True:
        step, pressing, hardest = _undoing(image, e), -1, -math.inf
        for j in range(optics.axes):
            outward = 1.0 * (q[j] >= optics.high_rad[j]) - 1.0 * (q[j] <= optics.low_rad[j])
            if image.free[j] and outward * step[j] > 0.0 and outward * _weighted(image, j, e) > hardest:
                pressing, hardest = j, outward * _weighted(image, j, e)
        if pressing < 0:
            return step
        image.free[pressing] = 0.0


@kernel
def look_at(
    optics: Optics, image: Image, target: Vector, up: Vector, guess: Vector, horizon_weight: float, steps: int
) -> Vector:
    """The nearest angles downhill of `guess` that look at `target`, or as near it as they can."""
    q = within_limits(optics, guess)
    for _ in range(steps):
        place_head(optics, image.frames, q)
        _see(optics, image, target, up, horizon_weight)
        if not is_clear_of(optics, target):
            store(image.free, ZERO)
            break
        _linearise(optics, image, target, up, horizon_weight)
        _hold_keyholes(optics, image, target)
        step = _step(optics, image, q)
        length_rad = norm(step)
        q = within_limits(optics, add(q, step, LONGEST_STEP_RAD / max(length_rad, LONGEST_STEP_RAD)))
        if length_rad < CONVERGED_RAD:
            break
    return q


@kernel
def _past_joint(moving: Moving, origin: Vector, rate: Vector) -> Moving:
    """As seen from a frame that turns steadily about `origin`."""
    p, v, a = moving
    carried = cross(rate, add(p, origin, -1.0))
    return p, add(v, carried, -1.0), add(add(a, cross(rate, v), -2.0), cross(rate, carried), 1.0)


@kernel
def look_rates(optics: Optics, image: Image, target: Moving, up: Moving) -> tuple[Vector, Vector]:
    """The speeds and accelerations of the solution that `look_at` has just left in `image`."""
    if vector(image.free) == ZERO:
        return ZERO, ZERO
    if image.miss_rad < KEYHOLE_RAD:  # The last step has cured it, and its damping would slow the horizon.
        store(image.damping, ZERO)
    speed = _undoing(image, _in_image(image, target[1], up[1]))
    for j in range(optics.axes):
        rate = add(ZERO, vector(image.frames.axis[j]), speed[j])
        target, up = _past_joint(target, vector(image.frames.origin_m[j]), rate), _past_joint(up, ZERO, rate)
    return speed, _undoing(image, _in_image(image, target[2], up[2]))
