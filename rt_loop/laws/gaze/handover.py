"""Passes a law's torque on without a step, and judges whether a learner is fit to go on."""

import math

import numpy as np

from ...compiler import Boxed, Floats, kernel
from ...learning.score import mean_squared_error, r_squared
from ...tick import Part
from .head import SPEED_LIMIT_SHARE, per_axis, scalars

BLEND_S = 0.05
# A learner may stray this far for this long, which lets it ride out a sudden load at the longest delay.
STRAYED_RAD, STRAYED_FOR_S = 0.3, 3.0
SATURATED_FOR_S, ABSURD_LIMITS = 0.04, 5.0
RACING_SHARE, RACING_FOR_S = 0.7, 0.05
RECOVERY_S = 10.0
# Until it has learned their friction, it may ask too much of stiff joints. That is harmless while they creep.
NOVICE_S, CREEPING_SHARE = 1.0, 0.25
GAZE = int(Part.GAZE)

HANDOVER = np.dtype([*scalars("blend_now", "i8"), *scalars("strain saturated_s age_s"), *per_axis("offset")])


@kernel
def misbehaves(handovers: Boxed, heads: Boxed) -> bool:
    """Strain builds while the head strays or races, and drains slowly. At 1 the learner is out."""
    handover, head = handovers[0], heads[0]
    rate, is_saturated = -1 / RECOVERY_S, False
    for j in range(head.axes):
        speed_share = abs(head.sample_speed[j]) * SPEED_LIMIT_SHARE / head.top_speed[j]
        is_excused = handover.age_s < NOVICE_S and speed_share < CREEPING_SHARE
        limit_nm = math.inf if is_excused else head.torque_limit[j]
        if not abs(head.torque[j]) < ABSURD_LIMITS * limit_nm:
            return True
        if abs(head.error[j]) > STRAYED_RAD:
            rate = max(rate, 1 / STRAYED_FOR_S)
        is_saturated = is_saturated or abs(head.torque[j]) > limit_nm
        if speed_share > RACING_SHARE:
            rate = max(rate, 1 / RACING_FOR_S)
    handover.age_s += head.period_s
    handover.strain = max(handover.strain + rate * head.period_s, 0.0)
    handover.saturated_s = handover.saturated_s + head.period_s if is_saturated else 0.0
    return handover.strain >= 1.0 or handover.saturated_s > SATURATED_FOR_S


@kernel
def deliver(handovers: Boxed, heads: Boxed, ticks: Boxed, fallback: bool) -> None:
    handover, head, tick = handovers[0], heads[0], ticks[0]
    for j in range(head.axes):
        axis = head.first + j
        handover.offset[j] *= math.exp(-head.period_s / BLEND_S)
        if handover.blend_now:
            handover.offset[j] = tick.effort[axis] - head.torque[j]
        tick.command[axis], tick.reference[axis] = head.torque[j] + handover.offset[j], head.reference[j]
    handover.blend_now = 0
    tick.fallback[GAZE] = fallback


@kernel
def report_health(ticks: Boxed, score: Floats, P: Floats, ceiling: Floats) -> None:
    tick, largest = ticks[0], 0.0
    for i in range(len(ceiling)):
        if ceiling[i] > 0.0:
            largest = max(largest, P[i, i] / ceiling[i])
    tick.learner_r2[GAZE], tick.learner_mse[GAZE] = r_squared(score), mean_squared_error(score)
    tick.learner_variance[GAZE] = largest
