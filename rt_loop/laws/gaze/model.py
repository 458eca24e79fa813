"""The learned dynamics of the head: the shared network, with physical features.

M(q) a = τ(t − delay) − load(q, v, mount) − viscous v − friction
load = links + spring (q − ready) + cogging(q) + tanh units

Friction is a spring of a learned compliance, which slips at ±level(q, v, load). The encoder trails q by
the backlash, on the side from which the joint last came.
"""

import math
from typing import Annotated

import numpy as np

from ....config.mechanism import Mechanism
from ...body.mount import FORCE, RATE, SPIN_UP
from ...compiler import Floats, kernel
from ...kinematics.chain import GRAVITY_M_S2
from ...kinematics.vectors import ZERO, Vector, add, clip, store, vector
from ...learning.network import Shape, forward
from ...state import Box, State
from .constants import (
    CREEP_RAD_S,
    DELAY_ERROR_SHARE,
    DETAIL_SHARE,
    DRIVE_LAG_S,
    HIDDEN,
    INERTIA_SHARE,
    LARGEST_DELAY_ERROR_S,
    LOAD_SHARE,
    PLAY_RAD,
    STRIBECK_RATIO,
    WAVES,
)
from .head import Head, PerAxis, Slot, slot_at
from .rigid import MOMENTS, PER_LINK, RIGID, Motion, Rigid, configured_parameters, newton_euler

# A joint's weights follow the links'. Friction's level has a weight for each of `level_features`.
ROTOR, VISCOUS, SPRING, COMPLIANCE, BACKLASH, COULOMB = range(6)
STRIBECK, LOAD, LEVELS = COULOMB + 1, COULOMB + 6, 7
# Cogging is a few waves over the angle, each with a frequency of its own.
SINE, COSINE, CYCLES, PER_WAVE = range(4)
COGGING = COULOMB + LEVELS
PER_JOINT = COGGING + WAVES * PER_WAVE
DELAY = RIGID + 3 * PER_JOINT
"""From a tick's torque to the samples, beyond the stated delay."""
FEATURES, INPUTS = DELAY + 1, 9
SHAPE = Shape(FEATURES, INPUTS, HIDDEN, outputs=3)
WEIGHTS = SHAPE.size


class Model(State):
    rigid: Rigid
    features: Annotated[Floats, 3, FEATURES]
    inputs: Annotated[Floats, INPUTS]
    units: Annotated[Floats, HIDDEN]
    output_nm: PerAxis
    mass_matrix: Annotated[Floats, 3, 3]
    wave_centre_rad: Annotated[Floats, 3, WAVES]


def prior(mechanism: Mechanism, head: Head) -> tuple[Floats, Floats]:
    """The weights before any data, and their standard deviations."""
    axes, inertia, load_nm = mechanism.head_axes, head.inertia_kg_m2, LOAD_SHARE * head.torque_limit_nm
    weights, deviations = SHAPE.initial_weights(seed=0), np.zeros(SHAPE.size)
    (theta, _, _), (theta_sd, first_sd, second_sd) = SHAPE.split(weights), SHAPE.split(deviations)
    theta[:RIGID] = configured_parameters(mechanism)
    links_sd = theta_sd[:RIGID].reshape(3, PER_LINK)[:axes]
    links_sd[:, :MOMENTS] = load_nm[:axes].max() / GRAVITY_M_S2
    links_sd[:, MOMENTS:] = INERTIA_SHARE * inertia[:axes, None]
    joints, joints_sd = (x[RIGID:DELAY].reshape(3, PER_JOINT)[:axes] for x in (theta, theta_sd))
    for j in range(axes):
        joints_sd[j, ROTOR] = INERTIA_SHARE * inertia[j]
        joints[j, ROTOR] = max(inertia[j] - theta[PER_LINK * j + MOMENTS + 2], joints_sd[j, ROTOR])
        joints_sd[j, [VISCOUS, SPRING, COULOMB]] = second_sd[j, HIDDEN] = load_nm[j]
        joints_sd[j, STRIBECK:LOAD] = DETAIL_SHARE * load_nm[j]
        joints_sd[j, [LOAD, COMPLIANCE, BACKLASH]] = DETAIL_SHARE**2, 2 * PLAY_RAD / load_nm[j], PLAY_RAD
        second_sd[j, :HIDDEN] = DETAIL_SHARE * load_nm[j] / HIDDEN
    first_sd[:] = DETAIL_SHARE
    theta[DELAY] = DRIVE_LAG_S
    theta_sd[DELAY] = min(DRIVE_LAG_S + DELAY_ERROR_SHARE * head.delay_s, LARGEST_DELAY_ERROR_S / 2)
    return weights, deviations


@kernel
def own(j: int) -> int:
    """Where joint j's weights start."""
    return RIGID + PER_JOINT * j


