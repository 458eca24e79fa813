"""The checks: plain bounds on one axis's samples and commands."""

import math

from ..compiler import Record, kernel
from ..state import Box
from ..tick import Mode, Phase
from . import axis as finding
from .axis import Axis, Sample, find

SPEED_FILTER_RAD_S, USUAL_EFFORT_S = 180.0, 1.0
SAMPLES_TO_CONFIRM = 3  # Fewer wild or fast samples in a row are a glitch.
JUMP_RAD = 0.02  # Beyond what twice the speed limit explains.
POSITION_SLACK_RAD = 0.04
BRAKING_S = 0.3  # A hold has this long to bring an axis under its speed limit.
# A joint is stuck while it is this far off and comes no nearer by as much as PROGRESS_RAD.
OFF_RAD, PROGRESS_RAD = 0.05, 0.01
# A move may leave a joint stuck this long, and this many delays, while its push grows.
MOVE_STUCK_S, MOVE_STUCK_DELAYS, MOVE_OFF_RAD, CARRIER_OFF_RAD = 1.0, 24.0, 0.08, 0.3
# A swing is this far from the reference, or this share of the effort limit. Late joints move with dither.
SWING_RAD, SWING_SHARE, SWING_S, SWING_DELAYS, SWINGS_TO_RING, DITHER_FROM_S = 0.25, 0.2, 0.08, 4.0, 4, 0.02
STALLED_RAD_S, REVERSED_RAD_S, FROZEN_AFTER_S, SAME_COUNT_RAD = 0.1, 1.0, 0.03, 1e-7
CONFIRM_S = 1.0  # A motor's inrush dips the supply, and a frame may be wrong.
MAX_VARIANCE_RATIO = 1e3


@kernel
def screen_sample(axis: Axis, tick: Record, i: int, is_driven: bool, has_zero: bool) -> None:
    """Accepts a new sample and updates the speed, or puts the last good sample back."""
    position_rad, captured_s, good = tick.position_rad[i], tick.captured_s[i], axis.good
    gap_s = captured_s - good.captured_s
    axis.has_zero = axis.has_zero and has_zero
    if not math.isfinite(position_rad + gap_s + tick.current_a[i]):
        tick.current_a[i] = 0.0
        if is_driven:
            find(axis, finding.NO_NUMBER, 0.0, 0.0, 0.0)
    elif gap_s > 0:
        reach_rad = JUMP_RAD + axis.speed_limit_rad_s * (2 * gap_s / (1 + axis.wild_samples) + axis.stall_s)
        is_unbroken = gap_s <= axis.stale_after_s + axis.stall_s and axis.wild_samples < SAMPLES_TO_CONFIRM
        # The last sample may have been the wrong one, by just too little to be dropped.
        last = good if _miss_rad(good, position_rad, captured_s) <= reach_rad else axis.earlier
        is_wild = _miss_rad(last, position_rad, captured_s) > reach_rad
        if is_wild and (is_driven or (axis.has_zero and is_unbroken)):
            axis.wild_samples += 1
            if axis.wild_samples >= SAMPLES_TO_CONFIRM:
                find(axis, finding.JUMP, abs(position_rad - good.rad), reach_rad, 0.0)
        else:  # Here a jump is a new zero or a reconnection.
            gap_s, moved_rad = captured_s - last.captured_s, position_rad - last.rad
            speed = last.rad_s - math.expm1(-SPEED_FILTER_RAD_S * gap_s) * (moved_rad / gap_s - last.rad_s)
            axis.earlier = last
            good.rad, good.captured_s, good.rad_s = position_rad, captured_s, speed
            good.rad_s *= is_unbroken and not is_wild
            axis.wild_samples, axis.has_zero = 0, has_zero
            axis.fast_samples = axis.fast_samples + 1 if abs(good.rad_s) > axis.speed_limit_rad_s else 0
    tick.position_rad[i], tick.captured_s[i], tick.speed_rad_s[i] = good.rad, good.captured_s, good.rad_s
    silent_s = tick.time_s - axis.delay_s - good.captured_s - axis.stall_s
    if is_driven and not silent_s <= axis.stale_after_s:
        find(axis, finding.SILENT, 1e3 * silent_s, 1e3 * axis.stale_after_s, 0.0)


