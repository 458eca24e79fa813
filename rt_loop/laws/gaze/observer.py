"""Observes the head as it was, and replays the torques sent since to predict where it is."""

import math
from typing import Annotated

from ...compiler import Floats, kernel
from ...kinematics.vectors import clip, store, vector
from ...state import Box, State
from .constants import DAMPING, REFRESH_S
from .dynamics import Estimate, PerWeight, Sensitivity, advance, advance_sensitivity
from .gains import Gains
from .head import Head, PerAxis, Slot, is_pause, slot_at
from .model import BACKLASH, DELAY, WEIGHTS, Model, evaluate, level_nm, own
from .response import Response, listen


class Observer(State):
    model: Model
    index: int
    """Of the slot that `observed` is about to go through."""
    observed: Estimate
    predicted: Estimate
    evaluated_to: int
    resuming: PerAxis
    learns: bool
    by_weights: Sensitivity
    gains: Annotated[Box[Gains], 3]
    responses: Annotated[Box[Response], 3]
    # Sums over the samples since the last lesson.
    samples: PerAxis
    innovation_rad: PerAxis
    sample_by_weights: PerWeight


@kernel
def start_observing(observer: Observer, head: Head, slots: Box[Slot], w: Floats) -> None:
    """Takes up the newest sample, and puts down to disturbance whatever effort friction cannot explain."""
    x, slot = observer.observed, slot_at(slots, head.now)
    observer.index = math.floor(min(max(head.sample_at[0], head.now - len(slots) + 1), head.now))
    observer.evaluated_to = observer.index - 1
    store(x.q, vector(head.sample))
    store(x.v, vector(slot_at(slots, observer.index).reference_speed))
    evaluate(observer.model, head, slots, w, head.now, vector(x.q), vector(x.v))
    for j in range(head.axes):
        excess_nm = slot.effort_nm[j] - slot.load_nm[j]
        x.friction_nm[j] = clip(excess_nm, level_nm(w, j, 0.0, x.q[j] - head.ready[j], slot.load_nm[j]))
        x.disturbance_nm[j] = excess_nm - x.friction_nm[j]
        x.side[j] = observer.resuming[j] = observer.samples[j] = observer.innovation_rad[j] = 0.0
        observer.sample_by_weights[j, :] = 0.0
    for p in range(WEIGHTS):
        forget_weight(observer.by_weights, p)


@kernel
def forget_weight(by: Sensitivity, p: int) -> None:
    for j in range(3):
        by.q[j, p] = by.v[j, p] = by.friction_nm[j, p] = by.disturbance_nm[j, p] = 0.0


@kernel
def _correct(observer: Observer, head: Head, w: Floats, j: int, ahead_s: float) -> None:
    """The error's poles are a pair at ω_o and one at ω_d."""
    x, by, gains = observer.observed, observer.by_weights, observer.gains[j]
    wo, wd = gains.observer_rad_s, gains.disturbance_rad_s
    e = head.sample[j] - (x.q[j] + x.v[j] * ahead_s - w[own(j) + BACKLASH] * x.side[j])
    span_s = min(head.sample_gap_s[j], 1 / (DAMPING * wo + wd))
    gain_q, gain_v = span_s * (DAMPING * wo + wd), span_s * wo * (wo + DAMPING * wd)
    gain_d = span_s * wo * wo * wd * observer.model.mass_matrix[j, j]
    x.q[j] += gain_q * e
    x.v[j] += gain_v * e
    x.disturbance_nm[j] = clip(x.disturbance_nm[j] - gain_d * e, head.sustained_nm[j])
    listen(observer.responses[j], head, j, e, observer.index + ahead_s / head.period_s, span_s)
    if not observer.learns:
        return
    observer.samples[j] += 1
    observer.innovation_rad[j] += e
    slope = by.torque_nm[j]
    for p in range(WEIGHTS):
        slope[p] = by.q[j, p] + ahead_s * by.v[j, p]
    slope[own(j) + BACKLASH] -= x.side[j]
    for p in range(WEIGHTS):
        observer.sample_by_weights[j, p] += slope[p]
        by.q[j, p] -= gain_q * slope[p]
        by.v[j, p] -= gain_v * slope[p]
        by.disturbance_nm[j, p] += gain_d * slope[p]


@kernel
def _resume(observer: Observer, head: Head, j: int, slot: Slot, ahead_s: float) -> None:
    """The error that a pause leaves says nothing of the load. Its next two samples give the state afresh."""
    x = observer.observed
    observer.resuming[j] = is_pause(head, head.sample_gap_s[j])
    x.v[j] = slot.reference_speed[j] if observer.resuming[j] else head.sample_speed[j]
    x.q[j] = head.sample[j] - x.v[j] * ahead_s
    observer.by_weights.q[j, :] = observer.by_weights.v[j, :] = 0.0


@kernel
def observe(observer: Observer, head: Head, slots: Box[Slot], w: Floats) -> None:
    x, shift, newest = observer.observed, w[DELAY] / head.period_s, float(head.now)
    for j in range(head.axes):
        newest = min(newest, head.sample_at[j] - shift)
    observer.index = max(observer.index, head.now - len(slots) + 2)
    while observer.index < newest - 0.5:
        evaluate(observer.model, head, slots, w, observer.index, vector(x.q), vector(x.v))
        advance(x, head, w, slot_at(slots, observer.index))
        if observer.learns:
            advance_sensitivity(observer.by_weights, x, observer.model, head, slots, w, observer.index)
        observer.index += 1
    for j in range(head.axes):
        if head.is_fresh[j]:
            ahead_s = (head.sample_at[j] - shift - observer.index) * head.period_s
            if observer.resuming[j] or is_pause(head, head.sample_gap_s[j]):
                _resume(observer, head, j, slot_at(slots, observer.index), ahead_s)
            else:
                _correct(observer, head, w, j, ahead_s)


@kernel
def predict(observer: Observer, head: Head, slots: Box[Slot], w: Floats) -> None:
    observed, x, due = observer.observed, observer.predicted, observer.index
    for j in range(3):
        x.q[j], x.v[j], x.side[j] = observed.q[j], observed.v[j], observed.side[j]
        x.friction_nm[j], x.disturbance_nm[j] = observed.friction_nm[j], observed.disturbance_nm[j]
    for k in range(observer.index, head.now + 1):
        if k == due or k > observer.evaluated_to:
            due = k + math.ceil(REFRESH_S / head.period_s)
            evaluate(observer.model, head, slots, w, k, vector(x.q), vector(x.v))
        if k < head.now:
            advance(x, head, w, slot_at(slots, k))
    observer.evaluated_to = head.now
