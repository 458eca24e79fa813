"""Rigid links on a moving body, in the world's frame: mass matrix, bias torques and the camera's pose."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from scipy.spatial.transform import Rotation

from ....config.base import MAX_AXES
from ....config.mechanism import Mechanism
from ....rt_loop.compiler import Floats, kernel
from ....rt_loop.kinematics.vectors import ZERO, Vector, add, cross, dot, into, out_of, store, vector
from ....rt_loop.state import Box, State
from ..mechanism_physics import CAMERA_INERTIA_M2, GRAVITY_M_S2, JointPhysics

Matrix = Annotated[Floats, 3, 3]
Triple = Annotated[Floats, 3]
# A link that a rig file leaves weightless still has its end of the shaft.
LEAST_INERTIA_SHARE = 0.05


class Link(State):
    a_m: float
    d_m: float
    twist_rad: float
    zero_rad: float
    mass_kg: float
    centre_m: Triple
    inertia_kg_m2: Matrix
    angle_rad: float
    speed_rad_s: float
    # In the world, from `place`: the link's frame, and its joint's axis through the pivot.
    rotation: Matrix
    origin_m: Triple
    axis: Triple
    pivot_m: Triple
    bias_nm: float


class Links(State):
    count: int
    link: Annotated[Box[Link], MAX_AXES]
    base_m: Triple
    base_rotation: Matrix
    camera_m: Triple
    camera_rotation: Matrix
    # The body's pose and motion.
    body_m: Triple
    body_xyzw: Annotated[Floats, 4]
    velocity_m_s: Triple
    acceleration_m_s2: Triple
    rate_rad_s: Triple
    spin_up_rad_s2: Triple
    mass_matrix: Annotated[Floats, MAX_AXES, MAX_AXES]
    camera_in_world: Annotated[Floats, 4, 3]
    """The rotation's rows, then the position."""


def set_up_links(
    links: Links, mechanism: Mechanism, joints: Sequence[JointPhysics], payload_kg: float
) -> None:
    links.count, links.body_xyzw[3] = mechanism.joints, 1.0
    links.base_m[:], links.camera_m[:] = mechanism.base_position_m, mechanism.camera_position_m
    links.base_rotation[:] = Rotation.from_euler("xyz", mechanism.base_rpy_deg, degrees=True).as_matrix()
    links.camera_rotation[:] = Rotation.from_euler(
        "xyz", mechanism.camera_mount_rpy_deg, degrees=True
    ).as_matrix()
    for j, joint in enumerate(joints):
        link = links.link[j]
        link.a_m, link.d_m, link.zero_rad = mechanism.dh_a_m[j], mechanism.dh_d_m[j], mechanism.zeros_rad[j]
        link.twist_rad = math.radians(mechanism.dh_alpha_deg[j])
        xx, yy, zz, xy, xz, yz = joint.link_inertia_kg_m2
        inertia = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]], float)
        masses_kg, centres_m = [mechanism.mass_kg[j]], [mechanism.centre_of_mass_m[j]]
        if j == mechanism.joints - 1:
            masses_kg, centres_m = [*masses_kg, payload_kg], [*centres_m, mechanism.payload_centre_m]
            inertia += payload_kg * CAMERA_INERTIA_M2 * np.eye(3)
        link.mass_kg = sum(masses_kg)
        link.centre_m[:] = np.dot(masses_kg, centres_m) / (link.mass_kg or 1.0)
        for kg, r in zip(masses_kg, np.subtract(centres_m, link.centre_m), strict=True):
            inertia += kg * (r @ r * np.eye(3) - np.outer(r, r))
        least = LEAST_INERTIA_SHARE * joint.rotor_inertia_kg_m2
        link.inertia_kg_m2[:] = inertia + max(least - np.trace(inertia) / 3, 0.0) * np.eye(3)


@kernel
def _turned(xyzw: Floats, v: Vector) -> Vector:
    across = add(ZERO, cross(vector(xyzw), v), 2.0)
    return add(add(v, across, xyzw[3]), cross(vector(xyzw), across), 1.0)


@kernel
def _column(R: Floats, i: int) -> Vector:
    return R[0, i], R[1, i], R[2, i]