@kernel
def _miss_rad(sample: Sample, position_rad: float, captured_s: float) -> float:
    return abs(position_rad - sample.rad - sample.rad_s * (captured_s - sample.captured_s))


@kernel
def check_motion(axis: Axis, position_rad: float, speed_rad_s: float, mode: int) -> None:
    """An axis that starts beyond a limit may only move inward: its bound follows it in, never out."""
    low_rad, high_rad = min(position_rad, axis.range_rad[0]), max(position_rad, axis.range_rad[1])
    if mode == Mode.RUN or mode == Mode.PARK:
        low_rad, high_rad = max(low_rad, axis.allowed_rad[0]), min(high_rad, axis.allowed_rad[1])
    if mode == Mode.PARK:
        low_rad, high_rad = min(low_rad, axis.rest_rad), max(high_rad, axis.rest_rad)
    axis.allowed_rad[0], axis.allowed_rad[1] = low_rad, high_rad
    if not low_rad - POSITION_SLACK_RAD <= position_rad <= high_rad + POSITION_SLACK_RAD:
        find(axis, finding.OUTSIDE, position_rad, low_rad if position_rad < low_rad else high_rad, 0.0)
    if mode != Mode.OFF and axis.fast_samples >= SAMPLES_TO_CONFIRM:
        find(axis, finding.FAST, abs(speed_rad_s), axis.speed_limit_rad_s, 0.0)
        lasting_s = 0.0 if abs(speed_rad_s) > 2 * axis.speed_limit_rad_s else BRAKING_S + 2 * axis.delay_s
        find(axis, finding.RUNAWAY, abs(speed_rad_s), axis.speed_limit_rad_s, lasting_s)


@kernel
def check_joint(axis: Axis, tick: Record, i: int, step_s: float) -> None:
    """Whether it follows its reference, and whether it rings. A held joint yields, and need not follow."""
    phase, position_rad = tick.phase[axis.part], tick.position_rad[i]
    is_moving, is_tracking = phase == Phase.UNFOLDING or phase == Phase.PARKING, phase == Phase.TRACKING
    off_rad = tick.reference[i] - position_rad
    way, push_nm = math.copysign(1.0, off_rad), axis.mean_effort - axis.usual_effort
    axis.stuck_s += step_s
    must_follow = (is_moving or is_tracking) and tick.mode[axis.part] != Mode.HOLD
    if not must_follow or abs(off_rad) < OFF_RAD or way * (position_rad - axis.stuck_at_rad) > PROGRESS_RAD:
        axis.stuck_at_rad, axis.stuck_s = position_rad, 0.0
    if axis.stuck_s <= axis.blocked_after_s / 2:
        axis.usual_effort += push_nm * step_s / (USUAL_EFFORT_S + step_s)
    elif way * push_nm > axis.blocked_effort:
        find(axis, finding.BLOCKED, abs(push_nm), axis.blocked_effort, axis.blocked_after_s)
    if is_tracking and axis.is_head:
        return  # Its law swings the torque and trails a target on purpose.
    bound_rad = MOVE_OFF_RAD if is_moving else CARRIER_OFF_RAD
    if abs(off_rad) > bound_rad and axis.stuck_s > MOVE_STUCK_S + MOVE_STUCK_DELAYS * axis.delay_s:
        find(axis, finding.LAGS, abs(off_rad), bound_rad, 0.0)
    has_dither = is_moving and axis.delay_s >= DITHER_FROM_S
    swing = off_rad / SWING_RAD + (0.0 if has_dither else push_nm / (SWING_SHARE * axis.effort_limit))
    if abs(swing) > 1 and swing * axis.swing_sign <= 0:
        gap_s, bound_s = tick.time_s - axis.swung_at_s, SWING_S + SWING_DELAYS * axis.delay_s
        axis.swings = axis.swings + 1 if gap_s < bound_s else 1
        axis.swing_sign, axis.swung_at_s = math.copysign(1.0, swing), tick.time_s
        if axis.swings >= SWINGS_TO_RING:
            tick.has_rung = 1
            find(axis, finding.RINGS, 1e3 * gap_s, 1e3 * bound_s, 0.0)


