"""Forward kinematics and gravity of a serial chain in standard Denavit-Hartenberg form."""

import math
from collections.abc import Sequence

import numpy as np

from ...config.base import MAX_AXES
from ...config.mechanism import Mechanism
from ..compiler import Boxed, Floats, Record, kernel, new_record

GRAVITY_M_S2 = 9.805

CHAIN = np.dtype(
    [
        ("joints", "i8"),
        ("a_m", "f8", (MAX_AXES,)),
        ("d_m", "f8", (MAX_AXES,)),
        ("zero_rad", "f8", (MAX_AXES,)),
        ("cos_alpha", "f8", (MAX_AXES,)),
        ("sin_alpha", "f8", (MAX_AXES,)),
        ("moment_kg_m", "f8", (MAX_AXES, 3)),
        # Frame 0 is the base on the body, frame j + 1 is link j. `place_links` fills all but the first.
        ("rotation", "f8", (MAX_AXES + 1, 3, 3)),
        ("origin_m", "f8", (MAX_AXES + 1, 3)),
    ]
)


def rpy_rotation(rpy_deg: Sequence[float]) -> Floats:
    """Rz(yaw)·Ry(pitch)·Rx(roll)."""
    (cr, cp, cy), (sr, sp, sy) = np.cos(np.radians(rpy_deg)), np.sin(np.radians(rpy_deg))
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def first_moments(mechanism: Mechanism) -> Floats:
    """Each link's first moment about its joint, with everything beyond it lumped at the link's origin."""
    mass_kg = np.array(mechanism.mass_kg)
    moment = mass_kg[:, None] * np.array(mechanism.centre_of_mass_m)
    mass_kg[-1] += mechanism.payload_kg
    moment[-1] += mechanism.payload_kg * np.array(mechanism.payload_centre_m)
    alpha, d_m = np.radians(mechanism.dh_alpha_deg), np.array(mechanism.dh_d_m)
    joint_to_origin_m = np.column_stack([mechanism.dh_a_m, d_m * np.sin(alpha), d_m * np.cos(alpha)])
    carried_kg = np.cumsum(mass_kg[::-1])[::-1]
    return moment + carried_kg[:, None] * joint_to_origin_m


def new_chain(mechanism: Mechanism) -> Boxed:
    chain, joints = new_record(CHAIN), mechanism.joints
    alpha = np.radians(mechanism.dh_alpha_deg)
    chain["joints"] = joints
    chain["a_m"][0, :joints] = mechanism.dh_a_m
    chain["d_m"][0, :joints] = mechanism.dh_d_m
    chain["zero_rad"][0, :joints] = mechanism.zeros_rad
    chain["cos_alpha"][0, :joints] = np.cos(alpha)
    chain["sin_alpha"][0, :joints] = np.sin(alpha)
    chain["moment_kg_m"][0, :joints] = first_moments(mechanism)
    chain["rotation"][0, 0] = rpy_rotation(mechanism.base_rpy_deg)
    chain["origin_m"][0, 0] = mechanism.base_position_m
    return chain


@kernel
def place_links(chain: Record, angles_rad: Floats, links: int) -> None:
    """Puts the first `links` links in the body's frame: each is Rz(q + θ)·Tz(d)·Tx(a)·Rx(α) of the last."""
    R, p = chain.rotation, chain.origin_m
    for j in range(links):
        turn_rad = angles_rad[j] + chain.zero_rad[j]
        cos_q, sin_q = math.cos(turn_rad), math.sin(turn_rad)
        for i in range(3):
            x = cos_q * R[j, i, 0] + sin_q * R[j, i, 1]
            y = cos_q * R[j, i, 1] - sin_q * R[j, i, 0]
            z = R[j, i, 2]
            R[j + 1, i, 0] = x
            R[j + 1, i, 1] = chain.cos_alpha[j] * y + chain.sin_alpha[j] * z
            R[j + 1, i, 2] = chain.cos_alpha[j] * z - chain.sin_alpha[j] * y
            p[j + 1, i] = p[j, i] + chain.a_m[j] * x + chain.d_m[j] * z


@kernel
def gravity_torque(chain: Record, up: Floats, torque_nm: Floats) -> None:
    """The torques that hold the placed chain still: τⱼ = g·zⱼ·(Σₖ≥ⱼ Rₖμₖ × up), `up` in the body's frame."""
    R, mu = chain.rotation, chain.moment_kg_m
    x = y = z = 0.0
    for j in range(chain.joints - 1, -1, -1):
        for k in range(3):
            x += R[j + 1, 0, k] * mu[j, k]
            y += R[j + 1, 1, k] * mu[j, k]
            z += R[j + 1, 2, k] * mu[j, k]
        torque_nm[j] = GRAVITY_M_S2 * (
            R[j, 0, 2] * (y * up[2] - z * up[1])
            + R[j, 1, 2] * (z * up[0] - x * up[2])
            + R[j, 2, 2] * (x * up[1] - y * up[0])
        )
