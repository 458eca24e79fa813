"""The torque that takes the predicted state to the reference.

Friction is met in the direction in which a joint ought to move, never that in which it seems to: noise then
cannot flip it. Near rest friction falls as speed rises, and no prediction survives that. So a joint is not
asked to creep: it stands, or hops at a speed clear of stiction, by turns.
"""

import math

from ...compiler import Floats, kernel
from ...kinematics.vectors import clip
from ...state import Box, State
from .constants import (
    CLOSING_SHARE,
    CREEP_RAD_S,
    HOP_RAD,
    PLAIN_SHARE,
    STRIBECK_RATIO,
    WIGGLE_HZ,
    WIGGLE_RATIO,
)
from .head import Head, PerAxis, Slot, slot_at
from .model import BACKLASH, COMPLIANCE, VISCOUS, drive_lag_s, level_nm, own
from .observer import Observer
from .response import hear, probe_nm


class Steering(State):
    hop_scale: float
    wiggle_rad_s: PerAxis
    hop: PerAxis
    """The direction of the hop under way, or 0."""
    lean: PerAxis
    """The share of its friction that a joint is pushed with, from -1 to 1."""
    acceleration_rad_s2: PerAxis


@kernel
def _wanted_motion(
    steering: Steering, observer: Observer, head: Head, w: Floats, j: int
) -> tuple[float, float]:
    """Speed and acceleration: the reference's when the torque will act, with what closes the error."""
    x, a, lag_s = observer.predicted, head.reference_acceleration[j], drive_lag_s(w)
    v = head.reference_speed[j] + a * lag_s
    q = head.reference[j] + v * lag_s + w[own(j) + BACKLASH] * x.side[j]
    if steering.wiggle_rad_s[j]:
        head.is_probing = True
        size, rate = (
            steering.wiggle_rad_s[j],
            min(math.tau * WIGGLE_HZ, 1 / (2 * head.period_s)) * WIGGLE_RATIO**j,
        )
        sin, cos = math.sin(rate * head.now * head.period_s), math.cos(rate * head.now * head.period_s)
        q, v, a = q + size * sin / rate, v + size * cos, a - size * sin * rate
    gap_rad = q - x.q[j]
    # Within half a count it is there.
    gap_rad -= clip(gap_rad, head.resolution[j] / 2)
    closing = clip(observer.gains[j].position_rad_s * gap_rad, CLOSING_SHARE * head.top_speed[j])
    return clip(v + closing, head.top_speed[j]), a


@kernel
def _hop_speed_rad_s(steering: Steering, w: Floats, slot: Slot, j: int) -> float:
    clear_rad_s = CREEP_RAD_S * STRIBECK_RATIO * 2
    stiction_nm = level_nm(w, j, 0.0, 0.0, 0.0) - level_nm(w, j, clear_rad_s, 0.0, 0.0)
    return steering.hop_scale * math.sqrt(2 * HOP_RAD * max(stiction_nm, 0.0) * slot.mobility[j, j])


@kernel
def steer(steering: Steering, observer: Observer, head: Head, slots: Box[Slot], w: Floats) -> None:
    x, slot = observer.predicted, slot_at(slots, head.now)
    for j in range(head.axes):
        v, a = _wanted_motion(steering, observer, head, w, j)
        hop_rad_s = _hop_speed_rad_s(steering, w, slot, j)
        if abs(v) > hop_rad_s / 2:
            steering.hop[j] = math.copysign(1.0, v)
        elif steering.hop[j] * v < 0.0:
            steering.hop[j] = 0.0
        if abs(v) < hop_rad_s:
            v, a = steering.hop[j] * hop_rad_s, 0.0
        gains = observer.gains[j]
        correction = gains.speed_rad_s * (v - x.v[j])
        hear(gains.buzz, observer.model.mass_matrix[j, j] * correction / gains.share**2, head.period_s)
        steering.acceleration_rad_s2[j] = a + correction
        # Stiction is left to the hop's own kick. Met in full, it would let a standing joint break away.
        friction_nm = level_nm(w, j, max(abs(x.v[j]), hop_rad_s), x.q[j] - head.ready[j], slot.load_nm[j])
        presliding_rad = (w[own(j) + COMPLIANCE] * friction_nm + head.resolution[j] / 2) / 2
        steering.lean[j] = clip(steering.lean[j] + v * head.period_s / presliding_rad, 1.0)
        drag_nm = steering.lean[j] * friction_nm + w[own(j) + VISCOUS] * x.v[j]
        head.torque_nm[j] = slot.load_nm[j] + x.disturbance_nm[j] + drag_nm
    for j in range(head.axes):
        head.torque_nm[j] += probe_nm(observer.responses[j], head, j)
        # With little delay this is stiffer than any observer can be. With much, it is next to nothing.
        head.torque_nm[j] += PLAIN_SHARE * head.correction_nm[j] * (steering.wiggle_rad_s[j] == 0)
        for i in range(head.axes):
            head.torque_nm[j] += observer.model.mass_matrix[j, i] * steering.acceleration_rad_s2[i]
