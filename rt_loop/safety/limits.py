"""The in-tick safety layer: one place, for every rig and law.

`inspect` screens the new samples before any controller sees them; `limit` turns commands into effort.
"""

import math

import numpy as np

from ...config.base import MAX_AXES
from ...config.rig import Rig
from ..compiler import Boxed, Floats, Record, bind, kernel, new_record
from ..faults import Cause
from ..kinematics.vectors import clip
from ..tick import Mode, Part
from .motor_watch import (
    MOTOR_WATCH,
    joint_runs_away,
    set_up_watch,
    spare_motors_let_go,
    tap_on_joint,
    watch_motor,
)

SPEED_FILTER_RAD_S = 180.0
# One wild or fast sample is a glitch. This many in a row are a fault.
SAMPLES_TO_CONFIRM = 3
# A sample is wild if the axis would have had to move this far beyond twice its speed limit.
JUMP_RAD = 0.02
POSITION_SLACK_RAD = 0.04
# While holding, an axis gets this long to come under its speed limit, and must not pass this multiple.
BRAKING_TIME_S = 0.15
RUNAWAY = 2.0

_AXIS = np.dtype(
    [(name, "f8") for name in ("low_rad", "high_rad", "rest_rad", "speed_limit", "effort_limit")]
    + [(name, "f8") for name in ("effort_step", "delay_s", "stale_after_s")]
    + [(name, "f8") for name in ("good_rad", "good_captured_s", "floor_rad", "ceiling_rad", "fast_since_s")]
    + [(name, "f8") for name in ("earlier_rad", "earlier_captured_s", "earlier_rad_s")]
    + [(name, "i8") for name in ("part", "wild_samples", "fast_samples", "has_zero")]
)
_LIMITS = np.dtype([("axes", "i8"), ("culprit", "i8"), ("axis", _AXIS, (MAX_AXES,)), ("watch", MOTOR_WATCH)])


class Limits:
    def __init__(self, rig: Rig, ticks: Boxed, coupling: Floats | None = None) -> None:
        self._rig, self._ticks = rig, ticks
        self._limits = new_record(_LIMITS)
        self.inspect = bind(_inspect, self._limits, ticks)
        """Returns the `Cause` of a violation, or 0. Told that the joints have a zero, it lets none jump."""
        self.limit = bind(_limit, self._limits, ticks)
        """Returns the `Cause` of a violation, or 0."""
        self._limits["axes"] = rig.axes
        axis, period_s = self._limits["axis"][0], rig.loop.period_s
        axis["delay_s"][: rig.axes] = rig.link_delays_s()
        for role, section in rig.devices.present():
            axis["stale_after_s"][rig.axes_of(role)] = section.stale_after_ms / 1e3
        if mechanism := rig.mechanism:
            joints = axis[rig.joint_axes]
            joints["part"] = Part.GAZE
            joints["low_rad"], joints["high_rad"] = mechanism.position_min_rad, mechanism.position_max_rad
            joints["rest_rad"] = mechanism.rest_rad
            joints["speed_limit"] = mechanism.speed_limit_rad_s
            joints["effort_limit"] = mechanism.torque_limit_nm
            joints["effort_step"] = np.multiply(mechanism.torque_rate_limit_nm_s, period_s)
            coupling = np.eye(mechanism.joints) if coupling is None else coupling
            set_up_watch(self._limits["watch"][0], rig, coupling)
        if chassis := rig.chassis:
            wheels = axis[rig.wheel_axes]
            wheels["part"] = Part.DRIVE
            wheels["low_rad"], wheels["high_rad"] = -math.inf, math.inf
            wheels["speed_limit"] = chassis.speed_limit_rad_s
            wheels["effort_limit"] = chassis.voltage_limit_v
            wheels["effort_step"] = chassis.voltage_rate_limit_v_s * period_s

    @property
    def culprit(self) -> int:
        """The axis of the violation that was just returned."""
        return int(self._limits["culprit"][0])

    def take_new_zero(self) -> None:
        """A driver that has put its joints at rest must carry on from there. Another's may jump once."""
        joints = self._limits["axis"][0, self._rig.joint_axes]
        joints["good_rad"] = joints["earlier_rad"] = self._ticks["position_rad"][0, self._rig.joint_axes]
        joints["has_zero"] = np.array_equal(joints["good_rad"], joints["rest_rad"])

    def describe(self, cause: Cause) -> str:
        """The violation that was just returned, for the operator."""
        index = self.culprit
        axis, tick = self._limits["axis"][0, index], self._ticks[0]
        name, speed = self._rig.axis_name(index), tick["speed_rad_s"][index]
        match cause:
            case Cause.FEEDBACK_LOST:
                return f"no sample from {name} for {1e3 * axis['stale_after_s']:g} ms"
            case Cause.POSITION_LIMIT:
                bounds = f"{axis['low_rad']:g} to {axis['high_rad']:g}"
                return f"{name} is at {tick['position_rad'][index]:.3f} rad, outside {bounds}"
            case Cause.SPEED_LIMIT:
                return f"{name} turns at {speed:.2f} rad/s, over its limit of {axis['speed_limit']:g}"
            case Cause.HOLD_FAILING:
                return f"{name} is not held: it turns at {speed:.2f} rad/s"
            case Cause.ENCODER_JUMP:
                return f"the position of {name} jumped from {axis['good_rad']:.3f} rad"
            case Cause.ENCODER_FROZEN | Cause.HEAD_MOTOR_STUCK:
                return f"the torque on {name} changed by mechanism.breakaway_nm, and its encoder not at all"
            case _:
                return f"a sample or command of {name} is not a finite number"


