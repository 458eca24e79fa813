"""Observes the head as it was, and replays the torques sent since to predict where it is.

A state with index k is the head just as slot k's effort starts to act. The learned lag between a tick and
its torque is split into a plain shift and a first-order smear.
"""

import math

import numpy as np

from ...compiler import Boxed, Floats, Record, kernel
from ...kinematics.vectors import Vector, add, clip, vector
from .head import is_pause, per_axis, scalars, slot_at
from .model import GRIP, MODEL, VISCOUS, dry_friction, evaluate, mount_at, own, stiction_shape
from .training import bounded_lag_s

DAMPING = 1.6
LARGEST_STEP_SHARE = 0.4
"""The observer closes no more of its error than this with one sample."""
DISTURBANCE_LIMIT_SHARE = 0.6
SMEARED_SHARE, LONGEST_SMEAR_S = 0.7, 0.0021
HELD_RAD_S = 0.005
# Stiction is learned from this long a memory, which starts with this much evidence (rad² s) for the guess.
STICTION_MEMORY_S, FIRST_EVIDENCE = 10.0, 1e-7
LARGEST_TEACHING_ERROR_RAD = 0.005

STATE = np.dtype(per_axis("q v friction applied"))
PREDICTOR = np.dtype(
    [
        ("model", MODEL),
        ("observed", STATE),
        ("predicted", STATE),
        *scalars("index evaluated_to refresh_stride learns", "i8"),
        *scalars("speed_rad_s position_rad_s observer_rad_s disturbance_rad_s hop_scale shift_s smear_s"),
        *per_axis("disturbance next_speed wiggle_speed stuck_s hop acceleration resuming"),
        # How the observed state would change with the stiction, and how much that has taught so far.
        *per_axis("sense_q sense_v evidence"),
    ]
)


@kernel
def _advance(law: Record, state: Record, head: Record, w: Floats, slot: Record) -> None:
    """One tick of M a = τ - load - disturbance - viscous v - friction, where friction can hold a joint."""
    dt, mobility, v = head.period_s, slot.mobility, law.next_speed
    for j in range(3):
        v[j] = state.v[j]
    for j in range(head.axes):
        state.applied[j] += (slot.effort[j] - state.applied[j]) * dt / (dt + law.smear_s)
        drag = state.friction[j] + w[own(j) + VISCOUS] * state.v[j]
        impulse = dt * (state.applied[j] - slot.load[j] - law.disturbance[j] - drag)
        for i in range(3):
            v[i] += mobility[j, i] * impulse
    for j in range(head.axes):
        grip = dry_friction(law.model, w, j, slot.wear[j], (state.v[j] + v[j]) / 2, state.applied[j])
        friction = clip(state.friction[j] + v[j] / (dt * mobility[j, j]), grip)
        for i in range(3):
            v[i] -= mobility[j, i] * dt * (friction - state.friction[j])
        state.friction[j] = friction
    for j in range(3):
        state.q[j] += dt * (state.v[j] + v[j]) / 2
        state.v[j] = v[j]


@kernel
def _advance_sense(law: Record, head: Record, w: Floats, slot: Record, before: Vector) -> None:
    state, dt = law.observed, head.period_s
    for j in range(head.axes):
        shape = stiction_shape((before[j] + state.v[j]) / 2)
        slowing = slot.mobility[j, j] * math.copysign(w[own(j) + GRIP] * shape, state.friction[j])
        law.sense_v[j] = 0.0 if abs(state.v[j]) < HELD_RAD_S else law.sense_v[j] - dt * slowing
        law.sense_q[j] += dt * law.sense_v[j]


@kernel
def _correct(law: Record, head: Record, j: int, e: float) -> None:
    """Takes in a position error e. Stiction is too brief for the training window, so it is learned here."""
    wo, wd, sense = law.observer_rad_s, law.disturbance_rad_s, law.sense_q[j]
    span_s = min(head.sample_gap_s[j], LARGEST_STEP_SHARE / wo)
    gain_q, gain_v = span_s * (DAMPING * wo + wd), span_s * wo * (wo + DAMPING * wd)
    law.observed.q[j] += gain_q * e
    law.observed.v[j] += gain_v * e
    for i in range(head.axes):
        disturbance = law.disturbance[i] - span_s * wo * wo * wd * law.model.mass_matrix[i, j] * e
        law.disturbance[i] = clip(disturbance, DISTURBANCE_LIMIT_SHARE * head.torque_limit[i])
    law.sense_q[j] -= gain_q * sense
    law.sense_v[j] -= gain_v * sense
    if law.learns:
        law.evidence[j] += (sense**2 - law.evidence[j] / STICTION_MEMORY_S) * span_s
        step = clip(e, LARGEST_TEACHING_ERROR_RAD) * sense * span_s / (law.evidence[j] + FIRST_EVIDENCE)
        law.model.stiction[j] = min(max(law.model.stiction[j] + step, 0.0), 1.0)


@kernel
def _resume(law: Record, head: Record, j: int, slot: Record, ahead_s: float) -> None:
    """The error that a pause leaves says nothing of the load. Its next two samples give the state afresh."""
    law.resuming[j] = is_pause(head, head.sample_gap_s[j])
    law.observed.v[j] = slot.reference_speed[j] if law.resuming[j] else head.sample_speed[j]
    law.observed.q[j] = head.sample[j] - law.observed.v[j] * ahead_s
    law.sense_q[j] = law.sense_v[j] = 0.0


@kernel
def predict(predictors: Boxed, heads: Boxed, slots: Boxed, w: Floats) -> None:
    law, head = predictors[0], heads[0]
    observed, predicted, dt = law.observed, law.predicted, head.period_s
    lag_s = bounded_lag_s(head, w)
    law.smear_s = min(SMEARED_SHARE * max(lag_s, 0.0), LONGEST_SMEAR_S)
    law.shift_s = lag_s - law.smear_s
    shift = law.shift_s / dt

    newest = float(head.now)
    for j in range(head.axes):
        newest = min(newest, head.sample_at[j] - shift)
    law.index = max(law.index, head.now - len(slots) + 1)
    while law.index < min(newest - 0.5, law.evaluated_to + 1):
        slot, before = slot_at(slots, law.index), vector(observed.v)
        _advance(law, observed, head, w, slot)
        _advance_sense(law, head, w, slot, before)
        law.index += 1
    for j in range(head.axes):
        if head.is_fresh[j]:
            ahead_s = (head.sample_at[j] - shift - law.index) * dt
            if law.resuming[j] or is_pause(head, head.sample_gap_s[j]):
                _resume(law, head, j, slot_at(slots, law.index), ahead_s)
            else:
                _correct(law, head, j, head.sample[j] - observed.q[j] - observed.v[j] * ahead_s)

    for j in range(3):
        predicted.q[j], predicted.v[j] = observed.q[j], observed.v[j]
        predicted.friction[j], predicted.applied[j] = observed.friction[j], observed.applied[j]
    due = law.index
    for k in range(law.index, head.now + 1):
        slot = slot_at(slots, k)
        # A slot's model is evaluated when it is new, and again every few ticks as the path firms up.
        if k == due or k > law.evaluated_to:
            v, due = vector(predicted.v), k + law.refresh_stride
            q = add(vector(predicted.q), v, dt / 2)
            evaluate(law.model, head, w, slot, mount_at(head, slots, k + shift + 0.5), q, v)
        if k < head.now:
            _advance(law, predicted, head, w, slot)
    law.evaluated_to = head.now
