"""Plain feedback for one joint: PD with gains from inertia and delay, and estimates of load and friction.

docs/joints.md derives the gains. Torques here are beyond gravity.
"""

import math

from ...config.rig import Rig
from ..compiler import kernel
from ..kinematics.vectors import clip
from ..state import State

# The speed filter, and the drive's current loop.
FILTER_AND_DRIVE_LAG_S = 0.007
# A link may be this much later than stated. One that is stated as prompt is late by a few ms at most.
LATER_THAN_STATED_S, PROMPT_LINK_S = 0.02, 0.003
# With a lag T, kd = 0.45·I/T and kp = kd/(4T) leave a bare inertia I 35° of phase margin and 9 dB of gain.
DAMPING_AT_LAG, PD_LAGS = 0.45, 4.0
# The estimates respond in three lags and this long, which keeps them well below any flex.
ADAPTATION_LAGS, ADAPTATION_S = 3.0, 0.15
# They close an error over this many responses, and friction adapts at this share of the load's rate.
CATCH_UP_RESPONSES, FRICTION_RATE_SHARE = 2.5, 0.5
# Below this speed a joint creeps: friction is compensated only in part, and the estimates grow slowly.
CREEP_RAD_S = 0.05
# Shares of the torque limit: the most that feedback asks, and the friction that is assumed to begin with.
FEEDBACK_SHARE, LEAST_FRICTION_SHARE = 0.5, 0.01
# A held joint yields at this share of its sustained torque, or at this deflection.
YIELD_SHARE, YIELD_RAD = 0.5, 0.1
# A floating joint at rest is kept there by this share of its torque limit, or a wrong mass would move it.
DETENT_SHARE = 0.02
# A joint that a torque as large as its friction could throw this far unseen is dithered on a move.
LURCH_RAD, DITHER_HZ, DITHER_PER_FRICTION = 0.02, 6.0, 8.0
# Only motion confirms a load: what was gathered against an obstacle is forgotten.
CONFIRMING_RAD = 0.1
# About the least drag that a head has: dry friction as a share of the torque limit, which acts in full from
# this speed, and viscous friction over the inertia.
FRICTION_SHARE, SLIDING_RAD_S, VISCOUS_PER_S = 0.016, 0.15, 5.0
# Under another law, the load is the mean over this long at rest, and never over less than the second.
LOAD_MEMORY_S, SHORTEST_MEMORY_S = 2.0, 0.15


class Servo(State):
    inertia_kg_m2: float
    most_kp_nm_rad: float
    most_kd_nm_s_rad: float
    delay_s: float
    """As the rig file states it."""
    lag_s: float
    """The most that the whole loop is taken to lag."""
    adaptation_s: float
    limit_nm: float
    least_friction_nm: float
    yield_nm: float
    detent_nm: float

    kp_nm_rad: float
    kd_nm_s_rad: float
    position_rad: float
    speed_rad_s: float
    reference_rad: float
    reference_rad_s: float
    error_rad: float
    load_nm: float
    """What the gravity model lacks: a wrong mass or torque constant, a cable's pull."""
    confirmed_load_nm: float
    friction_nm: float
    is_yielding: bool
    mean_rad_s: float
    """The speed over the last lag, which leaves out the dither."""
    ahead_rad_s: float
    behind_rad_s: float
    """The recent peaks by which that was over and under the wanted speed."""


def set_up_servo(servo: Servo, rig: Rig, j: int) -> None:
    assert rig.mechanism
    mechanism, delay_s = rig.mechanism, rig.link_delays_s()[j]
    unstated_s = min(PROMPT_LINK_S + 4 * delay_s, LATER_THAN_STATED_S)
    servo.inertia_kg_m2, servo.delay_s = mechanism.inertia_kg_m2[j], delay_s
    servo.lag_s = lag_s = delay_s + unstated_s + 1.5 * rig.loop.period_s + FILTER_AND_DRIVE_LAG_S
    servo.adaptation_s = ADAPTATION_LAGS * lag_s + ADAPTATION_S
    servo.most_kp_nm_rad = mechanism.servo_kp_nm_rad[j]
    servo.most_kd_nm_s_rad = mechanism.servo_kd_nm_s_rad[j]
    servo.limit_nm = FEEDBACK_SHARE * mechanism.torque_limit_nm[j]
    servo.least_friction_nm = LEAST_FRICTION_SHARE * mechanism.torque_limit_nm[j]
    servo.detent_nm = DETENT_SHARE * mechanism.torque_limit_nm[j]
    servo.yield_nm = min(YIELD_SHARE * mechanism.sustained_torque_nm[j] or math.inf, servo.limit_nm)


