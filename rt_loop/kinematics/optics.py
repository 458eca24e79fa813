"""Where a head's axes and camera are in the frame of its mount."""

import math
from typing import Annotated

import numpy as np

from ...config.mechanism import MAX_HEAD_AXES, PARALLEL_RAD, Mechanism
from ..compiler import Floats, kernel
from ..state import Box, State
from .chain import rpy_rotation
from .links import Link, links_of
from .vectors import ZERO, Vector, Z, add, store, vector

NEAREST_TARGET_M = 0.01
NEAREST_TARGET_RADII = 1.5


class Optics(State):
    axes: int
    links: Annotated[Box[Link], MAX_HEAD_AXES]
    levels: bool
    """Whether there is an axis to spare for the horizon."""
    centre_m: Annotated[Floats, 3]
    """The camera in the last link's frame, like `ahead` and `down`."""
    ahead: Annotated[Floats, 3]
    down: Annotated[Floats, 3]
    low_rad: Annotated[Floats, 3]
    high_rad: Annotated[Floats, 3]
    pivot_m: Annotated[Floats, 3]
    """The middle of the space that the camera sweeps."""
    too_near_m: float
    """A target nearer than this to the pivot is inside the head."""


class Frames(State):
    """A head at some pose, in the mount's frame."""

    axis: Annotated[Floats, MAX_HEAD_AXES, 3]
    origin_m: Annotated[Floats, MAX_HEAD_AXES, 3]
    """A point on each axis."""
    centre_m: Annotated[Floats, 3]
    ahead: Annotated[Floats, 3]
    down: Annotated[Floats, 3]


def new_optics(mechanism: Mechanism, margin_rad: float) -> Box[Optics]:
    """Solutions keep `margin_rad` inside the position limits, or a quarter of the range if that is less."""
    boxed = Optics.new()
    optics, axes = boxed[0], mechanism.head_axes
    optics.axes = axes
    optics.links["cos_twist"] = 1.0
    optics.links[:axes] = links_of(mechanism, mechanism.head)
    optics.levels = axes == 3 and bool(abs(optics.links["sin_twist"][:2]).min() > PARALLEL_RAD)
    optics.centre_m[:] = mechanism.camera_position_m
    _, optics.down[:], optics.ahead[:] = rpy_rotation(mechanism.camera_mount_rpy_deg).T
    low, high = np.array([mechanism.position_min_rad, mechanism.position_max_rad])[:, mechanism.head]
    margins_rad = np.minimum(margin_rad, (high - low) / 4)
    optics.low_rad[:axes], optics.high_rad[:axes] = low + margins_rad, high - margins_rad

    frames, centres_m = Frames.new()[0], []
    for quarters in np.ndindex(4, 4, 4):
        a, b, c = (math.pi / 2 * quarter for quarter in quarters)
        place_head(optics, frames, (a, b, c))
        centres_m.append(frames.centre_m.copy())
    optics.pivot_m[:] = np.mean(centres_m, axis=0)
    radius_m = np.linalg.norm(np.subtract(centres_m, optics.pivot_m), axis=1).max()
    optics.too_near_m = NEAREST_TARGET_RADII * radius_m + NEAREST_TARGET_M
    return boxed


@kernel
def _mixed(x: Vector, y: Vector, cos: float, sin: float) -> tuple[Vector, Vector]:
    """Two axes of a frame, turned about the third."""
    return add(add(ZERO, x, cos), y, sin), add(add(ZERO, y, cos), x, -sin)


@kernel
def _along(x: Vector, y: Vector, z: Vector, v: Floats) -> Vector:
    return add(add(add(ZERO, x, v[0]), y, v[1]), z, v[2])


@kernel
def place_head(optics: Optics, frames: Frames, q: Vector) -> None:
    x, y, z, p = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), Z, ZERO
    for j in range(optics.axes):
        link = optics.links[j]
        store(frames.axis[j], z)
        store(frames.origin_m[j], p)
        x, y = _mixed(x, y, math.cos(q[j] + link.zero_rad), math.sin(q[j] + link.zero_rad))
        p = add(add(p, x, link.a_m), z, link.d_m)
        y, z = _mixed(y, z, link.cos_twist, link.sin_twist)
    store(frames.centre_m, add(p, _along(x, y, z, optics.centre_m), 1.0))
    store(frames.ahead, _along(x, y, z, optics.ahead))
    store(frames.down, _along(x, y, z, optics.down))


@kernel
def within_limits(optics: Optics, q: Vector) -> Vector:
    low, high = vector(optics.low_rad), vector(optics.high_rad)
    return (
        min(max(q[0], low[0]), high[0]),
        min(max(q[1], low[1]), high[1]),
        min(max(q[2], low[2]), high[2]),
    )
