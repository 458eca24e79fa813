"""The checks: plain bounds on one axis's samples and commands."""

import math
from typing import Annotated

from ..bounds import Bounds, motor_angle, motor_torque
from ..compiler import Floats, Record, kernel
from ..faults import Cause
from ..state import Box, State
from ..tick import Mode, Phase

SPEED_FILTER_RAD_S, EFFORT_FILTER_S = 180.0, 0.015
USUAL_S, MOVE_USUAL_S = 1.0, 0.2  # Filters of the usual effort. On a move the weight changes with the pose.
SAMPLES_TO_CONFIRM, JUMP_RAD, POSITION_SLACK_RAD = 3, 0.02, 0.04  # Fewer samples in a row are a glitch.
BRAKING_S = 0.3  # A hold has this long to bring an axis under its speed limit.
# A joint is stuck while it is this far off and comes no nearer by as much as PROGRESS_RAD.
OFF_RAD, PROGRESS_RAD, BLOCKED_S, BLOCKED_SHARE = 0.05, 0.01, 0.15, 0.45
LIFT_OFF_S = 0.15  # Taking the weight off a rest changes the torque, and moves nothing.
MOVE_OFF_RAD, CARRIER_OFF_RAD, UNYIELDING_SHARE = 0.1, 0.3, 0.25  # The last is of a motor's breakaway.
# A swing is this far from the reference, or this share of the effort limit. Late joints move with dither.
SWING_RAD, SWING_SHARE, SWING_S, SWING_DELAYS, SWINGS_TO_RING, DITHER_FROM_S = 0.25, 0.2, 0.08, 4.0, 4, 0.02
STALLED_RAD_S, REVERSED_RAD_S, FROZEN_AFTER_S, SAME_COUNT_RAD = 0.1, 1.0, 0.03, 1e-7
CONFIRM_S, MAX_VARIANCE_RATIO = 1.0, 1e3  # A motor's inrush dips the supply, and a frame may be wrong.
FINDINGS: list[tuple[Cause, str]] = []


def _finding(cause: Cause, text: str) -> int:
    FINDINGS.append((cause, text))
    return len(FINDINGS) - 1


# In the texts x is what was measured, and b its bound.
NO_NUMBER = _finding(Cause.NOT_FINITE, "a sample or command of {axis} is not a finite number")
NO_HOLD = _finding(Cause.HOLD_FAILING, "the command that should hold {axis} is not a finite number")
SILENT = _finding(Cause.FEEDBACK_LOST, "no sample from {axis} for {x:.0f} ms; the limit is {b:.0f} ms")
JUMP = _finding(Cause.ENCODER_JUMP, "{axis} jumped by {x:.3f} rad; it could have moved {b:.3f} rad")
OUTSIDE = _finding(Cause.POSITION_LIMIT, "{axis} is at {x:.3f} rad, past its limit of {b:.3f} rad")
FAST = _finding(Cause.SPEED_LIMIT, "{axis} turns at {x:.2f} rad/s; the limit is {b:g} rad/s")
RUNAWAY = _finding(Cause.HOLD_FAILING, "{axis} runs away at {x:.2f} rad/s; its limit is {b:g} rad/s")
BLOCKED = _finding(Cause.NOT_FOLLOWING, "{axis} is stuck under {x:.2f} N·m more; {b:.2f} N·m should do")
LAGS = _finding(Cause.NOT_FOLLOWING, "{axis} stays {x:.2f} rad off its reference; the limit is {b:.2f} rad")
STALLED = _finding(Cause.NOT_FOLLOWING, "{axis} does not turn with {x:.1f} V; {b:.1f} V should turn it")
UNHELD = _finding(Cause.HOLD_FAILING, "{axis} keeps turning against {x:.1f} V; {b:.1f} V should hold it")
RINGS = _finding(Cause.RINGING, "{axis} oscillates: it reverses every {x:.0f} ms, under {b:.0f} ms")
FROZEN = _finding(Cause.ENCODER_FROZEN, "{axis}'s encoder is frozen under {x:.3g} N·m, past {b:.3g} N·m")
LET_GO = _finding(Cause.HEAD_MOTOR_STUCK, FINDINGS[FROZEN][1] + ". Its torque is switched off")
HOT = _finding(Cause.OVERHEATING, "{axis} is at {x:.0f} °C; the limit is {b:g} °C")
LOADED = _finding(Cause.SUSTAINED_EFFORT, "{axis} bears {x:.2f} {load} RMS; it may sustain {b:g} {load}")
OVERLOADED = _finding(Cause.OVERHEATING, FINDINGS[LOADED][1] + ", and holding has not eased it")
SUPPLY = _finding(Cause.SUPPLY_VOLTAGE, "the supply of {axis} is at {x:.1f} V; the limit is {b:g} V")
ASTRAY = _finding(Cause.TRACKING_ERROR, "{axis} stays {x:.2f} {error} off its reference; the limit is {b:g}")
DIVERGED = _finding(Cause.LEARNER_UNHEALTHY, "the {part} model's uncertainty grew {x:.3g}×, past {b:g}×")
EachFinding = Annotated[Floats, len(FINDINGS)]


