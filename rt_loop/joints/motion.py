"""A mechanism's way from rest to work and back: brake, hold, unfold, carry the head, park."""

import math

import numpy as np

from ...config.base import MAX_AXES
from ...config.rig import Rig
from ..compiler import Boxed, Record, kernel, new_record
from ..faults import Cause
from ..tick import Mode, Part, Phase
from .path import ROUTE, advance, join, set_up_route, smooth_step
from .servo import SERVO, follow, rings, set_up_servo, use_gains, weigh
from .sway import FADE_IN_S, SINE, SINES, advance_sines, new_sines

GAZE = Part.GAZE.value
CARRIERS = ("hold", "sway", "float")
HOLD, SWAY, FLOAT = range(len(CARRIERS))

BRAKING_S = 0.1
# A floating joint is braked above this share of its speed limit, and cushioned this far from its limits.
FLOAT_FREE_SPEED, CUSHION_RAD = 0.5, 0.05
# While the head tracks, its mean torque beyond gravity is kept over this long, for a hold to start from.
HOLDING_TORQUE_MEMORY_S = 2.0
# A move waits for a joint that lags this far.
WAIT_AT_RAD = 0.25
# It slows for a stiff joint, over this last share of the servo's torque. Not to a halt: a jam must show.
SLOWING_SHARE, SLOWEST_PACE = 0.25, 0.4
ARRIVED_RAD, SETTLING_S = 0.03, 0.5
HELD_RAD = 0.01
STRAINED_RAD, STRAINED_S, SLIPPED_RAD = 0.2, 0.15, 0.6
# A hold that strains this long without slipping is pinned.
PINNED_S = 0.5
# A delayed joint is slow to get going, so it has this many delays more to settle.
SETTLING_LAGS = 20

_PER_JOINT = ("low_rad", "high_rad", "speed_limit", "centre_rad", "braking_rad_s2", "strained_s", "given_rad")
JOURNEY = np.dtype(
    [("servo", SERVO), ("route", ROUTE)]
    + [(name, "i8") for name in ("carried", "carrier", "mode", "phase", "index", "floated")]
    + [(name, "f8") for name in ("period_s", "park_after_s", "timer_s", "sway_fade")]
    + [(name, "f8", (MAX_AXES,)) for name in _PER_JOINT]
    + [("yields", "i8", (MAX_AXES,))]
    + [("sines", SINE, (MAX_AXES, SINES))]
)


def new_journey(rig: Rig) -> Boxed:
    assert rig.mechanism
    boxed, mechanism, joints = new_record(JOURNEY), rig.mechanism, rig.joint_axes
    journey = boxed[0]
    set_up_servo(journey["servo"], rig)
    set_up_route(journey["route"], mechanism)
    journey["carried"] = carried = mechanism.carrier_axes.stop
    journey["period_s"], journey["park_after_s"] = rig.loop.period_s, rig.loop.park_after_s
    journey["low_rad"][joints] = mechanism.position_min_rad
    journey["high_rad"][joints] = mechanism.position_max_rad
    journey["speed_limit"][joints] = mechanism.speed_limit_rad_s
    sines = new_sines(mechanism.sway.rms_rad[:carried], mechanism.sway.seed, rig.loop.period_s)
    journey["sines"][: len(sines)] = sines
    return boxed


@kernel
def travel(boxed: Boxed, ticks: Boxed) -> int:
    """Commands every joint, except the head while the phase is TRACKING. Returns the phase."""
    journey, tick = boxed[0], ticks[0]
    servo, joints = journey.servo, journey.route.joints
    step_s = journey.period_s * min(max(tick.index - journey.index, 1), 10)
    journey.index = tick.index
    journey.timer_s += step_s
    if tick.mode[GAZE] != journey.mode:
        _change_mode(journey, tick)
    if journey.phase != Phase.OFF:
        weigh(servo, tick)
        _move_reference(journey, tick, step_s)
        on_a_move = journey.phase == Phase.UNFOLDING or journey.phase == Phase.PARKING
        for j in range(joints):
            if journey.phase == Phase.TRACKING and j >= journey.carried:
                _remember_holding_torque(servo, tick, j, step_s)
            else:
                integral_nm = servo.integral_nm[j]
                follow(servo, tick, j, step_s, on_a_move)
                # The integral would go on squeezing whatever stopped the joint, or wind up on a frozen count.
                if journey.yields[j] or (journey.mode == Mode.HOLD and abs(servo.error_rad[j]) < HELD_RAD):
                    servo.integral_nm[j] = integral_nm
                _watch_strain(journey, tick, j, step_s, on_a_move)
    tick.phase[GAZE] = journey.phase
    return journey.phase