@kernel
def _inspect(boxed: Boxed, ticks: Boxed, has_zero: bool) -> int:
    limits, tick = boxed[0], ticks[0]
    worst = 0
    for i in range(limits.axes):
        axis = limits.axis[i]
        mode = tick.mode[axis.part]
        cause = _screen_sample(axis, tick, i, mode != Mode.OFF, has_zero and i < limits.watch.motors)
        cause = _worse(cause, _check_position(axis, tick.position_rad[i], mode))
        if mode != Mode.OFF:
            cause = _worse(cause, _check_speed(axis, limits.watch, tick, i, mode))
            if not tick.time_s - axis.delay_s - axis.good_captured_s <= axis.stale_after_s:
                cause = Cause.FEEDBACK_LOST.value
        if _worse(worst, cause) != worst and (mode != Mode.OFF or cause == Cause.ENCODER_JUMP):
            worst, limits.culprit = cause, i
    for i in range(limits.watch.motors):
        cause = watch_motor(limits.watch, tick, i)
        # A motor that is let go is reported only once.
        if cause and not _cuts(worst):
            worst, limits.culprit = cause, i
    return worst


@kernel
def _cuts(cause: int) -> bool:
    is_blind = cause == Cause.FEEDBACK_LOST or cause == Cause.ENCODER_JUMP or cause == Cause.ENCODER_FROZEN
    return is_blind or cause == Cause.HOLD_FAILING


@kernel
def _worse(first: int, second: int) -> int:
    """A cause that cuts the power must not hide behind one that only holds."""
    return second if first == 0 or _cuts(second) else first