@kernel
def place(links: Links) -> None:
    """Forward kinematics: each frame is Rz(q + zero) Tz(d) Tx(a) Rx(twist) of the last."""
    x = _turned(links.body_xyzw, _column(links.base_rotation, 0))
    z = _turned(links.body_xyzw, _column(links.base_rotation, 2))
    y = cross(z, x)
    origin = add(vector(links.body_m), _turned(links.body_xyzw, vector(links.base_m)), 1.0)
    for j in range(links.count):
        link = links.link[j]
        store(link.axis, z)
        store(link.pivot_m, origin)
        angle_rad = link.angle_rad + link.zero_rad
        x = add(add(ZERO, x, math.cos(angle_rad)), y, math.sin(angle_rad))
        origin = add(add(origin, z, link.d_m), x, link.a_m)
        z = add(add(ZERO, z, math.cos(link.twist_rad)), cross(x, z), math.sin(link.twist_rad))
        y = cross(z, x)
        store(link.origin_m, origin)
        for i in range(3):
            store(link.rotation[i], (x[i], y[i], z[i]))
    last = links.link[links.count - 1].rotation
    for i in range(3):
        store(links.camera_in_world[i], into(links.camera_rotation, vector(last[i])))
    store(links.camera_in_world[3], add(origin, out_of(last, vector(links.camera_m)), 1.0))


@kernel
def carry_body(links: Links, position_m: Floats, xyzw: Floats, step_s: float) -> None:
    """Takes the body to this pose in one step, and finds its motion by differences."""
    velocity = add(ZERO, add(vector(position_m), vector(links.body_m), -1.0), 1 / step_s)
    was, w = vector(links.body_xyzw), links.body_xyzw[3]
    half_turn = add(add(cross(was, vector(xyzw)), vector(xyzw), w), was, -xyzw[3])
    rate = add(ZERO, half_turn, math.copysign(2 / step_s, dot(was, vector(xyzw)) + w * xyzw[3]))
    store(links.acceleration_m_s2, add(ZERO, add(velocity, vector(links.velocity_m_s), -1.0), 1 / step_s))
    store(links.spin_up_rad_s2, add(ZERO, add(rate, vector(links.rate_rad_s), -1.0), 1 / step_s))
    store(links.velocity_m_s, velocity)
    store(links.rate_rad_s, rate)
    store(links.body_m, vector(position_m))
    for i in range(4):
        links.body_xyzw[i] = xyzw[i]


@kernel
def _momentum(link: Link, rate: Vector) -> Vector:
    return out_of(link.rotation, out_of(link.inertia_kg_m2, into(link.rotation, rate)))


@kernel
def _further(force: Vector, rate: Vector, spin_up: Vector, r: Vector) -> Vector:
    return add(add(force, cross(spin_up, r), 1.0), cross(rate, cross(rate, r)), 1.0)


@kernel
def weigh(links: Links) -> None:
    """Of the placed links: M, and the torques that would keep every joint's speed as it is."""
    rate, spin_up, at = vector(links.rate_rad_s), vector(links.spin_up_rad_s2), vector(links.body_m)
    force = add(vector(links.acceleration_m_s2), (0.0, 0.0, GRAVITY_M_S2), 1.0)
    for k in range(links.count):
        link = links.link[k]
        force = _further(force, rate, spin_up, add(vector(link.pivot_m), at, -1.0))
        at = vector(link.pivot_m)
        spin_up = add(spin_up, cross(rate, vector(link.axis)), link.speed_rad_s)
        rate = add(rate, vector(link.axis), link.speed_rad_s)
        centre = add(vector(link.origin_m), out_of(link.rotation, vector(link.centre_m)), 1.0)
        pull = add(ZERO, _further(force, rate, spin_up, add(centre, at, -1.0)), link.mass_kg)
        twist = add(_momentum(link, spin_up), cross(rate, _momentum(link, rate)), 1.0)
        link.bias_nm = 0.0
        for i in range(k + 1):
            joint = links.link[i]
            sweep = cross(vector(joint.axis), add(centre, vector(joint.pivot_m), -1.0))
            joint.bias_nm += dot(sweep, pull) + dot(vector(joint.axis), twist)
            momentum = _momentum(link, vector(joint.axis))
            for j in range(i + 1):
                other = links.link[j]
                other_sweep = cross(vector(other.axis), add(centre, vector(other.pivot_m), -1.0))
                share = link.mass_kg * dot(sweep, other_sweep) + dot(vector(other.axis), momentum)
                total = share + (links.mass_matrix[i, j] if i < k else 0.0)
                links.mass_matrix[i, j] = links.mass_matrix[j, i] = total


@kernel
def invert_mass_matrix(links: Links) -> None:
    """In place, by Gauss-Jordan steps; a positive matrix needs no pivoting."""
    M, count = links.mass_matrix, links.count
    for k in range(count):
        pivot, M[k, k] = 1 / M[k, k], 1.0
        for j in range(count):
            M[k, j] *= pivot
        for i in range(count):
            if i != k:
                factor, M[i, k] = M[i, k], 0.0
                for j in range(count):
                    M[i, j] -= factor * M[k, j]