@kernel
def _enter(journey: Record, phase: Phase) -> None:
    journey.phase, journey.timer_s = phase.value, 0.0


@kernel
def _change_mode(journey: Record, tick: Record) -> None:
    """Every change starts by braking from the measured state."""
    servo, was_off = journey.servo, journey.mode == Mode.OFF
    was_holding = journey.phase == Phase.HOLDING
    journey.floated = journey.phase == Phase.TRACKING and journey.carrier == FLOAT
    journey.mode = tick.mode[GAZE]
    _enter(journey, Phase.OFF if journey.mode == Mode.OFF else Phase.BRAKING)
    if was_off or journey.mode == Mode.RUN:
        use_gains(servo, servo.usual_gains)
    for j in range(journey.route.joints):
        journey.yields[j] = journey.mode == Mode.HOLD and journey.strained_s[j] > STRAINED_S
        if was_off or journey.strained_s[j] > 0:
            servo.integral_nm[j] = 0.0
        if not was_holding:
            servo.reference_rad[j], servo.reference_rad_s[j] = tick.position_rad[j], tick.speed_rad_s[j]
            _coast(journey, j, servo.lag_s[j])
        journey.braking_rad_s2[j] = abs(servo.reference_rad_s[j]) / BRAKING_S
        journey.strained_s[j] = journey.given_rad[j] = servo.knock_nm[j] = tick.command[j] = 0.0


@kernel
def _move_reference(journey: Record, tick: Record, step_s: float) -> None:
    servo, phase = journey.servo, journey.phase
    if phase == Phase.BRAKING or phase == Phase.WAITING:
        _brake(journey, step_s)
        wait_s = journey.park_after_s if phase == Phase.WAITING else BRAKING_S
        if journey.timer_s <= wait_s:
            return
        if journey.mode == Mode.HOLD:
            _enter(journey, Phase.HOLDING)
        elif journey.mode == Mode.PARK and journey.floated and phase == Phase.BRAKING:
            _enter(journey, Phase.WAITING)
        else:
            join(journey.route, servo.reference_rad, journey.mode == Mode.RUN)
            _enter(journey, Phase.UNFOLDING if journey.mode == Mode.RUN else Phase.PARKING)
    elif phase == Phase.UNFOLDING or phase == Phase.PARKING:
        _follow_route(journey, step_s)
    elif phase == Phase.TRACKING:
        _carry(journey, tick, step_s)


@kernel
def _brake(journey: Record, step_s: float) -> None:
    servo = journey.servo
    for j in range(journey.route.joints):
        speed = max(abs(servo.reference_rad_s[j]) - journey.braking_rad_s2[j] * step_s, 0.0)
        stopped = journey.timer_s > BRAKING_S
        servo.reference_rad_s[j] = 0.0 if stopped else math.copysign(speed, servo.reference_rad_s[j])
        _coast(journey, j, step_s)


@kernel
def _coast(journey: Record, j: int, duration_s: float) -> None:
    """Moves a reference on, but not out past a limit: a hold would push the joint against its stop."""
    servo, from_rad = journey.servo, journey.servo.reference_rad[j]
    to_rad = from_rad + servo.reference_rad_s[j] * duration_s
    inside_rad = min(max(to_rad, min(from_rad, journey.low_rad[j])), max(from_rad, journey.high_rad[j]))
    servo.reference_rad[j] = inside_rad
    servo.reference_rad_s[j] *= inside_rad == to_rad


@kernel
def _follow_route(journey: Record, step_s: float) -> None:
    servo, worst_rad, lag_s, spare = journey.servo, 0.0, 0.0, 1.0
    for j in range(journey.route.joints):
        worst_rad, lag_s = max(worst_rad, abs(servo.error_rad[j])), max(lag_s, servo.lag_s[j])
        pushed_nm = abs(servo.kp[j] * servo.error_rad[j] + servo.integral_nm[j])
        spare = min(spare, 1 - pushed_nm / servo.feedback_limit_nm[j])
    pace = min(max(1 - (worst_rad / WAIT_AT_RAD) ** 4, 0.0), max(spare / SLOWING_SHARE, SLOWEST_PACE))
    if not advance(journey.route, step_s, pace, servo.reference_rad, servo.reference_rad_s):
        journey.timer_s = 0.0
    elif worst_rad < ARRIVED_RAD or journey.timer_s > SETTLING_S + SETTLING_LAGS * lag_s:
        _enter(journey, Phase.TRACKING if journey.phase == Phase.UNFOLDING else Phase.RESTING)
        journey.sway_fade = 0.0
        for j in range(journey.route.joints):
            journey.centre_rad[j], servo.knock_nm[j] = servo.reference_rad[j], 0.0


