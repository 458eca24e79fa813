"""The torque that takes the predicted state to the reference.

Near rest, friction falls as speed rises. No prediction survives that: the joint either sticks or shoots off.
So a joint is never asked to creep. It stands, or hops at a speed clear of stiction, by turns.
"""

import math

from ...compiler import Boxed, Floats, Record, kernel
from ...kinematics.vectors import clip
from .head import slot_at
from .model import GRIP, VISCOUS, dry_friction, own

TOP_CORRECTION_RAD_S = 1.0
TOP_ACCELERATION_RAD_S2 = 100.0
SLOWEST_HOP_RAD_S = 0.01
HOP_AT_SHARE = 0.6
PRELOAD_SHARE = 0.7
"""A standing joint leans on its friction by up to this, so that it starts sooner."""
# A lost torque frame leaves the last torque on, and that impulse goes unseen for the whole delay. So a late
# head's torque is kept from chattering.
CALM_FROM_DELAY_S, CALM_DELAY_SHARE, LONGEST_CALM_S = 0.02, 0.04, 0.003
COUNT_TORQUE_SHARE = 0.7
"""Of the torque limit: the most that one encoder count may ask for."""
WIGGLE_HZ = (4.0, 4.9, 5.8)


@kernel
def _bandwidth_share(law: Record, head: Record, j: int) -> float:
    """Under 1 for a heavy joint with a coarse encoder, whose every count would saturate the motor."""
    count_rad_s = head.resolution[j] * (law.observer_rad_s + law.position_rad_s)
    count_nm = law.model.mass_matrix[j, j] * law.speed_rad_s * count_rad_s
    allowed_nm = COUNT_TORQUE_SHARE * head.torque_limit[j]
    return allowed_nm / count_nm if count_nm > allowed_nm else 1.0


@kernel
def _wanted_motion(law: Record, head: Record, j: int, position_rad_s: float) -> tuple[float, float]:
    """Speed and acceleration: the reference's when the torque will act, with what closes the error."""
    a = head.reference_acceleration[j]
    v = head.reference_speed[j] + a * law.shift_s
    q = head.reference[j] + (head.reference_speed[j] + v) * law.shift_s / 2
    if law.wiggle_speed[j] > 0.0:
        size, rate = law.wiggle_speed[j], math.tau * WIGGLE_HZ[j]
        sin, cos = math.sin(rate * head.now * head.period_s), math.cos(rate * head.now * head.period_s)
        q, v, a = q + size * sin / rate, v + size * cos, a - size * sin * rate
    top_rad_s = min(TOP_CORRECTION_RAD_S, head.top_speed[j] / 2)
    return clip(v + clip(position_rad_s * (q - law.predicted.q[j]), top_rad_s), head.top_speed[j]), a


@kernel
def steer(predictors: Boxed, heads: Boxed, slots: Boxed, w: Floats) -> None:
    law, head = predictors[0], heads[0]
    state, slot, dt = law.predicted, slot_at(slots, head.now), head.period_s
    for j in range(head.axes):
        share = _bandwidth_share(law, head, j)
        v, a = _wanted_motion(law, head, j, share * law.position_rad_s)
        stiction_rad_s2 = law.model.stiction[j] * max(w[own(j) + GRIP], 0.0) * slot.mobility[j, j]
        hop_rad_s = SLOWEST_HOP_RAD_S + law.hop_scale * math.sqrt(stiction_rad_s2)
        urge = v / (HOP_AT_SHARE * hop_rad_s)
        if abs(urge) > 1.0:
            law.hop[j] = math.copysign(1.0, urge)
        elif law.hop[j] * urge < 0.0:
            law.hop[j] = 0.0
        if abs(v) < hop_rad_s:
            v, a = law.hop[j] * hop_rad_s, 0.0
        law.acceleration[j] = a = a + clip(
            share * law.speed_rad_s * (v - state.v[j]), TOP_ACCELERATION_RAD_S2
        )
        grip = dry_friction(law.model, w, j, slot.wear[j], state.v[j] + a * dt / 2, state.applied[j])
        direction = law.hop[j] if law.hop[j] else PRELOAD_SHARE * urge
        drag = direction * grip + w[own(j) + VISCOUS] * state.v[j]
        head.torque[j] = slot.load[j] + law.disturbance[j] + drag
    for j in range(head.axes):
        for i in range(head.axes):
            head.torque[j] += law.model.mass_matrix[j, i] * law.acceleration[i]
        # The inverse of the drive's smear.
        head.torque[j] += (head.torque[j] - state.applied[j]) * law.smear_s / dt
        calm_s = min(max(CALM_DELAY_SHARE * (head.delay_s - CALM_FROM_DELAY_S), 0.0), LONGEST_CALM_S)
        head.torque[j] += (slot.effort[j] - head.torque[j]) * calm_s / (calm_s + dt)
