"""One tick of the learned model, and how its state depends on each weight."""

import math
from typing import Annotated

from ...compiler import Floats, kernel
from ...kinematics.vectors import ZERO, add, clip, store, vector
from ...learning.network import linearise
from ...state import Box, State
from .constants import WAVES
from .head import Head, PerAxis, Slot, slot_at
from .model import (
    BACKLASH,
    COGGING,
    COMPLIANCE,
    COSINE,
    COULOMB,
    CYCLES,
    DELAY,
    LEVELS,
    PER_WAVE,
    SINE,
    VISCOUS,
    WEIGHTS,
    Model,
    describe,
    level_features,
    level_nm,
    mount_at,
    own,
)

PerWeight = Annotated[Floats, 3, WEIGHTS]


class Estimate(State):
    """The head just as some slot's effort starts to act."""

    q: PerAxis
    v: PerAxis
    friction_nm: PerAxis
    disturbance_nm: PerAxis
    side: PerAxis
    """Where the joint is within its backlash, from -1 to 1."""
    # Of the last step.
    last_v: PerAxis
    level_nm: PerAxis
    friction_step_nm: PerAxis


class Sensitivity(State):
    """The derivatives of an estimate by the weights."""

    q: PerWeight
    v: PerWeight
    friction_nm: PerWeight
    disturbance_nm: PerWeight
    torque_nm: PerWeight
    """Scratch."""


@kernel
def _grip_nm_s_rad(head: Head, w: Floats, slot: Slot, j: int) -> float:
    """What one tick adds to the friction of a joint that sticks. Implicit, so stable however stiff."""
    return head.period_s / (w[own(j) + COMPLIANCE] + head.period_s**2 * slot.mobility[j, j])


@kernel
def advance(x: Estimate, head: Head, w: Floats, slot: Slot) -> None:
    dt, mobility = head.period_s, slot.mobility
    before = v = vector(x.v)
    for j in range(head.axes):
        drag_nm = x.friction_nm[j] + w[own(j) + VISCOUS] * before[j]
        net_nm = slot.effort_nm[j] - slot.load_nm[j] - x.disturbance_nm[j] - drag_nm
        v = add(v, vector(mobility[j]), dt * net_nm)
    for j in range(head.axes):
        # Not at `v`, which lacks this step's friction: a joint at rest would skip its stiction.
        x.level_nm[j] = level_nm(w, j, before[j], x.q[j] - head.ready[j], slot.load_nm[j])
        friction_nm = clip(x.friction_nm[j] + _grip_nm_s_rad(head, w, slot, j) * v[j], x.level_nm[j])
        x.friction_step_nm[j], x.friction_nm[j] = friction_nm - x.friction_nm[j], friction_nm
        v = add(v, vector(mobility[j]), -dt * x.friction_step_nm[j])
        x.side[j] = clip(x.side[j] + dt * v[j] / max(w[own(j) + BACKLASH], head.resolution[j]), 1.0)
    store(x.q, add(vector(x.q), add(before, v, 1.0), dt / 2))
    store(x.last_v, before)
    store(x.v, v)


@kernel
def _push(by: Sensitivity, head: Head, slot: Slot, j: int) -> None:
    """Lets `torque_nm[j]` act against joint j for one tick."""
    for i in range(head.axes):
        gain = head.period_s * slot.mobility[i, j]
        for p in range(WEIGHTS):
            by.v[i, p] -= gain * by.torque_nm[j, p]
            by.q[i, p] -= gain * head.period_s / 2 * by.torque_nm[j, p]


@kernel
def advance_sensitivity(
    by: Sensitivity, x: Estimate, model: Model, head: Head, slots: Box[Slot], w: Floats, k: int
) -> None:
    """Follows the step through slot k that `x` has just made. The features count as given."""
    dt, slot, B = head.period_s, slot_at(slots, k), by.torque_nm
    a = add(ZERO, add(vector(x.v), vector(x.last_v), -1.0), 1 / dt)
    v = add(vector(x.v), a, -dt / 2)
    describe(model, head, w, mount_at(head, slots, w, k), add(vector(x.q), v, -dt / 2), v, a)
    linearise(w, model.features[:], model.inputs[:], model.units[:], model.output_nm[:], B[:])
    for j in range(head.axes):
        B[j, own(j) + VISCOUS], viscous = v[j], w[own(j) + VISCOUS]
        B[j, DELAY] = (slot_at(slots, k + 1).effort_nm[j] - slot_at(slots, k - 1).effort_nm[j]) / (2 * dt)
        for wave in range(WAVES):
            p = own(j) + COGGING + PER_WAVE * wave
            slope = w[p + SINE] * B[j, p + COSINE] - w[p + COSINE] * B[j, p + SINE]
            B[j, p + CYCLES] = slope * (x.q[j] - model.wave_centre_rad[j, wave])
        for p in range(WEIGHTS):
            B[j, p] += by.disturbance_nm[j, p] + by.friction_nm[j, p] + viscous * by.v[j, p]
            by.q[j, p] += dt * by.v[j, p]
    for j in range(head.axes):
        _push(by, head, slot, j)
    for j in range(head.axes):
        if abs(x.friction_nm[j]) < x.level_nm[j]:
            grip = _grip_nm_s_rad(head, w, slot, j)
            for p in range(WEIGHTS):
                B[j, p] = grip * by.v[j, p]
            B[j, own(j) + COMPLIANCE] -= grip * x.friction_step_nm[j] / dt
        else:
            for p in range(WEIGHTS):
                B[j, p] = -by.friction_nm[j, p]
            features = level_features(x.last_v[j], x.q[j] - head.ready[j], slot.load_nm[j])
            direction = math.copysign(1.0, x.friction_nm[j] if x.friction_nm[j] else x.v[j])
            for p in range(LEVELS):
                B[j, own(j) + COULOMB + p] += direction * features[p]
        for p in range(WEIGHTS):
            by.friction_nm[j, p] += B[j, p]
        _push(by, head, slot, j)
