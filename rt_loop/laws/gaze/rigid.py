"""The head's links as rigid bodies: torque that is linear in their first moments and inertias.

Each link has nine parameters, about its joint and in the frame that turns with it: the first moment h, then
the inertia xx, yy, zz, xy, xz, yz. A link's mass rides on the link before it and needs none of its own.
"""

import math
from typing import Annotated, TypeAlias

import numpy as np

from ....config.mechanism import MAX_HEAD_AXES, Mechanism
from ...compiler import Floats, kernel
from ...kinematics.chain import rpy_rotation
from ...kinematics.links import reach, spun, swing, untwisted
from ...kinematics.vectors import ZERO, Vector, Z, about_z, add, cross, store, vector
from ...state import State
from .head import Head

Motion: TypeAlias = tuple[Vector, Vector, Vector]
"""A frame's angular rate, angular acceleration and specific force."""
PER_LINK = 9
MOMENTS = 3
RIGID = PER_LINK * MAX_HEAD_AXES


class Rigid(State):
    features: Annotated[Floats, 3, RIGID]
    mass_matrix: Annotated[Floats, 3, 3]
    # For each joint so far: its axis, and the velocity that its turning gives this link's origin.
    axis: Annotated[Floats, 3, 3]
    sweep: Annotated[Floats, 3, 3]


def configured_parameters(mechanism: Mechanism) -> Floats:
    """What the rig file says. The payload, and a link whose inertia it leaves out, are point masses."""
    parameters = np.zeros((MAX_HEAD_AXES, PER_LINK))
    joints = range(mechanism.joints)[mechanism.head]
    beyond_kg, beyond_m = mechanism.payload_kg, mechanism.payload_centre_m
    for link, joint in reversed(list(enumerate(joints))):
        twist = rpy_rotation([mechanism.dh_alpha_deg[joint], 0, 0])
        a_m, d_m = mechanism.dh_a_m[joint], mechanism.dh_d_m[joint]
        if mechanism.link_inertia_kg_m2:
            xx, yy, zz, xy, xz, yz = mechanism.link_inertia_kg_m2[joint]
            inertia = twist @ [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]] @ twist.T
            parameters[link, MOMENTS:] = (*inertia.diagonal(), *inertia[np.triu_indices(3, 1)])
        for kg, centre_m in (
            (mechanism.mass_kg[joint], mechanism.centre_of_mass_m[joint]),
            (beyond_kg, beyond_m),
        ):
            r = twist @ centre_m + (a_m, 0, d_m)
            inertia = kg * (r @ r * np.eye(3) - np.outer(r, r))
            parameters[link] += (*(kg * r), *inertia.diagonal(), *inertia[np.triu_indices(3, 1)])
        beyond_kg, beyond_m = beyond_kg + mechanism.mass_kg[joint], ZERO
    return parameters.ravel()


@kernel
def _terms(moment: Vector, a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[float, ...]:
    """The coefficients of a link's parameters in moment·h + a·I b + c·I d."""
    return (
        moment[0],
        moment[1],
        moment[2],
        a[0] * b[0] + c[0] * d[0],
        a[1] * b[1] + c[1] * d[1],
        a[2] * b[2] + c[2] * d[2],
        a[0] * b[1] + a[1] * b[0] + c[0] * d[1] + c[1] * d[0],
        a[0] * b[2] + a[2] * b[0] + c[0] * d[2] + c[2] * d[0],
        a[1] * b[2] + a[2] * b[1] + c[1] * d[2] + c[2] * d[1],
    )


@kernel
def newton_euler(work: Rigid, head: Head, w: Floats, mount: Motion, q: Vector, v: Vector, a: Vector) -> None:
    """Fills the features of this motion, and the lower triangle of the mass matrix under the parameters w."""
    rate, spin_up, force = mount
    for i in range(head.axes):
        link, first = head.links[i], PER_LINK * i
        cos, sin = math.cos(q[i] + link.zero_rad), -math.sin(q[i] + link.zero_rad)
        rate, spin_up = spun(about_z(rate, cos, sin), about_z(spin_up, cos, sin), v[i], a[i])
        force = about_z(force, cos, sin)
        for j in range(i + 1):
            z = about_z(vector(work.axis[j]), cos, sin) if j < i else Z
            m = about_z(vector(work.sweep[j]), cos, sin) if j < i else ZERO
            store(work.axis[j], z)
            store(work.sweep[j], m)
            moment = add(cross(force, z), swing(rate, add(ZERO, spin_up, -1.0), m), 1.0)
            terms = _terms(moment, z, spin_up, cross(z, rate), rate)
            for p in range(PER_LINK):
                work.features[j, first + p] = terms[p]
            for k in range(j + 1):
                other = vector(work.axis[k])
                moment = add(cross(m, other), cross(vector(work.sweep[k]), z), 1.0)
                terms = _terms(moment, z, other, ZERO, ZERO)
                total = work.mass_matrix[j, k] if j < i else 0.0
                for p in range(PER_LINK):
                    total += terms[p] * w[first + p]
                work.mass_matrix[j, k] = total
        for j in range(i + 1):
            z = vector(work.axis[j])
            store(work.sweep[j], untwisted(link, add(vector(work.sweep[j]), cross(z, reach(link)), 1.0)))
            store(work.axis[j], untwisted(link, z))
        force = untwisted(link, add(force, swing(rate, spin_up, reach(link)), 1.0))
        rate, spin_up = untwisted(link, rate), untwisted(link, spin_up)