@kernel
def check_wheel(axis: Axis, tick: Record, i: int, step_s: float) -> None:
    """Jammed or reversed: pushed hard the way that it lags, yet not turning that way."""
    voltage_v, speed, wanted = abs(tick.effort[i]), tick.speed_rad_s[i], tick.reference[i]
    way, bound_v = math.copysign(1.0, tick.effort[i]), axis.blocked_effort
    bound_v *= min(tick.supply_v[i] / axis.effort_limit, 1.0) if tick.supply_v[i] > 0 else 1.0
    is_stuck = (
        voltage_v > bound_v and way * (wanted - speed) >= abs(wanted) / 2 and way * speed < STALLED_RAD_S
    )
    axis.stuck_s = max(axis.stuck_s + (step_s if is_stuck else -step_s / 2), 0.0)
    if is_stuck and axis.stuck_s > axis.blocked_after_s:
        may_hold = tick.mode[axis.part] == Mode.RUN and way * speed > -REVERSED_RAD_S
        find(axis, finding.STALLED if may_hold else finding.UNHELD, voltage_v, bound_v, 0.0)
        axis.stuck_s = 0.0


@kernel
def check_encoder(axes: Box[Axis], tick: Record, i: int, is_excused: bool) -> None:
    """Of motor `i`. Behind a frozen encoder even a hold would push blindly. A seized motor looks the same."""
    axis, motor_rad, torque_nm = axes[i], 0.0, 0.0
    for j in range(len(axes)):
        motor_rad += axis.motor_per_joint_rad[j] * tick.position_rad[j]
        torque_nm += axis.motor_per_joint_nm[j] * axes[j].mean_effort
    if is_excused or axis.is_let_go or abs(motor_rad - axis.motor_rad) > SAME_COUNT_RAD:
        axis.motor_rad, axis.counted_at_nm = motor_rad, torque_nm
    change_nm = abs(torque_nm - axis.counted_at_nm)
    if change_nm >= axis.breakaway_nm:
        # Under an arm only a cut brakes a motor that is in fact free.
        kind = finding.LET_GO if axis.turns_head_only else finding.FROZEN
        lasting_s = FROZEN_AFTER_S + axis.delay_s + axis.stall_s
        find(axis, kind, change_nm, axis.breakaway_nm, lasting_s)
        axis.is_let_go = bool(axis.found >> finding.LET_GO & 1)


@kernel
def check_slow_limits(axis: Axis, tick: Record, i: int, load: float, slow: Record) -> None:
    """Limits that are judged over seconds."""
    part, mode, supply_v = axis.part, tick.mode[axis.part], tick.supply_v[i]
    if tick.temperature_c[i] >= slow.temperature_limit_c:
        find(axis, finding.HOT, tick.temperature_c[i], slow.temperature_limit_c, CONFIRM_S)
    if axis.heat > axis.sustained_load**2 and mode == Mode.HOLD:
        find(axis, finding.OVERLOADED, math.sqrt(axis.heat), axis.sustained_load, slow.sustained_for_s)
    elif axis.heat > axis.sustained_load**2 and abs(load) > axis.sustained_load:
        find(axis, finding.LOADED, math.sqrt(axis.heat), axis.sustained_load, 0.0)
    if mode != Mode.RUN:
        return  # A flat battery is a reason to park, so it must not end the parking.
    allowed_v = min(max(supply_v, axis.supply_v[0]), axis.supply_v[1])
    if supply_v != 0 and supply_v != allowed_v:
        find(axis, finding.SUPPLY, supply_v, allowed_v, CONFIRM_S)
    error = abs(tick.reference[i] - (tick.speed_rad_s[i] if part else tick.position_rad[i]))
    if error > axis.error_limit and (part or tick.phase[part] == Phase.TRACKING):
        find(axis, finding.ASTRAY, error, axis.error_limit, slow.error_for_s)
    variance = tick.learner_variance[part] if math.isfinite(tick.learner_mse[part]) else math.inf
    if not (tick.fallback[part] or variance < MAX_VARIANCE_RATIO):
        find(axis, finding.DIVERGED, variance, MAX_VARIANCE_RATIO, slow.error_for_s)
