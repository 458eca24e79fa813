"""Observes the head as it was, replays the torques sent since, and steers the state that this predicts.

A state with index k is the head just as slot k's effort starts to act, one learned lag after that tick.
"""

import math

import numpy as np

from ...compiler import Boxed, Floats, Record, kernel
from ...gaze.head import per_axis, scalars, slot_at
from ...kinematics.vectors import add, clip, vector
from .model import GRIP, MODEL, VISCOUS, dry_friction, evaluate, own, stiction_shape
from .training import bounded_lag_s

DAMPING = 1.6
LARGEST_STEP_SHARE = 0.4
"""No loop closes more of its error than this in a tick."""
TOP_CORRECTION_RAD_S = 1.0
TOP_ACCELERATION_RAD_S2 = 100.0
DISTURBANCE_LIMIT_SHARE = 0.6
WIGGLE_HZ = (4.0, 4.9, 5.8)

STATE = np.dtype(per_axis("q v friction applied"))
PREDICTOR = np.dtype(
    [
        ("model", MODEL),
        ("observed", STATE),
        ("predicted", STATE),
        *scalars("index evaluated_to refresh_stride", "i8"),
        *scalars(
            "control_rad_s observer_rad_s disturbance_rad_s learns rest_share hop_speed hop_on hop_off preload smear_share smear_s shift_s lead closing_rad_s passing_rad_s passing_s"
        ),
        *per_axis(
            "disturbance passing wiggle_speed stuck_s sense_q sense_v evidence hop acceleration next_speed"
        ),
    ]
)


@kernel
def _advance(law: Record, state: Record, head: Record, w: Floats, slot: Record, passing: float) -> None:
    """One tick of M a = τ - load - disturbance - viscous v - friction, where friction can hold a joint."""
    dt, mobility, v = head.period_s, slot.mobility, law.next_speed
    for j in range(3):
        v[j] = state.v[j]
    for j in range(head.axes):
        drag = state.friction[j] + max(w[own(j) + VISCOUS], 0.0) * state.v[j]
        state.applied[j] += (slot.effort[j] - state.applied[j]) * dt / (dt + law.smear_s)
        impulse = dt * (
            state.applied[j] - slot.load[j] - law.disturbance[j] - passing * law.passing[j] - drag
        )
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
def _refresh(law: Record, state: Record, head: Record, slots: Boxed, w: Floats, k: int) -> None:
    then = slot_at(slots, min(k + round(law.shift_s / head.period_s + 0.5), head.now))
    v = vector(state.v)
    evaluate(law.model, head, w, slot_at(slots, k), then, add(vector(state.q), v, head.period_s / 2), v)


@kernel
def _observe(law: Record, head: Record, slots: Boxed, w: Floats) -> None:
    state, dt = law.observed, head.period_s
    lag = law.shift_s / dt
    newest = float(head.now)
    for j in range(head.axes):
        newest = min(newest, head.sample_at[j] - lag)
    law.index = max(law.index, head.now - len(slots) + 1)
    while law.index < min(newest - 0.5, law.evaluated_to + 1):
        slot, before = slot_at(slots, law.index), vector(state.v)
        _advance(law, state, head, w, slot, 1.0)
        law.index += 1
        for j in range(head.axes):
            speed = (before[j] + state.v[j]) / 2
            extra = math.copysign(w[own(j) + GRIP] * stiction_shape(speed), state.friction[j])
            is_held = abs(state.v[j]) < 0.005
            law.sense_v[j] = 0.0 if is_held else law.sense_v[j] - dt * slot.mobility[j, j] * extra
            law.sense_q[j] += dt * law.sense_v[j]
            law.passing[j] *= math.exp(-dt / law.passing_s)
    for j in range(head.axes):
        if not head.is_fresh[j]:
            continue
        e = head.sample[j] - state.q[j] - state.v[j] * (head.sample_at[j] - lag - law.index) * dt
        wo, wd, wp = law.observer_rad_s, law.disturbance_rad_s, law.passing_rad_s
        span_s = min(head.sample_gap_s[j], LARGEST_STEP_SHARE / wo)
        state.q[j] += span_s * (DAMPING * wo + wd + wp) * e
        state.v[j] += span_s * (wo * wo + DAMPING * wo * (wd + wp)) * e
        sense = law.sense_q[j]
        law.sense_q[j] -= span_s * (DAMPING * wo + wd + wp) * sense
        law.sense_v[j] -= span_s * (wo * wo + DAMPING * wo * (wd + wp)) * sense
        if law.learns:
            law.evidence[j] += (sense**2 - law.evidence[j] / 10.0) * span_s
            step = clip(e, 0.005) * sense * span_s / (law.evidence[j] + 1e-7)
            law.model.stiction[j] = min(max(law.model.stiction[j] + step, 0.0), 1.0)
        if abs(head.sample_speed[j]) < 0.01:
            wd *= law.rest_share
        for i in range(head.axes):
            push = span_s * wo * wo * law.model.mass_matrix[i, j] * e
            limit = DISTURBANCE_LIMIT_SHARE * head.torque_limit[i]
            law.disturbance[i] = clip(law.disturbance[i] - wd * push, limit)
            law.passing[i] -= wp * push


