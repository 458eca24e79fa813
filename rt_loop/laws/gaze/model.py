"""The learned inverse dynamics of the head: the shared network, with physical features.

τ(t - lag) = links + rotor a + viscous v + ripple(q) + tanh units + sign(v) (wear(q) grip(v) + load |τ|)
"""

import math

import numpy as np

from ....config.mechanism import Mechanism
from ...body.mount import FORCE, RATE, SPIN_UP
from ...compiler import Boxed, Floats, Record, kernel
from ...kinematics.chain import GRAVITY_M_S2
from ...kinematics.vectors import ZERO, Vector, add, clip, vector
from ...learning.network import Shape, forward
from .head import per_axis, slot_at
from .rigid import MOMENTS, PER_LINK, RIGID, RIGID_WORK, Motion, configured_parameters, newton_euler

STICTION_SPEED_RAD_S = 0.06
"""Below about this speed, friction rises by the share `stiction`."""
WEAR_CYCLES_PER_TURN = 3.0
"""It may also vary along the travel, by this harmonic and the next."""
WEARS = 4

# Each joint's weights follow the links'. GRIP is Coulomb friction.
ROTOR, VISCOUS, LOAD, RIPPLE_SIN, RIPPLE_COS, RIPPLE_CYCLES, GRIP, WEAR = range(8)
PER_JOINT = WEAR + WEARS
LAG = RIGID + 3 * PER_JOINT
FEATURES, INPUTS, HIDDEN = LAG + 1, 9, 4
SHAPE = Shape(FEATURES, INPUTS, HIDDEN, outputs=3)

EXPECTED_LAG_S = 0.002
LEAST_ROTOR_SHARE = 0.25
# The mass matrix stays within these multiples of the configured inertia, and well away from singular.
LIGHTEST, HEAVIEST = 0.4, 20.0
LEAST_DETERMINANT = 0.2

MODEL = np.dtype(
    [
        ("rigid", RIGID_WORK),
        ("features", "f8", (3, FEATURES)),
        ("inputs", "f8", (INPUTS,)),
        ("units", "f8", (HIDDEN,)),
        ("mass_matrix", "f8", (3, 3)),
        *per_axis("output ripple_centre stiction"),
    ]
)


def prior(mechanism: Mechanism, head: Boxed) -> tuple[Floats, Floats]:
    """The weights before any data, and their standard deviations."""
    axes, inertia, unit = mechanism.head_axes, head["inertia"][0], head["torque_unit"][0]
    weights, deviations = SHAPE.initial_weights(seed=0), np.zeros(SHAPE.size)
    (theta, _, _), (theta_sd, first_sd, second_sd) = SHAPE.split(weights), SHAPE.split(deviations)
    theta[:RIGID] = configured_parameters(mechanism)
    links_sd = theta_sd[:RIGID].reshape(3, PER_LINK)[:axes]
    links_sd[:, :MOMENTS] = 0.2 * unit[:axes].max() / GRAVITY_M_S2
    links_sd[:, MOMENTS:] = 0.3 * inertia[:axes, None]
    joints, joints_sd = (x[RIGID:LAG].reshape(3, PER_JOINT)[:axes] for x in (theta, theta_sd))
    for j in range(axes):
        own_inertia = theta[PER_LINK * j + MOMENTS + 2]
        joints[j, ROTOR] = max(inertia[j] - own_inertia, LEAST_ROTOR_SHARE * inertia[j]) / 2
        joints_sd[j, [ROTOR, VISCOUS, LOAD]] = inertia[j], 0.05 * unit[j], 0.01
        joints[j, LOAD] = 0.02
        joints_sd[j, GRIP] = 0.2 * unit[j]
        joints_sd[j, WEAR:] = 0.05
        second_sd[j] = 0.003 * unit[j]
        second_sd[j, HIDDEN] = 0.1 * unit[j]
    first_sd[:] = 0.2
    theta[LAG], theta_sd[LAG] = EXPECTED_LAG_S, 0.003
    return weights, deviations


@kernel
def own(j: int) -> int:
    """Where joint j's weights start."""
    return RIGID + PER_JOINT * j