@kernel
def level_features(speed: float, angle_rad: float, load_nm: float) -> tuple[float, ...]:
    """The angle counts from the ready pose, and less the farther it goes: little is known there."""
    x, ratio = (speed / CREEP_RAD_S) ** 2, STRIBECK_RATIO**2
    along = angle_rad / (1 + abs(angle_rad))
    # Stiction ends abruptly. Only the widest hump has a tail, as a geared servo's friction does.
    narrow, middle, wide = 1 / (1 + (x / 2) ** 2), 1 / (1 + (x / ratio) ** 2), 1 / (1 + x / ratio**2)
    return 1.0, narrow, middle, wide, along, abs(along), abs(load_nm)


@kernel
def level_nm(w: Floats, j: int, speed: float, angle_rad: float, load_nm: float) -> float:
    """The friction of a sliding joint."""
    features, total = level_features(speed, angle_rad, load_nm), 0.0
    for p in range(LEVELS):
        total += w[own(j) + COULOMB + p] * features[p]
    return max(total, 0.0)


@kernel
def describe(model: Model, head: Head, w: Floats, mount: Motion, q: Vector, v: Vector, a: Vector) -> None:
    """Fills the features of the load and of the inertia, and the tanh layer's inputs."""
    newton_euler(model.rigid, head, w, mount, q, v, a)
    for j in range(head.axes):
        row, first = model.features[j], own(j)
        for p in range(RIGID):
            row[p] = model.rigid.features[j, p]
        # An endless joint may be many turns from its ready pose.
        model.inputs[j], model.inputs[3 + j] = math.sin(q[j] - head.ready[j]), v[j]
        row[first + ROTOR], row[first + SPRING] = a[j], clip(q[j] - head.ready[j], math.pi)
        for k in range(WAVES):
            wave = first + COGGING + PER_WAVE * k
            phase_rad = w[wave + CYCLES] * (q[j] - model.wave_centre_rad[j, k])
            row[wave + SINE], row[wave + COSINE] = math.sin(phase_rad), math.cos(phase_rad)
    for i in range(3):
        model.inputs[6 + i] = mount[FORCE][i] / GRAVITY_M_S2


@kernel
def _invert_mass_matrix(model: Model, head: Head, w: Floats, slot: Slot) -> None:
    M, raw = model.mass_matrix, model.rigid.mass_matrix
    for j in range(3):
        M[j, j] = max(raw[j, j] + w[own(j) + ROTOR], INERTIA_SHARE * head.inertia_kg_m2[j])
    a, b, c = M[0, 0], M[1, 1], M[2, 2]
    ab, ac = clip(raw[1, 0], math.sqrt(a * b)), clip(raw[2, 0], math.sqrt(a * c))
    bc = clip(raw[2, 1], math.sqrt(b * c))
    while True:
        determinant = a * b * c + 2 * ab * ac * bc - a * bc**2 - b * ac**2 - c * ab**2
        if not determinant < INERTIA_SHARE**2 * a * b * c:
            break
        ab, ac, bc = 0.9 * ab, 0.9 * ac, 0.9 * bc
    M[0, 1] = M[1, 0] = ab
    M[0, 2] = M[2, 0] = ac
    M[1, 2] = M[2, 1] = bc
    scale, inverse = 1 / determinant, slot.mobility
    inverse[0, 0], inverse[1, 1] = (b * c - bc**2) * scale, (a * c - ac**2) * scale
    inverse[2, 2] = (a * b - ab**2) * scale
    inverse[0, 1] = inverse[1, 0] = (ac * bc - ab * c) * scale
    inverse[0, 2] = inverse[2, 0] = (ab * bc - ac * b) * scale
    inverse[1, 2] = inverse[2, 1] = (ab * ac - a * bc) * scale


@kernel
def drive_lag_s(w: Floats) -> float:
    """The part of the delay in which a joint has really not moved yet. The rest is the link's."""
    return min(max(w[DELAY], 0.0), 2 * DRIVE_LAG_S)


@kernel
def mount_at(head: Head, slots: Box[Slot], w: Floats, k: int) -> Motion:
    """The mount's rate, spin-up and force while slot k's effort acts. They lag, so later slots hold them."""
    instant = min(k + 0.5 + (drive_lag_s(w) + head.mount_lag_s) / head.period_s, head.now)
    k = math.floor(instant)
    a, b, share = slot_at(slots, k).mount, slot_at(slots, k + 1).mount, instant - k
    return (
        add(add(ZERO, vector(a[RATE]), 1 - share), vector(b[RATE]), share),
        add(add(ZERO, vector(a[SPIN_UP]), 1 - share), vector(b[SPIN_UP]), share),
        add(add(ZERO, vector(a[FORCE]), 1 - share), vector(b[FORCE]), share),
    )


@kernel
def evaluate(model: Model, head: Head, slots: Box[Slot], w: Floats, k: int, q: Vector, v: Vector) -> None:
    """Stores in slot k the parts of the model that change slowly."""
    slot = slot_at(slots, k)
    describe(model, head, w, mount_at(head, slots, w, k), add(q, v, head.period_s / 2), v, ZERO)
    forward(w, model.features[:], model.inputs[:], model.units[:], model.output_nm[:])
    _invert_mass_matrix(model, head, w, slot)
    store(slot.load_nm, vector(model.output_nm))