@kernel
def _screen_sample(axis: Record, tick: Record, i: int, driven: bool, has_zero: bool) -> int:
    """Accepts a new sample and updates the speed, or puts the last good sample back."""
    interval_s = tick.captured_s[i] - axis.good_captured_s
    moved_rad = tick.position_rad[i] - axis.good_rad
    cause = 0
    axis.has_zero = axis.has_zero and has_zero
    if not math.isfinite(interval_s + moved_rad + tick.current_a[i]):
        tick.current_a[i] = 0.0
        cause = Cause.NOT_FINITE.value
    elif interval_s > 0:
        reach_rad = JUMP_RAD + 2 * axis.speed_limit * interval_s / (1 + axis.wild_samples)
        wild = abs(moved_rad - tick.speed_rad_s[i] * interval_s) > reach_rad
        since_s = tick.captured_s[i] - axis.earlier_captured_s
        since_rad = tick.position_rad[i] - axis.earlier_rad
        if wild and abs(since_rad - axis.earlier_rad_s * since_s) <= reach_rad:
            # It was the last sample that was wrong, by just too little to be dropped.
            wild, interval_s, moved_rad, tick.speed_rad_s[i] = False, since_s, since_rad, axis.earlier_rad_s
        unbroken = interval_s <= axis.stale_after_s and axis.wild_samples < SAMPLES_TO_CONFIRM
        if wild and (driven or (axis.has_zero and unbroken)):
            axis.wild_samples += 1
            cause = Cause.ENCODER_JUMP.value if axis.wild_samples >= SAMPLES_TO_CONFIRM else 0
        else:
            axis.earlier_rad, axis.earlier_captured_s = axis.good_rad, axis.good_captured_s
            axis.earlier_rad_s = tick.speed_rad_s[i]
            gain = 1 - math.exp(-SPEED_FILTER_RAD_S * interval_s)
            speed = tick.speed_rad_s[i] + gain * (moved_rad / interval_s - tick.speed_rad_s[i])
            # Otherwise a jump is a new zero or a reconnection.
            tick.speed_rad_s[i] = 0.0 if wild or interval_s > axis.stale_after_s else speed
            axis.fast_samples = axis.fast_samples + 1 if abs(tick.speed_rad_s[i]) > axis.speed_limit else 0
            axis.good_rad, axis.good_captured_s = tick.position_rad[i], tick.captured_s[i]
            axis.wild_samples, axis.has_zero = 0, has_zero
    tick.position_rad[i], tick.captured_s[i] = axis.good_rad, axis.good_captured_s
    return cause


@kernel
def _check_position(axis: Record, position_rad: float, mode: int) -> int:
    """An axis that starts beyond a limit may only move inward: its bound follows it in, never out."""
    floor_rad, ceiling_rad = min(position_rad, axis.low_rad), max(position_rad, axis.high_rad)
    if mode == Mode.RUN or mode == Mode.PARK:
        floor_rad, ceiling_rad = max(floor_rad, axis.floor_rad), min(ceiling_rad, axis.ceiling_rad)
    if mode == Mode.PARK:
        floor_rad, ceiling_rad = min(floor_rad, axis.rest_rad), max(ceiling_rad, axis.rest_rad)
    axis.floor_rad, axis.ceiling_rad = floor_rad, ceiling_rad
    inside = floor_rad - POSITION_SLACK_RAD <= position_rad <= ceiling_rad + POSITION_SLACK_RAD
    return 0 if inside else Cause.POSITION_LIMIT.value


@kernel
def _check_speed(axis: Record, watch: Record, tick: Record, i: int, mode: int) -> int:
    if axis.fast_samples < SAMPLES_TO_CONFIRM:
        axis.fast_since_s = tick.time_s
        return 0
    still_fast = tick.time_s - axis.fast_since_s > BRAKING_TIME_S + axis.delay_s
    if mode == Mode.HOLD and (still_fast or abs(tick.speed_rad_s[i]) > RUNAWAY * axis.speed_limit):
        return Cause.HOLD_FAILING.value
    # A hold could only push the same way.
    return Cause.HOLD_FAILING.value if joint_runs_away(watch, i) else Cause.SPEED_LIMIT.value


@kernel
def _limit(boxed: Boxed, ticks: Boxed) -> int:
    limits, tick = boxed[0], ticks[0]
    cause = 0
    for i in range(limits.axes):
        axis = limits.axis[i]
        mode, last = tick.mode[axis.part], tick.effort[i]
        if mode == Mode.OFF:
            tick.effort[i] = 0.0
        elif math.isfinite(tick.command[i]):
            wanted = clip(tick.command[i], axis.effort_limit) + tap_on_joint(limits.watch, i)
            tick.effort[i] = min(max(wanted, last - axis.effort_step), last + axis.effort_step)
        else:
            # The last effort stands for one tick, until the hold takes over.
            cause = _worse(cause, Cause.HOLD_FAILING.value if mode == Mode.HOLD else Cause.NOT_FINITE.value)
            limits.culprit = i
    spare_motors_let_go(limits.watch, tick.effort)
    for i in range(limits.axes):
        tick.effort[i] = clip(tick.effort[i], limits.axis[i].effort_limit)
    return cause