@kernel
def set_gains(servo: Servo, has_rung: bool) -> None:
    """A loop that has rung is later than anyone thought."""
    lag_s = servo.lag_s + LATER_THAN_STATED_S * has_rung
    servo.kd_nm_s_rad = min(DAMPING_AT_LAG * servo.inertia_kg_m2 / lag_s, servo.most_kd_nm_s_rad)
    servo.kp_nm_rad = min(servo.kd_nm_s_rad / (PD_LAGS * lag_s), servo.most_kp_nm_rad)


@kernel
def brake(servo: Servo) -> None:
    """From now on `hold` stops the joint, and keeps it wherever it stops."""
    servo.reference_rad, servo.reference_rad_s = servo.position_rad, 0.0
    servo.load_nm, servo.is_yielding = servo.confirmed_load_nm, True
    servo.mean_rad_s = servo.ahead_rad_s = servo.behind_rad_s = 0.0


@kernel
def hold(servo: Servo) -> float:
    """A spring and a damper on a clutch. Nothing is integrated, so nothing builds up to move the joint."""
    error_rad = servo.reference_rad - servo.position_rad
    yield_rad = min(servo.yield_nm / servo.kp_nm_rad, YIELD_RAD)
    if abs(error_rad) > yield_rad:
        error_rad, servo.is_yielding = clip(error_rad, yield_rad), True
    # Once it has stopped or turned back, it stays there.
    if servo.is_yielding and error_rad * servo.speed_rad_s >= 0 and error_rad != 0:
        error_rad, servo.is_yielding = 0.0, False
    servo.reference_rad, servo.error_rad = servo.position_rad + error_rad, error_rad
    return _spring_and_damper(servo, 0.0)


@kernel
def release(servo: Servo, free_rad_s: float, low_rad: float, high_rad: float) -> float:
    """Floats. Once past a light detent, it resists only beyond `free_rad_s` and outside the bounds."""
    if abs(servo.reference_rad - servo.position_rad) > min(servo.detent_nm / servo.kp_nm_rad, YIELD_RAD):
        servo.is_yielding = True
    if servo.is_yielding:
        servo.reference_rad = min(max(servo.position_rad, low_rad), high_rad)
        servo.is_yielding = abs(servo.speed_rad_s) > CREEP_RAD_S
    is_free = servo.is_yielding and low_rad <= servo.position_rad <= high_rad
    servo.reference_rad_s = clip(servo.speed_rad_s, free_rad_s) if is_free else 0.0
    servo.error_rad = servo.reference_rad - servo.position_rad
    return _spring_and_damper(servo, 0.0)


@kernel
def least_drag_nm(inertia_kg_m2: float, torque_limit_nm: float, speed_rad_s: float) -> float:
    dry_nm = FRICTION_SHARE * torque_limit_nm * clip(speed_rad_s / SLIDING_RAD_S, 1.0)
    return dry_nm + VISCOUS_PER_S * inertia_kg_m2 * speed_rad_s


@kernel
def stand_by(servo: Servo, effort_nm: float, wanted_rad_s: float, step_s: float) -> float:
    """The load that a hold would start from, while another law sends `effort_nm`.

    A cable's pull changes with the angle, so the estimate is renewed as the joint travels. Only travel that
    the law wanted counts: the effort against a push is no load.
    """
    speed_rad_s = min(max(servo.speed_rad_s, min(wanted_rad_s, 0.0)), max(wanted_rad_s, 0.0))
    drag_nm = least_drag_nm(servo.inertia_kg_m2, servo.limit_nm / FEEDBACK_SHARE, speed_rad_s)
    load_nm = effort_nm - drag_nm / 2  # Friction bears what is left. Too much would throw the joint back.
    rate_1_s = 1 / LOAD_MEMORY_S + abs(speed_rad_s) / (CONFIRMING_RAD + SHORTEST_MEMORY_S * abs(speed_rad_s))
    servo.confirmed_load_nm += (load_nm - servo.confirmed_load_nm) * min(rate_1_s * step_s, 1.0)
    servo.load_nm = servo.confirmed_load_nm
    return servo.load_nm


