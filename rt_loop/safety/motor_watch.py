"""Checks on a mechanism's motors, each against its own encoder: one motor may turn several joints."""

import math

import numpy as np

from ...config.base import MAX_AXES
from ...config.rig import Rig
from ..compiler import Floats, Record, kernel
from ..faults import Cause
from ..tick import Mode, Part, Phase

GAZE = Part.GAZE.value
# An encoder is frozen if it stays on one count for this long after its motor's mean torque has swung.
FROZEN_AFTER_S, TORQUE_FILTER_S, SAME_COUNT_RAD = 0.03, 0.02, 1e-7
# Taking the weight off a rest swings the torque too.
LIFT_OFF_S = 0.15
# A smaller swing is either held by friction or moves the joint unseen. Its impulse, in breakaway torques
# times seconds, calls for a test once it is well above any that this motor's friction has lately held.
IGNORED_SHARE, LEAST_IMPULSE_S, MOST_IMPULSE_S, UNUSUAL, USUAL_MEMORY_S = 0.03, 0.015, 0.5, 2.0, 60.0
# The test is a few taps, there and back, that grow to the breakaway torque. The last would move a joint
# without friction this far. The first count ends it.
TAP_SHARES, TAP_RAD, TAP_GAP_S = (0.25, 0.5, 1.0, 1.0), 0.01, 0.01
# A motor runs away if it still gains speed this long after this share of its torque limit, nearly all that a
# hold has, was turned against it.
GAINED, OPPOSED_S, OPPOSED_SHARE, LOAD_FILTER_S = 1.1, 0.008, 0.45, 1.0

_MOTOR = np.dtype(
    [(name, "f8", (MAX_AXES,)) for name in ("rad_per_rad", "nm_per_nm")]
    + [(name, "f8") for name in ("breakaway_nm", "opposing_nm", "tap_s", "tap_every_s")]
    + [(name, "f8") for name in ("angle_rad", "mean_nm", "moved_at_nm", "excused_s")]
    + [(name, "f8") for name in ("impulse_s", "usual_impulse_s", "untested_s", "tap_nm")]
    + [(name, "f8") for name in ("load_nm", "unopposed_s", "slowest_rad_s")]
    + [(name, "i8") for name in ("turns_head_only", "is_let_go", "runs_away")]
)
MOTOR_WATCH = np.dtype(
    [("motors", "i8"), ("motor", _MOTOR, (MAX_AXES,))]
    + [(name, "f8") for name in ("period_s", "torque_gain", "off_s")]
)


def set_up_watch(watch: np.void, rig: Rig, coupling: Floats) -> None:
    assert rig.mechanism
    mechanism, count, period_s = rig.mechanism, len(coupling), rig.loop.period_s
    watch["motors"], watch["period_s"] = count, period_s
    watch["torque_gain"] = -math.expm1(-period_s / TORQUE_FILTER_S)
    motors, nm_per_nm = watch["motor"][:count], np.linalg.inv(coupling).T
    motors["rad_per_rad"][:, :count], motors["nm_per_nm"][:, :count] = coupling, nm_per_nm
    breakaway_nm = np.array(mechanism.breakaway_nm or mechanism.torque_limit_nm)
    motors["breakaway_nm"] = abs(nm_per_nm) @ breakaway_nm
    limits_nm = abs(nm_per_nm) * mechanism.torque_limit_nm
    motors["opposing_nm"] = OPPOSED_SHARE * limits_nm.min(axis=1, where=coupling != 0, initial=math.inf)
    motors["turns_head_only"] = ~coupling[:, mechanism.carrier_axes].any(axis=1)
    quarter_s = np.sqrt(TAP_RAD * np.array(mechanism.inertia_kg_m2) / breakaway_nm)
    # A slow loop would make a tap a blow, and a low rate limit would swallow it.
    can_tap = quarter_s >= np.maximum(period_s / 2, breakaway_nm / mechanism.torque_rate_limit_nm_s)
    motors["tap_s"] = 4 * period_s * np.ceil(quarter_s / period_s) * can_tap
    motors["tap_every_s"] = motors["tap_s"] + TAP_GAP_S + rig.link_delays_s()[rig.joint_axes]


