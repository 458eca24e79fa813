"""How directions and motion pass along Denavit-Hartenberg links."""

import numpy as np

from ...config.mechanism import Mechanism
from ..compiler import kernel
from ..state import Box, State
from .vectors import Vector, about_x, add, cross


class Link(State):
    """Rz(q + zero)·Tz(d)·Tx(a)·Rx(twist)."""

    a_m: float
    d_m: float
    cos_twist: float
    sin_twist: float
    zero_rad: float


LINK = Link.layout()


def links_of(mechanism: Mechanism, joints: slice) -> Box[Link]:
    twists_rad = np.radians(mechanism.dh_alpha_deg)
    links = Link.new(mechanism.joints)
    links["a_m"], links["d_m"], links["zero_rad"] = mechanism.dh_a_m, mechanism.dh_d_m, mechanism.zeros_rad
    links["cos_twist"], links["sin_twist"] = np.cos(twists_rad), np.sin(twists_rad)
    return links[joints]


@kernel
def reach(link: Link) -> Vector:
    """From the joint to the link's frame, in the frame that turns with the joint."""
    return link.a_m, 0.0, link.d_m


@kernel
def untwisted(link: Link, v: Vector) -> Vector:
    """From the frame that turns with the joint into the link's own."""
    return about_x(v, link.cos_twist, -link.sin_twist)


@kernel
def spun(rate: Vector, spin_up: Vector, speed: float, acceleration: float) -> tuple[Vector, Vector]:
    """Angular rate and acceleration beyond a joint that turns about z."""
    return (
        (rate[0], rate[1], rate[2] + speed),
        (spin_up[0] + rate[1] * speed, spin_up[1] - rate[0] * speed, spin_up[2] + acceleration),
    )


@kernel
def swing(rate: Vector, spin_up: Vector, r: Vector) -> Vector:
    """α × r + ω × (ω × r): the acceleration of a point at r on a turning body, less its origin's."""
    return add(cross(spin_up, r), cross(rate, cross(rate, r)), 1.0)