@kernel
def stiction_shape(speed: float) -> float:
    x = speed / STICTION_SPEED_RAD_S
    return math.exp(-x * x) if abs(x) < 3 else 0.0


@kernel
def wear_shapes(angle_rad: float) -> tuple[float, float, float, float]:
    sin, cos = math.sin(WEAR_CYCLES_PER_TURN * angle_rad), math.cos(WEAR_CYCLES_PER_TURN * angle_rad)
    return sin, cos, 2 * sin * cos, cos * cos - sin * sin


@kernel
def wear_at(w: Floats, j: int, angle_rad: float) -> float:
    shapes, total = wear_shapes(angle_rad), 1.0
    for p in range(WEARS):
        total += w[own(j) + WEAR + p] * shapes[p]
    return total


@kernel
def dry_friction(model: Record, w: Floats, j: int, wear: float, speed: float, torque: float) -> float:
    grip = w[own(j) + GRIP] * wear * (1 + model.stiction[j] * stiction_shape(speed))
    return max(grip + w[own(j) + LOAD] * abs(torque), 0.0)


@kernel
def describe(model: Record, head: Record, w: Floats, mount: Motion, q: Vector, v: Vector, a: Vector) -> None:
    """Fills the links' features and the tanh layer's inputs."""
    newton_euler(model.rigid, head.optics, w, mount, q, v, a)
    for j in range(3):
        for p in range(RIGID):
            model.features[j, p] = model.rigid.features[j, p]
        model.inputs[j], model.inputs[3 + j] = q[j] - head.ready[j], v[j]
        model.inputs[6 + j] = mount[FORCE][j] / GRAVITY_M_S2


@kernel
def _invert_mass_matrix(model: Record, head: Record, w: Floats, slot: Record) -> None:
    M, raw = model.mass_matrix, model.rigid.mass_matrix
    for j in range(3):
        inertia = head.inertia[j]
        M[j, j] = min(max(raw[j, j] + w[own(j) + ROTOR], LIGHTEST * inertia), HEAVIEST * inertia)
    a, b, c = M[0, 0], M[1, 1], M[2, 2]
    ab, ac = clip(raw[1, 0], math.sqrt(a * b)), clip(raw[2, 0], math.sqrt(a * c))
    bc = clip(raw[2, 1], math.sqrt(b * c))
    while True:
        determinant = a * b * c + 2 * ab * ac * bc - a * bc**2 - b * ac**2 - c * ab**2
        if not determinant < LEAST_DETERMINANT * a * b * c:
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
def mount_at(head: Record, slots: Boxed, instant: float) -> Motion:
    """The mount's rate, spin-up and force. Its accelerations lag, so they are read from later slots."""
    instant = min(instant + head.mount_lag_s / head.period_s, head.now)
    k = math.floor(instant)
    a, b, share = slot_at(slots, k).mount, slot_at(slots, k + 1).mount, instant - k
    return (
        add(add(ZERO, vector(a[RATE]), 1 - share), vector(b[RATE]), share),
        add(add(ZERO, vector(a[SPIN_UP]), 1 - share), vector(b[SPIN_UP]), share),
        add(add(ZERO, vector(a[FORCE]), 1 - share), vector(b[FORCE]), share),
    )


@kernel
def evaluate(
    model: Record, head: Record, w: Floats, slot: Record, mount: Motion, q: Vector, v: Vector
) -> None:
    """Stores in `slot` the parts of the model that change slowly."""
    describe(model, head, w, mount, q, v, ZERO)
    forward(w, model.features[:], model.inputs[:], model.units[:], model.output[:])
    _invert_mass_matrix(model, head, w, slot)
    for j in range(head.axes):
        phase = w[own(j) + RIPPLE_CYCLES] * (q[j] - model.ripple_centre[j])
        ripple = w[own(j) + RIPPLE_SIN] * math.sin(phase) + w[own(j) + RIPPLE_COS] * math.cos(phase)
        slot.load[j] = model.output[j] + ripple
        slot.wear[j] = wear_at(w, j, q[j])