class Sample(State):
    rad: float
    rad_s: float
    captured_s: float


class Axis(State):
    bounds: Bounds
    good: Sample  # The newest that was accepted,
    earlier: Sample  # and the one before.
    wild_samples: int
    fast_samples: int
    has_zero: bool
    stall_s: float  # A recent stall of the host, which leaves a gap in the samples.
    stalled_at_s: float
    off_at_s: float
    allowed_rad: Annotated[Floats, 2]
    mean_effort: float
    usual_effort: float  # While it followed its reference.
    stuck_at_rad: float  # Where it would be, had it coasted on
    away_rad_s: float  # at this speed away from its reference. To slow down is to yield.
    stuck_s: float
    swings: int  # In a row, with the sign of the last.
    swung_at_s: float
    heat: float  # The filtered square of the load.
    motor_rad: float  # Of the motor with this index, at its last count.
    counted_at_s: float  # Or when it last was at its reference.
    uncounted_nm: Annotated[Floats, 2]  # The range of its torque since then.
    moves: bool  # It unfolds or parks.
    is_let_go: bool
    seen: int  # A bit for each finding that holds in this tick,
    found: int  # and for each that has lasted long enough.
    now_s: float
    since_s: EachFinding  # When each began to hold.
    measured: EachFinding
    bound: EachFinding


@kernel
def find(axis: Axis, finding: int, measured: float, bound: float, lasting_s: float) -> None:
    """A bound is passed in this tick. That is a fault once it has been so in every tick for `lasting_s`."""
    axis.seen |= 1 << finding
    if axis.now_s - axis.since_s[finding] >= lasting_s:
        axis.found |= 1 << finding
        axis.measured[finding], axis.bound[finding] = measured, bound