@kernel
def _predict(law: Record, head: Record, slots: Boxed, w: Floats) -> None:
    """Each slot's model is evaluated when it is new, and again every few ticks as the path firms up."""
    state = law.predicted
    for j in range(3):
        state.q[j], state.v[j] = law.observed.q[j], law.observed.v[j]
        state.friction[j], state.applied[j] = law.observed.friction[j], law.observed.applied[j]
    passing, decay, due = 1.0, math.exp(-head.period_s / law.passing_s), law.index
    for k in range(law.index, head.now + 1):
        if k == due or k > law.evaluated_to:
            _refresh(law, state, head, slots, w, k)
            due = k + law.refresh_stride
        if k < head.now:
            _advance(law, state, head, w, slot_at(slots, k), passing)
            passing *= decay
    law.evaluated_to = head.now


@kernel
def predict_and_steer(predictors: Boxed, heads: Boxed, slots: Boxed, w: Floats) -> None:
    law, head = predictors[0], heads[0]
    law.smear_s = law.smear_share * min(max(bounded_lag_s(head, w), 0.0), 0.003)
    law.shift_s = bounded_lag_s(head, w) - law.smear_s
    _observe(law, head, slots, w)
    _predict(law, head, slots, w)
    state, slot, wc = law.predicted, slot_at(slots, head.now), law.control_rad_s
    lag_s = law.shift_s
    passing = math.exp(-(head.now - law.index) * head.period_s / law.passing_s)
    for j in range(head.axes):
        a = head.reference_acceleration[j]
        v = head.reference_speed[j] + a * lag_s
        q = head.reference[j] + (head.reference_speed[j] + v) * lag_s / 2
        if law.wiggle_speed[j] > 0.0:
            rate = math.tau * WIGGLE_HZ[j]
            sin, cos = math.sin(rate * head.now * head.period_s), math.cos(rate * head.now * head.period_s)
            size = law.wiggle_speed[j]
            q, v, a = q + size * sin / rate, v + size * cos, a - size * sin * rate
        e = q - state.q[j]
        hop_speed = law.hop_speed * math.sqrt(max(w[own(j) + GRIP], 0.0) * slot.mobility[j, j]) + 0.01
        wanted = v + clip(law.closing_rad_s * e, TOP_CORRECTION_RAD_S)
        if abs(wanted) > law.hop_on * hop_speed:
            law.hop[j] = math.copysign(1.0, wanted)
        elif law.hop[j] * wanted < law.hop_off * hop_speed:
            law.hop[j] = 0.0
        direction = law.hop[j] if law.hop[j] else law.preload * wanted / (law.hop_on * hop_speed)
        if abs(wanted) < hop_speed:
            wanted, a = law.hop[j] * hop_speed, 0.0
        law.acceleration[j] = a + clip(DAMPING * wc * (wanted - state.v[j]), TOP_ACCELERATION_RAD_S2)
        grip = dry_friction(
            law.model,
            w,
            j,
            slot.wear[j],
            state.v[j] + law.acceleration[j] * head.period_s / 2,
            state.applied[j],
        )
        drag = direction * grip + max(w[own(j) + VISCOUS], 0.0) * state.v[j]
        head.torque[j] = slot.load[j] + law.disturbance[j] + passing * law.passing[j] + drag
    for j in range(head.axes):
        for i in range(head.axes):
            head.torque[j] += law.model.mass_matrix[j, i] * law.acceleration[i]
        head.torque[j] += law.lead * (head.torque[j] - state.applied[j]) * law.smear_s / head.period_s