@kernel
def watch_motor(watch: Record, tick: Record, i: int) -> int:
    """Returns the `Cause` of a violation, or 0. Behind a frozen encoder even a hold would push blindly."""
    motor = watch.motor[i]
    angle_rad = speed_rad_s = torque_nm = 0.0
    for j in range(watch.motors):
        angle_rad += motor.rad_per_rad[j] * tick.position_rad[j]
        speed_rad_s += motor.rad_per_rad[j] * tick.speed_rad_s[j]
        torque_nm += motor.nm_per_nm[j] * tick.effort[j]
    motor.mean_nm += watch.torque_gain * (torque_nm - motor.tap_nm - motor.mean_nm)
    if tick.mode[GAZE] == Mode.OFF:
        watch.off_s, motor.is_let_go = tick.time_s, False
    is_excused = motor.is_let_go or tick.time_s - watch.off_s < LIFT_OFF_S
    motor.load_nm += (motor.mean_nm - motor.load_nm) * (1 if is_excused else watch.period_s / LOAD_FILTER_S)
    _watch_direction(motor, tick, i, torque_nm - motor.load_nm, speed_rad_s)
    if abs(angle_rad - motor.angle_rad) > SAME_COUNT_RAD or is_excused:
        usual_s = motor.usual_impulse_s * (1 - watch.period_s / USUAL_MEMORY_S)
        motor.usual_impulse_s = max(usual_s, 0.0 if is_excused else motor.impulse_s)
        motor.angle_rad, motor.moved_at_nm, motor.impulse_s = angle_rad, motor.mean_nm, 0.0
    swing = abs(motor.mean_nm - motor.moved_at_nm) / motor.breakaway_nm
    if swing < 1:
        motor.excused_s = tick.time_s
    motor.impulse_s += max(swing - IGNORED_SHARE, 0.0) * watch.period_s
    if _ignores_taps(motor, tick, i, watch.period_s) or tick.captured_s[i] - motor.excused_s > FROZEN_AFTER_S:
        # A seized motor looks the same. Under an arm only a cut brakes a motor that is in fact free.
        motor.is_let_go = motor.turns_head_only
        return Cause.HEAD_MOTOR_STUCK.value if motor.is_let_go else Cause.ENCODER_FROZEN.value
    return 0


@kernel
def _watch_direction(motor: Record, tick: Record, i: int, push_nm: float, speed_rad_s: float) -> None:
    if -math.copysign(1.0, speed_rad_s) * push_nm < motor.opposing_nm:
        motor.unopposed_s = tick.time_s
    if tick.captured_s[i] - motor.unopposed_s < OPPOSED_S:
        motor.slowest_rad_s = math.inf
    motor.slowest_rad_s = min(motor.slowest_rad_s, abs(speed_rad_s))
    motor.runs_away = abs(speed_rad_s) > GAINED * motor.slowest_rad_s


@kernel
def _ignores_taps(motor: Record, tick: Record, i: int, period_s: float) -> bool:
    """Sets this tick's tap, and says whether a sample from after the last one shows the same count."""
    motor.tap_nm = 0.0
    usual_s = min(max(UNUSUAL * motor.usual_impulse_s, LEAST_IMPULSE_S), MOST_IMPULSE_S)
    if motor.impulse_s <= usual_s or motor.tap_s == 0 or tick.phase[GAZE] == Phase.RESTING:
        motor.untested_s = tick.time_s + period_s / 2
        return False
    tested_s = tick.time_s - motor.untested_s
    tap = int(tested_s / motor.tap_every_s)
    part = (tested_s - tap * motor.tap_every_s) / motor.tap_s
    if tap < len(TAP_SHARES) and part < 1:
        sign = (-1) ** tap * (-1 if 0.25 < part < 0.75 else 1)
        motor.tap_nm = sign * TAP_SHARES[tap] * motor.breakaway_nm
    last_tap_ends_s = motor.untested_s + (len(TAP_SHARES) - 1) * motor.tap_every_s + motor.tap_s
    return tick.captured_s[i] > last_tap_ends_s + TAP_GAP_S


@kernel
def tap_on_joint(watch: Record, j: int) -> float:
    torque_nm = 0.0
    for i in range(watch.motors):
        torque_nm += watch.motor[i].rad_per_rad[j] * watch.motor[i].tap_nm
    return torque_nm


@kernel
def joint_runs_away(watch: Record, j: int) -> bool:
    runs_away = False
    for i in range(watch.motors):
        runs_away = runs_away or (watch.motor[i].runs_away and watch.motor[i].rad_per_rad[j] != 0)
    return bool(runs_away)


@kernel
def spare_motors_let_go(watch: Record, effort_nm: Floats) -> None:
    """Takes their share out of the joints' torques."""
    for i in range(watch.motors):
        motor = watch.motor[i]
        if motor.is_let_go:
            torque_nm = 0.0
            for j in range(watch.motors):
                torque_nm += motor.nm_per_nm[j] * effort_nm[j]
            for j in range(watch.motors):
                effort_nm[j] -= motor.rad_per_rad[j] * torque_nm