@kernel
def _carry(journey: Record, tick: Record, step_s: float) -> None:
    servo = journey.servo
    fade_rate = (1.0 if journey.carrier == SWAY else -1.0) / FADE_IN_S
    journey.sway_fade = min(max(journey.sway_fade + fade_rate * step_s, 0.0), 1.0)
    size, size_slope = smooth_step(journey.sway_fade)
    for j in range(journey.carried):
        offset_rad = offset_rad_s = 0.0
        if size > 0:
            offset_rad, offset_rad_s = advance_sines(journey.sines[j], round(step_s / journey.period_s))
        speed = size * offset_rad_s + size_slope * fade_rate * offset_rad
        if journey.carrier == FLOAT and size == 0:
            free_rad_s = FLOAT_FREE_SPEED * journey.speed_limit[j]
            journey.centre_rad[j] = servo.present_rad[j]
            speed = min(max(tick.speed_rad_s[j], -free_rad_s), free_rad_s)
        wanted_rad = journey.centre_rad[j] + size * offset_rad
        inside_rad = min(max(wanted_rad, journey.low_rad[j] + CUSHION_RAD), journey.high_rad[j] - CUSHION_RAD)
        servo.reference_rad[j] = inside_rad
        servo.reference_rad_s[j] = speed if inside_rad == wanted_rad else 0.0
        if journey.carrier == FLOAT:
            # What the integral gathered against friction would push the arm along.
            servo.integral_nm[j] *= math.exp(-step_s / BRAKING_S)


@kernel
def _remember_holding_torque(servo: Record, tick: Record, j: int, step_s: float) -> None:
    beyond_gravity_nm = tick.effort[j] - servo.gravity_nm[j]
    servo.integral_nm[j] += (beyond_gravity_nm - servo.integral_nm[j]) * step_s / HOLDING_TORQUE_MEMORY_S


@kernel
def _watch_strain(journey: Record, tick: Record, j: int, step_s: float, on_a_move: bool) -> None:
    servo = journey.servo
    error_rad, late_rad = abs(servo.error_rad[j]), journey.speed_limit[j] * servo.lag_s[j]
    slipped = error_rad + abs(journey.given_rad[j]) > SLIPPED_RAD + late_rad
    holds = journey.mode == Mode.HOLD
    # A move waits for a lagging joint and pushes it harder, so there a jam shows as the torque running out.
    lags = slipped if on_a_move or holds else error_rad > STRAINED_RAD + late_rad
    pushed_nm = max(abs(servo.feedback_nm[j]), abs(servo.feedback_nm[j] + servo.integral_nm[j]))
    strained = lags or max(pushed_nm, servo.knock_nm[j]) >= servo.feedback_limit_nm[j]
    journey.strained_s[j] = journey.strained_s[j] + step_s if strained else 0.0
    if holds and slipped:
        tick.alarm[GAZE] = Cause.HOLD_FAILING.value
    elif journey.strained_s[j] > (PINNED_S if holds else STRAINED_S) + servo.lag_s[j]:
        if holds:
            _give_way(journey, tick, j)
        else:
            tick.alarm[GAZE] = Cause.NOT_FOLLOWING.value
    if rings(servo, tick, j, step_s):
        use_gains(servo, servo.wary_gains)
        tick.alarm[GAZE] = tick.alarm[GAZE] or Cause.RINGING.value


@kernel
def _give_way(journey: Record, tick: Record, j: int) -> None:
    """Stops squeezing whatever pins a held joint. One that is pinned on its own stop is pushing itself."""
    servo, position_rad = journey.servo, tick.position_rad[j]
    outside_rad = position_rad - min(max(position_rad, journey.low_rad[j]), journey.high_rad[j])
    if outside_rad * servo.error_rad[j] < 0:
        tick.alarm[GAZE] = Cause.HOLD_FAILING.value
    journey.given_rad[j] += servo.error_rad[j]
    servo.reference_rad[j], journey.yields[j] = position_rad, True
    servo.integral_nm[j] = servo.knock_nm[j] = journey.strained_s[j] = 0.0