@kernel
def follow(servo: Servo, step_s: float, dither: float, slack_rad: float) -> float:
    """Follows a reference, compared as of the sample's age. `dither` is a sine.

    An error within `slack_rad` is left to the spring, so that a joint which has stuck there does not hunt.
    """
    servo.error_rad = servo.reference_rad - servo.reference_rad_s * servo.delay_s - servo.position_rad
    gap_rad = servo.error_rad - clip(servo.error_rad, slack_rad)
    wanted_rad_s = servo.reference_rad_s + gap_rad / (CATCH_UP_RESPONSES * servo.adaptation_s)
    _adapt(servo, wanted_rad_s, step_s)
    push_nm = servo.friction_nm * clip(wanted_rad_s / CREEP_RAD_S, 1.0)
    torque_nm = _spring_and_damper(servo, push_nm)
    dither_nm = DITHER_PER_FRICTION * push_nm * _dithering(servo)
    return torque_nm + dither * clip(dither_nm, servo.limit_nm - abs(torque_nm))


@kernel
def _dithering(servo: Servo) -> float:
    """From 0 to 1. A steady push would end in a lurch, seen too late. Dither makes friction a damper."""
    lurch_rad = servo.friction_nm * servo.delay_s**2 / servo.inertia_kg_m2
    return min(max(lurch_rad / LURCH_RAD - 1, 0.0), 1.0)


@kernel
def _gain(servo: Servo, wanted_rad_s: float, step_s: float) -> float:
    """In N·m for each rad/s of missing speed. It goes by the friction, so no scale of torque is assumed.

    Against a moving joint the estimates act as a late spring, which only friction steadies. So a lurch
    changes them no faster than a stall does, and the share that catches a wrong weight fades in a swing.
    """
    servo.mean_rad_s += (servo.speed_rad_s - servo.mean_rad_s) * min(step_s / servo.lag_s, 1.0)
    miss_rad_s, fade = servo.mean_rad_s - wanted_rad_s, 1 - step_s / servo.adaptation_s
    servo.ahead_rad_s = max(fade * servo.ahead_rad_s, miss_rad_s)
    servo.behind_rad_s = max(fade * servo.behind_rad_s, -miss_rad_s)
    lurch_rad_s, swing_rad_s = abs(servo.mean_rad_s), min(servo.ahead_rad_s, servo.behind_rad_s)
    # Dither does part of the pushing, so the friction is more than its estimate.
    gain = (1 + _dithering(servo)) * servo.friction_nm / (max(abs(wanted_rad_s), lurch_rad_s) + CREEP_RAD_S)
    return gain + servo.least_friction_nm / (max(abs(wanted_rad_s), swing_rad_s) + CREEP_RAD_S)


@kernel
def _adapt(servo: Servo, wanted_rad_s: float, step_s: float) -> None:
    """Friction goes by the size of the speed, not its sign: any oscillation lowers it, and so the gain."""
    gain = _gain(servo, wanted_rad_s, step_s) * step_s / servo.adaptation_s
    servo.load_nm = clip(servo.load_nm + gain * (wanted_rad_s - servo.speed_rad_s), servo.limit_nm)
    too_slow_rad_s = abs(wanted_rad_s) - abs(servo.speed_rad_s)
    friction_nm = servo.friction_nm + FRICTION_RATE_SHARE * gain * too_slow_rad_s
    servo.friction_nm = min(max(friction_nm, 0.0), servo.limit_nm - abs(servo.load_nm))
    confirmed = min(abs(servo.speed_rad_s) * step_s / CONFIRMING_RAD, 1.0)
    servo.confirmed_load_nm += confirmed * (servo.load_nm - servo.confirmed_load_nm)


@kernel
def _spring_and_damper(servo: Servo, push_nm: float) -> float:
    damping_nm = servo.kd_nm_s_rad * (servo.reference_rad_s - servo.speed_rad_s)
    return clip(servo.load_nm + push_nm + servo.kp_nm_rad * servo.error_rad + damping_nm, servo.limit_nm)