@kernel
def screen_sample(axis: Axis, bounds: Bounds, tick: Record, i: int, has_zero: bool) -> None:
    """Accepts a new sample and updates the speed, or puts the last good sample back."""
    position_rad, captured_s, good = tick.position_rad[i], tick.captured_s[i], axis.good
    gap_s, is_driven = captured_s - good.captured_s, tick.mode[bounds.part] != Mode.OFF
    axis.has_zero = axis.has_zero and has_zero
    if not math.isfinite(position_rad + gap_s + tick.current_a[i]):
        tick.current_a[i] = 0.0
        if is_driven:
            find(axis, NO_NUMBER, 0.0, 0.0, 0.0)
    elif gap_s > 0:
        reach_rad = JUMP_RAD + bounds.speed_rad_s * (2 * gap_s / (1 + axis.wild_samples) + axis.stall_s)
        is_unbroken = gap_s <= bounds.stale_after_s + axis.stall_s and axis.wild_samples < SAMPLES_TO_CONFIRM
        # The last sample may have been the wrong one, by just too little to be dropped.
        last = good if _miss_rad(good, position_rad, captured_s) <= reach_rad else axis.earlier
        is_wild = _miss_rad(last, position_rad, captured_s) > reach_rad
        if is_wild and (is_driven or (axis.has_zero and is_unbroken)):
            axis.wild_samples += 1
            if axis.wild_samples >= SAMPLES_TO_CONFIRM:
                find(axis, JUMP, abs(position_rad - good.rad), reach_rad, 0.0)
        else:  # Here a jump is a new zero or a reconnection.
            gap_s, moved_rad = captured_s - last.captured_s, position_rad - last.rad
            speed = last.rad_s - math.expm1(-SPEED_FILTER_RAD_S * gap_s) * (moved_rad / gap_s - last.rad_s)
            axis.earlier = last
            good.rad, good.rad_s = position_rad, speed if is_unbroken and not is_wild else 0.0
            good.captured_s, axis.wild_samples, axis.has_zero = captured_s, 0, has_zero
            axis.fast_samples = axis.fast_samples + 1 if abs(good.rad_s) > bounds.speed_rad_s else 0
    tick.position_rad[i], tick.captured_s[i], tick.speed_rad_s[i] = good.rad, good.captured_s, good.rad_s
    silent_s = tick.time_s - bounds.delay_s - good.captured_s - axis.stall_s
    if is_driven and not silent_s <= bounds.stale_after_s:
        find(axis, SILENT, 1e3 * silent_s, 1e3 * bounds.stale_after_s, 0.0)


@kernel
def _miss_rad(sample: Sample, position_rad: float, captured_s: float) -> float:
    return abs(position_rad - sample.rad - sample.rad_s * (captured_s - sample.captured_s))


@kernel
def check_motion(axis: Axis, bounds: Bounds, tick: Record, i: int, mode: int) -> None:
    """Beyond a limit an axis may only move inward, or on a move as far out as its rest pose."""
    position_rad, speed_rad_s = tick.position_rad[i], abs(tick.speed_rad_s[i])
    low_rad, high_rad = min(position_rad, bounds.range_rad[0]), max(position_rad, bounds.range_rad[1])
    if mode == Mode.RUN or mode == Mode.PARK:
        low_rad, high_rad = max(low_rad, axis.allowed_rad[0]), min(high_rad, axis.allowed_rad[1])
    if mode == Mode.PARK or tick.phase[bounds.part] == Phase.UNFOLDING:
        low_rad, high_rad = min(low_rad, bounds.rest_rad), max(high_rad, bounds.rest_rad)
    axis.allowed_rad[0], axis.allowed_rad[1] = low_rad, high_rad
    if not low_rad - POSITION_SLACK_RAD <= position_rad <= high_rad + POSITION_SLACK_RAD:
        find(axis, OUTSIDE, position_rad, low_rad if position_rad < low_rad else high_rad, 0.0)
    if mode != Mode.OFF and axis.fast_samples >= SAMPLES_TO_CONFIRM:
        find(axis, FAST, speed_rad_s, bounds.speed_rad_s, 0.0)
        lasting_s = 0.0 if speed_rad_s > 2 * bounds.speed_rad_s else BRAKING_S + 2 * bounds.delay_s
        find(axis, RUNAWAY, speed_rad_s, bounds.speed_rad_s, lasting_s)
    elif mode == Mode.HOLD and bounds.is_head and speed_rad_s > bounds.speed_rad_s / 2:
        find(axis, RUNAWAY, speed_rad_s, bounds.speed_rad_s / 2, BRAKING_S + 2 * bounds.delay_s)


