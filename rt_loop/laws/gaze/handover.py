"""Passes a law's torque on without a step, and judges whether a learner is fit to go on."""

import math

from ...compiler import Boxed, Floats, kernel
from ...learning.score import mean_squared_error, r_squared
from ...state import Box, State
from ...tick import Part
from .head import SPEED_LIMIT_SHARE, Head, PerAxis

BLEND_S = 0.05
# A learner may stray this far for this long, which lets it ride out a sudden load at the longest delay.
STRAYED_RAD, STRAYED_FOR_S = 0.3, 3.0
# It may race at this share of a speed limit, or ask for more than a torque limit, only this briefly.
RACING_SHARE, RACING_FOR_S = 0.7, 0.05
GAZE = int(Part.GAZE)


class Handover(State):
    must_start: bool
    must_blend: bool
    has_fallen_back: bool
    strain: float
    offset_nm: PerAxis


@kernel
def misbehaves(handovers: Box[Handover], heads: Box[Head]) -> bool:
    """Strain builds while the head strays or races, and drains slowly. At 1 the learner is out."""
    handover, head = handovers[0], heads[0]
    rate = -1 / STRAYED_FOR_S
    for j in range(head.axes):
        if not math.isfinite(head.torque_nm[j]):
            return True
        if abs(head.error[j]) > STRAYED_RAD:
            rate = max(rate, 1 / STRAYED_FOR_S)
        if abs(head.sample_speed[j]) * SPEED_LIMIT_SHARE > RACING_SHARE * head.top_speed[j]:
            rate = max(rate, 1 / RACING_FOR_S)
        if abs(head.torque_nm[j]) > head.torque_limit_nm[j]:
            # The further beyond the limit, the sooner.
            rate = max(rate, (abs(head.torque_nm[j]) / head.torque_limit_nm[j] - 1) / RACING_FOR_S)
    handover.strain = max(handover.strain + rate * head.period_s, 0.0)
    return handover.strain >= 1.0


@kernel
def deliver(handovers: Box[Handover], heads: Box[Head], ticks: Boxed) -> None:
    handover, head, tick = handovers[0], heads[0], ticks[0]
    for j in range(head.axes):
        axis = head.first + j
        handover.offset_nm[j] *= math.exp(-head.period_s / BLEND_S)
        if handover.must_blend:
            handover.offset_nm[j] = tick.effort[axis] - head.torque_nm[j]
        tick.command[axis], tick.reference[axis] = (
            head.torque_nm[j] + handover.offset_nm[j],
            head.reference[j],
        )
    handover.must_blend, tick.fallback[GAZE] = False, handover.has_fallen_back


@kernel
def report_health(ticks: Boxed, score: Floats, P: Floats, ceiling: Floats) -> None:
    tick, largest = ticks[0], 0.0
    for i in range(len(ceiling)):
        if ceiling[i] > 0.0:
            largest = max(largest, P[i, i] / ceiling[i])
    tick.learner_r2[GAZE], tick.learner_mse[GAZE] = r_squared(score), mean_squared_error(score)
    tick.learner_variance[GAZE] = largest
