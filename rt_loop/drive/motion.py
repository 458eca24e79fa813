"""The kernels around a wheel law: the reference before it, the watch on it, and the brake instead of it."""

import math

import numpy as np

from ...config.rig import Rig
from ..compiler import Boxed, Floats, Record, kernel
from ..faults import Cause
from ..kinematics.vectors import clip
from ..laws.wheel.situation import remember, show_sample, shown, speed_error, take_sample
from ..learning.score import add_to_score, mean_squared_error, r_squared
from ..tick import Mode, Part
from .sources import fastest_wheel_m_s

DRIVE = Part.DRIVE.value
# Zero volts already brakes through the windings. This adds to it, too briefly to go unstable.
BRAKE_V_S_RAD = 0.3
BRAKE_S = 0.06
AT_REST_RAD_S = 0.2
HANDOVER_S = 0.1
SCORE_WINDOW_S = 10.0
# A learner misbehaves when either, as an RMS over the window, is above its bound.
WATCH_WINDOW_S = 0.5
MAX_CHATTER_SHARE = 0.125  # Of the voltage limit, from one period to the next.
WATCH_CLIP = 8.0
MAX_ERROR_RAD_S = 2.0
STALL_SPEED_RAD_S = 0.1

_SETTINGS = ("speed_limit_m_s", "turn_limit_rad_s", "acceleration_m_s2", "turn_acceleration_rad_s2")
_SETTINGS += ("stall_voltage_share", "stall_after_ms")
MOTION = np.dtype(
    [(name, "f8") for name in (*_SETTINGS, "rim_limit_m_s", "delay_s", "brake_until_s")]
    + [("chatter_v2", "f8"), ("error_rad2_s2", "f8"), ("ticks_per_step", "i8"), ("slot", "i8")]
    + [(name, "f8", (2,)) for name in ("twist", "handover_v", "stalled_s")]
    + [("score", "f8", (2, 4))]
)


def configure_motion(motion: Boxed, rig: Rig) -> None:
    for name in _SETTINGS:
        motion[name] = getattr(rig.drive, name)
    motion["rim_limit_m_s"] = fastest_wheel_m_s(rig)
    motion["delay_s"] = max(rig.link_delays_s()[rig.wheel_axes])
    motion["ticks_per_step"] = rig.drive.ticks_per_step(rig.loop)


@kernel
def sense(motion: Boxed, situation: Boxed, ticks: Boxed) -> bool:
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
def note_effort(situation: Boxed, ticks: Boxed) -> None:
    remember(situation[0], ticks[0])


@kernel
def set_off(motion: Boxed, situation: Boxed, ticks: Boxed) -> None:
    """The reference starts from the speed that the wheels have."""
    m, s = motion[0], situation[0]
    right, left = ticks[0].speed_rad_s[s.axis], ticks[0].speed_rad_s[s.axis + 1]
    m.twist[0], m.twist[1] = (
        s.radius_m * (right + left) / 2,
        s.radius_m * (right - left) / (2 * s.half_track_m),
    )
    m.chatter_v2 = m.error_rad2_s2 = m.stalled_s[0] = m.stalled_s[1] = 0.0


@kernel
def shape_reference(motion: Boxed, situation: Boxed, wanted: Floats) -> None:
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
def misbehaves(motion: Boxed, situation: Boxed, ticks: Boxed) -> bool:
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
    tick.learner_variance[DRIVE] = s.variance
    if math.isfinite(chatter) and m.chatter_v2 < bound_v2 and m.error_rad2_s2 < MAX_ERROR_RAD_S**2:
        return False
    m.chatter_v2 = m.error_rad2_s2 = 0.0
    return True


@kernel
def deliver(motion: Boxed, situation: Boxed, ticks: Boxed, hand_over: bool) -> bool:
    """Passes the law's voltages on, and says whether a wheel has stalled. A handover's step fades out."""
    m, s, tick = motion[0], situation[0], ticks[0]
    stalled = False
    for j in range(2):
        m.handover_v[j] *= math.exp(-s.period_s / HANDOVER_S)
        if hand_over:
            m.handover_v[j] = s.effort_v[j] - s.command_v[j]
        tick.command[s.axis + j] = s.command_v[j] + m.handover_v[j]
        tick.reference[s.axis + j] = s.reference[j]
        stalled |= _has_stalled(m, s, j, tick.speed_rad_s[s.axis + j])
    tick.error[DRIVE] = math.sqrt((speed_error(s, 0) ** 2 + speed_error(s, 1) ** 2) / 2)
    if stalled:
        tick.alarm[DRIVE] = Cause.NOT_FOLLOWING.value
    return stalled


@kernel
def _has_stalled(m: Record, s: Record, j: int, speed: float) -> bool:
    """Jammed, or turning against its voltage: pushed hard the way it lags, yet not moving that way."""
    way = math.copysign(1.0, s.effort_v[j])
    pushed = abs(s.effort_v[j]) > m.stall_voltage_share * s.limit_v
    lags = way * (s.reference[j] - speed) > abs(s.reference[j]) / 2
    stuck = pushed and lags and way * speed < STALL_SPEED_RAD_S
    m.stalled_s[j] = max(m.stalled_s[j] + (s.period_s if stuck else -s.period_s / 2), 0.0)
    return m.stalled_s[j] > m.stall_after_ms / 1e3 + m.delay_s


@kernel
def start_braking(motion: Boxed, ticks: Boxed) -> None:
    motion[0].brake_until_s = ticks[0].time_s + BRAKE_S


@kernel
def brake(motion: Boxed, situation: Boxed, ticks: Boxed, powered: bool) -> bool:
    """Opposes the newest speeds briefly, then gives no voltage. Says whether it is still braking."""
    m, s, tick = motion[0], situation[0], ticks[0]
    moving = max(abs(tick.speed_rad_s[s.axis]), abs(tick.speed_rad_s[s.axis + 1])) > AT_REST_RAD_S
    braking = powered and moving and tick.time_s < m.brake_until_s
    if not braking:
        m.brake_until_s = -math.inf
    for j in range(2):
        tick.command[s.axis + j] = -BRAKE_V_S_RAD * tick.speed_rad_s[s.axis + j] if braking else 0.0
        tick.reference[s.axis + j] = s.reference[j] = s.slope[j] = m.handover_v[j] = 0.0
    tick.error[DRIVE] = 0.0
    # Parked means at rest, and the windings need a while to bring that about.
    return braking or (moving and tick.mode[DRIVE] == Mode.PARK.value)