@kernel
def check_joint(axis: Axis, bounds: Bounds, tick: Record, i: int, step_s: float) -> None:
    """Whether it follows its reference, and whether it rings. A held joint yields, and need not follow."""
    phase = Phase.HOLDING.value if tick.mode[bounds.part] == Mode.HOLD else tick.phase[bounds.part]
    axis.moves, is_tracking = phase == Phase.UNFOLDING or phase == Phase.PARKING, phase == Phase.TRACKING
    position_rad, off_rad = tick.position_rad[i], tick.reference[i] - tick.position_rad[i]
    way, push_nm = math.copysign(1.0, off_rad), axis.mean_effort - axis.usual_effort
    coasted_rad, speed_rad_s = axis.stuck_at_rad - way * axis.away_rad_s * step_s, tick.speed_rad_s[i]
    blocked_nm = min(bounds.breakaway_effort, BLOCKED_SHARE * bounds.effort)
    blocked_s = BLOCKED_S + 2 * (bounds.law_delay_s + bounds.period_s)
    axis.stuck_s += step_s  # One that is thrown further off makes progress from there.
    axis.stuck_at_rad = min(max(coasted_rad, position_rad - OFF_RAD), position_rad + OFF_RAD)
    must_follow = (axis.moves or is_tracking) and abs(off_rad) >= OFF_RAD
    if not must_follow or way * (position_rad - axis.stuck_at_rad) > PROGRESS_RAD:
        axis.stuck_at_rad, axis.stuck_s, axis.away_rad_s = position_rad, 0.0, max(-way * speed_rad_s, 0.0)
    if tick.time_s - axis.off_at_s < LIFT_OFF_S:
        axis.usual_effort, push_nm = axis.mean_effort, 0.0
    elif axis.stuck_s <= blocked_s / 2:
        axis.usual_effort += push_nm * step_s / ((MOVE_USUAL_S if axis.moves else USUAL_S) + step_s)
    elif way * push_nm > blocked_nm:
        find(axis, BLOCKED, abs(push_nm), blocked_nm, blocked_s)
    if is_tracking and bounds.is_head:
        return  # Its law swings the torque and trails a target on purpose.
    bound_rad = MOVE_OFF_RAD if axis.moves else CARRIER_OFF_RAD
    if abs(off_rad) > bound_rad and axis.stuck_s > bounds.lagging_s:
        find(axis, LAGS, abs(off_rad), bound_rad, 0.0)
    has_dither = (axis.moves or is_tracking) and bounds.delay_s >= DITHER_FROM_S
    swing = off_rad / SWING_RAD + (0.0 if has_dither else push_nm / (SWING_SHARE * bounds.effort))
    if abs(swing) > 1 and swing * axis.swings <= 0:
        gap_s, bound_s = tick.time_s - axis.swung_at_s, SWING_S + SWING_DELAYS * bounds.delay_s
        swings = abs(axis.swings) + 1 if gap_s < bound_s else 1
        axis.swings, axis.swung_at_s = swings if swing > 0 else -swings, tick.time_s
        if swings >= SWINGS_TO_RING:
            tick.has_rung = 1
            find(axis, RINGS, 1e3 * gap_s, 1e3 * bound_s, 0.0)


@kernel
def check_wheel(axis: Axis, bounds: Bounds, tick: Record, i: int, step_s: float) -> None:
    """Jammed or reversed: pushed hard the way that it lags, yet not turning that way."""
    voltage_v, way = abs(tick.effort[i]), math.copysign(1.0, tick.effort[i])
    speed, wanted = way * tick.speed_rad_s[i], way * tick.reference[i]
    bound_v = bounds.breakaway_effort * (min(tick.supply_v[i] / bounds.effort, 1.0) or 1.0)
    is_stuck = voltage_v > bound_v and wanted - speed >= abs(wanted) / 2 and speed < STALLED_RAD_S
    axis.stuck_s = max(axis.stuck_s + (step_s if is_stuck else -step_s / 2), 0.0)
    if axis.stuck_s > bounds.stall_after_s + bounds.delay_s:
        may_hold = tick.mode[bounds.part] == Mode.RUN and speed > -REVERSED_RAD_S
        find(axis, STALLED if may_hold else UNHELD, voltage_v, bound_v, 0.0)
        axis.stuck_s = 0.0


