"""The kernels around a wheel law: the reference before it, and the watch on a learner."""

import math
from typing import Annotated

from ...config.rig import Rig
from ..compiler import Boxed, Floats, kernel
from ..kinematics.vectors import clip
from ..laws.wheel.situation import Pair, Situation, remember, show_sample, shown, speed_error, take_sample
from ..learning.score import add_to_score, mean_squared_error, r_squared
from ..state import Box, State
from ..tick import Part
from .hold import AT_REST_RAD_S
from .sources import fastest_wheel_m_s

DRIVE = Part.DRIVE.value
HANDOVER_S = 0.1
SCORE_WINDOW_S = 10.0
# A learner misbehaves when either, as an RMS over the window, is above its bound.
WATCH_WINDOW_S = 0.5
MAX_CHATTER_SHARE = 0.125  # Of the voltage limit, from one period to the next.
WATCH_CLIP = 8.0
MAX_ERROR_RAD_S = 2.0


class Motion(State):
    speed_limit_m_s: float
    turn_limit_rad_s: float
    acceleration_m_s2: float
    turn_acceleration_rad_s2: float
    rim_limit_m_s: float
    stall_voltage_share: float
    ticks_per_step: int
    slot: int  # Counts wheel periods.
    twist: Pair  # The speed and turn rate that the reference has reached.
    handover_v: Pair
    chatter_v2: float
    error_rad2_s2: float
    score: Annotated[Floats, 2, 4]


def configure_motion(motion: Box[Motion], rig: Rig) -> None:
    for name in ("speed_limit_m_s", "turn_limit_rad_s", "acceleration_m_s2", "turn_acceleration_rad_s2"):
        motion[name] = getattr(rig.drive, name)
    motion["stall_voltage_share"] = rig.drive.stall_voltage_share
    motion["rim_limit_m_s"] = fastest_wheel_m_s(rig)
    motion["ticks_per_step"] = rig.drive.ticks_per_step(rig.loop)


@kernel
def sense(motion: Box[Motion], situation: Box[Situation], ticks: Boxed) -> bool:
    """Takes in the tick's sample, and says whether a wheel period starts, as the driver's polls do."""
    m, s, tick = motion[0], situation[0], ticks[0]
    take_sample(s, tick)
    slot = tick.index // m.ticks_per_step
    if slot == m.slot:
        return False
    m.slot = slot
    show_sample(s, tick)
    return True


@kernel
def note_effort(situation: Box[Situation], ticks: Boxed) -> None:
    remember(situation[0], ticks[0])


@kernel
def set_off(motion: Box[Motion], situation: Box[Situation], ticks: Boxed) -> None:
    """The reference starts from the speed that the wheels have."""
    m, s = motion[0], situation[0]
    right, left = ticks[0].speed_rad_s[s.axis], ticks[0].speed_rad_s[s.axis + 1]
    m.twist[0], m.twist[1] = (
        s.radius_m * (right + left) / 2,
        s.radius_m * (right - left) / (2 * s.half_track_m),
    )
    m.chatter_v2 = m.error_rad2_s2 = m.handover_v[0] = m.handover_v[1] = 0.0


@kernel
def shape_reference(motion: Box[Motion], situation: Box[Situation], wanted: Floats) -> None:
    """Moves the twist towards `wanted` within the limits, and turns it into wheel speeds."""
    m, s = motion[0], situation[0]
    T, r, b = s.period_s, s.radius_m, s.half_track_m
    speed, turn = clip(wanted[0], m.speed_limit_m_s), clip(wanted[1], m.turn_limit_rad_s)
    excess = max(1.0, (abs(speed) + b * abs(turn)) / m.rim_limit_m_s)
    speed_change = clip(speed / excess - m.twist[0], T * m.acceleration_m_s2)
    turn_change = clip(turn / excess - m.twist[1], T * m.turn_acceleration_rad_s2)
    for j in range(2):
        side = b if j == 0 else -b
        s.reference[j] = (m.twist[0] + side * m.twist[1]) / r
        s.slope[j] = (speed_change + side * turn_change) / (r * T)
    m.twist[0] += speed_change
    m.twist[1] += turn_change


@kernel
def misbehaves(motion: Box[Motion], situation: Box[Situation], ticks: Boxed) -> bool:
    """Scores a learner's step and judges it."""
    m, s, tick = motion[0], situation[0], ticks[0]
    gain = s.period_s / WATCH_WINDOW_S
    chatter = error = 0.0
    for j in range(2):
        chatter += (s.command_v[j] - s.effort_v[j]) ** 2 / 2
        lag = speed_error(s, j)
        # No law does better while the supply is what holds the wheel back.
        if lag * s.command_v[j] < 0.95 * abs(lag) * s.limit_v:
            error += lag**2 / 2
        if s.fresh:
            add_to_score(
                m.score, j, shown(s).speed_rad_s[j], s.surprise_rad_s[j], SCORE_WINDOW_S / s.period_s
            )
    # Clipped, so that one hard correction is no chatter, and one mistimed sample no error.
    bound_v2 = (MAX_CHATTER_SHARE * s.voltage_limit_v) ** 2
    m.chatter_v2 += gain * (min(chatter, WATCH_CLIP * bound_v2) - m.chatter_v2)
    m.error_rad2_s2 += gain * (min(error, WATCH_CLIP * MAX_ERROR_RAD_S**2) - m.error_rad2_s2)
    tick.learner_r2[DRIVE], tick.learner_mse[DRIVE] = r_squared(m.score), mean_squared_error(m.score)
    tick.learner_variance[DRIVE], tick.wheel_delay_s = s.variance, s.found_delay_s
    if math.isfinite(chatter) and m.chatter_v2 < bound_v2 and m.error_rad2_s2 < MAX_ERROR_RAD_S**2:
        return False
    m.chatter_v2 = m.error_rad2_s2 = 0.0
    return True


@kernel
def deliver(motion: Box[Motion], situation: Box[Situation], ticks: Boxed, hand_over: bool) -> None:
    """Passes the law's voltages on. A handover's step fades out."""
    m, s, tick = motion[0], situation[0], ticks[0]
    for j in range(2):
        m.handover_v[j] *= math.exp(-s.period_s / HANDOVER_S)
        if hand_over:
            m.handover_v[j] = s.effort_v[j] - s.command_v[j]
        tick.command[s.axis + j] = s.command_v[j] + m.handover_v[j]
        tick.reference[s.axis + j] = s.reference[j]
    tick.error[DRIVE] = math.sqrt((speed_error(s, 0) ** 2 + speed_error(s, 1) ** 2) / 2)


@kernel
def is_straining(motion: Box[Motion], situation: Box[Situation], ticks: Boxed) -> bool:
    """Whether a wheel is pushed hard, and does not turn that way."""
    s = situation[0]
    for j in range(2):
        speed_rad_s = math.copysign(1.0, s.effort_v[j]) * ticks[0].speed_rad_s[s.axis + j]
        if abs(s.effort_v[j]) > motion[0].stall_voltage_share * s.limit_v and speed_rad_s < AT_REST_RAD_S:
            return True
    return False