@kernel
def check_encoder(axes: Box[Axis], tick: Record, i: int) -> None:
    """Of motor `i`. Behind a frozen encoder even a hold would push blindly. A seized motor looks the same."""
    axis, bounds, seen_nm = axes[i], axes[i].bounds, axes[i].uncounted_nm
    motor_rad, torque_nm = motor_angle(bounds, tick.position_rad), motor_torque(bounds, axes["mean_effort"])
    off_rad = abs(motor_angle(bounds, tick.reference) - motor_rad) / bounds.gearing
    is_excused = axis.is_let_go or tick.time_s - axis.off_at_s < LIFT_OFF_S
    if is_excused or abs(motor_rad - axis.motor_rad) > SAME_COUNT_RAD:
        axis.motor_rad, axis.counted_at_s, seen_nm[:] = motor_rad, tick.time_s, torque_nm
    axis.counted_at_s = axis.counted_at_s if off_rad >= OFF_RAD else tick.time_s
    seen_nm[0], seen_nm[1] = min(seen_nm[0], torque_nm), max(seen_nm[1], torque_nm)
    span_nm, still_s = seen_nm[1] - seen_nm[0], tick.time_s - axis.counted_at_s
    bound_nm, lasting_s = bounds.motor_breakaway_nm, FROZEN_AFTER_S + bounds.delay_s + axis.stall_s
    # An obstacle would have given by a count. In a differential the other motor may keep both joints going.
    is_stuck = axis.found & (1 << BLOCKED | 1 << LAGS) and still_s >= axis.stuck_s > 0
    if is_stuck or (axis.moves and off_rad > MOVE_OFF_RAD and still_s > bounds.lagging_s):
        bound_nm, lasting_s = UNYIELDING_SHARE * bound_nm, 0.0
    if span_nm > bound_nm:  # Under an arm only a cut brakes a motor that is in fact free.
        find(axis, LET_GO if bounds.turns_head_only else FROZEN, span_nm, bound_nm, lasting_s)
        axis.is_let_go = bool(axis.found >> LET_GO & 1)


@kernel
def check_slow_limits(axis: Axis, bounds: Bounds, tick: Record, i: int, load: float) -> None:
    part, mode, supply_v = bounds.part, tick.mode[bounds.part], tick.supply_v[i]
    if tick.temperature_c[i] >= bounds.temperature_c:
        find(axis, HOT, tick.temperature_c[i], bounds.temperature_c, CONFIRM_S)
    if axis.heat > bounds.sustained_load**2 and mode == Mode.HOLD:
        find(axis, OVERLOADED, math.sqrt(axis.heat), bounds.sustained_load, bounds.sustained_for_s)
    elif axis.heat > bounds.sustained_load**2 and abs(load) > bounds.sustained_load:
        find(axis, LOADED, math.sqrt(axis.heat), bounds.sustained_load, 0.0)
    if mode != Mode.RUN:
        return  # A flat battery is a reason to park, so it must not end the parking.
    allowed_v = min(max(supply_v, bounds.supply_v[0]), bounds.supply_v[1])
    if supply_v != 0 and supply_v != allowed_v:
        find(axis, SUPPLY, supply_v, allowed_v, CONFIRM_S)
    error = abs(tick.reference[i] - (tick.speed_rad_s[i] if part else tick.position_rad[i]))
    if error > bounds.error and (part or tick.phase[part] == Phase.TRACKING):
        find(axis, ASTRAY, error, bounds.error, bounds.error_for_s)
    variance = tick.learner_variance[part] if math.isfinite(tick.learner_mse[part]) else math.inf
    if not (tick.fallback[part] or variance < MAX_VARIANCE_RATIO):
        find(axis, DIVERGED, variance, MAX_VARIANCE_RATIO, bounds.error_for_s)
