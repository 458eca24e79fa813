"""Runs the checks before any controller sees a sample, and clamps each command after."""

import math
from collections.abc import Iterator

import numpy as np

from ...config.rig import Rig
from ..compiler import Boxed, Floats, bind, kernel
from ..faults import Cause
from ..state import Box, State
from ..tick import Mode, Part
from .axis import FINDINGS, NO_HOLD, NO_NUMBER, Axis, find
from .checks import check_encoder, check_joint, check_motion, check_slow_limits, check_wheel, screen_sample

EFFORT_FILTER_S = 0.015
# A joint that resists this share of its torque limit, or its breakaway torque, for this long is blocked.
BLOCKED_SHARE, BLOCKED_AFTER_S = 0.45, 0.15
LIFT_OFF_S = 0.15  # Taking the weight off a rest changes the torque, and moves nothing.


class Robot(State):
    period_s: float
    temperature_limit_c: float
    sustained_for_s: float
    error_for_s: float
    joints_off_at_s: float


class Limits:
    def __init__(self, rig: Rig, ticks: Boxed, coupling: Floats | None = None) -> None:
        self._ticks, self._axes, self._robot = ticks, Axis.new(rig.axes), Robot.new()
        self.inspect = bind(_inspect, self._axes, self._robot, ticks)
        """Says whether there are `findings`. Told that the joints have a zero, it lets none jump."""
        self.limit = bind(_limit, self._axes, ticks)
        """Turns commands into effort, and says whether there are `findings`."""
        axes, daemon, period_s = self._axes, rig.daemon, rig.loop.period_s
        self._robot[:] = (period_s, daemon.temperature_limit_c, daemon.sustained_for_s, daemon.error_for_s, 0)
        axes["delay_s"] = rig.link_delays_s()
        for role, section in rig.devices.present():
            axes["stale_after_s"][rig.axes_of(role)] = section.stale_after_ms / 1e3
        if mechanism := rig.mechanism:
            joints, count, limit_nm = (
                axes[rig.joint_axes],
                mechanism.joints,
                np.array(mechanism.torque_limit_nm),
            )
            breakaway_nm = np.array(mechanism.breakaway_nm or limit_nm)
            joints["part"], joints["is_head"][mechanism.head] = Part.GAZE, True
            joints["range_rad"] = np.transpose([mechanism.position_min_rad, mechanism.position_max_rad])
            joints["rest_rad"], joints["speed_limit_rad_s"] = mechanism.rest_rad, mechanism.speed_limit_rad_s
            joints["effort_limit"], joints["supply_v"] = limit_nm, daemon.joints_supply_v
            joints["effort_step"] = np.multiply(mechanism.torque_rate_limit_nm_s, period_s)
            joints["sustained_load"] = [nm or math.inf for nm in mechanism.sustained_torque_nm]
            joints["error_limit"] = daemon.joint_error_limit_rad
            joints["blocked_effort"] = np.minimum(breakaway_nm, BLOCKED_SHARE * limit_nm)
            joints["blocked_after_s"] = BLOCKED_AFTER_S + 2 * (joints["delay_s"] + period_s)
            joints["blocked_after_s"][mechanism.head] += 2 * rig.loop.inject_delay_ms / 1e3
            coupling = np.eye(count) if coupling is None else coupling
            joints["motor_per_joint_rad"][:, :count] = coupling
            joints["motor_per_joint_nm"][:, :count] = nm_per_nm = np.linalg.inv(coupling).T
            joints["breakaway_nm"] = abs(nm_per_nm) @ breakaway_nm
            joints["turns_head_only"] = ~coupling[:, mechanism.carrier_axes].any(axis=1)
        self.configure(rig)

    def configure(self, rig: Rig) -> None:
        """The wheels, some of whose settings are live."""
        self.rig = rig
        if chassis := rig.chassis:
            wheels, limit_v = self._axes[rig.wheel_axes], chassis.voltage_limit_v
            wheels["part"], wheels["range_rad"] = Part.DRIVE, (-math.inf, math.inf)
            wheels["effort_limit"], wheels["supply_v"] = limit_v, rig.daemon.wheels_supply_v
            wheels["effort_step"] = chassis.voltage_rate_limit_v_s * rig.loop.period_s
            wheels["speed_limit_rad_s"] = chassis.speed_limit_rad_s
            wheels["sustained_load"] = chassis.sustained_current_a
            wheels["error_limit"] = rig.daemon.wheel_error_limit_rad_s
            wheels["blocked_effort"] = rig.drive.stall_voltage_share * limit_v
            wheels["blocked_after_s"] = rig.drive.stall_after_ms / 1e3 + wheels["delay_s"]

    def take_new_zero(self) -> None:
        """A driver that has put its joints at rest must carry on from there. Another's may jump once."""
        joints = self._axes[self.rig.joint_axes]
        joints["good"]["rad"] = joints["earlier"]["rad"] = self._ticks["position_rad"][0, self.rig.joint_axes]
        joints["has_zero"] = np.array_equal(joints["good"]["rad"], joints["rest_rad"])

    def findings(self) -> Iterator[tuple[Cause, str, Part]]:
        """Takes each out, with the axis, what was measured and the bound in words."""
        for i in np.flatnonzero(self._axes["found"]).tolist():
            axis = self._axes[i]
            found, axis.found, part = int(axis.found), 0, Part(axis.part)
            words = {"axis": self.rig.axis_name(i), "part": part.name.lower()}
            words |= {"load": ("N·m", "A")[part], "error": ("rad", "rad/s")[part]}
            for k, (cause, text) in enumerate(FINDINGS):
                if found >> k & 1:
                    yield cause, text.format(x=axis.measured[k], b=axis.bound[k], **words), part


@kernel
def _inspect(axes: Box[Axis], robots: Box[Robot], ticks: Boxed, has_zero: bool) -> bool:
    robot, tick, found = robots[0], ticks[0], 0
    step_s = tick.time_s - axes[0].now_s
    tick.has_rung *= tick.mode[Part.GAZE.value] != Mode.RUN
    for i in range(len(axes)):
        axis = axes[i]
        mode, is_joint = tick.mode[axis.part], axis.part == Part.GAZE
        axis.now_s, axis.seen_before, axis.seen = tick.time_s, axis.seen, 0
        if step_s > 2 * robot.period_s and mode != Mode.OFF:
            axis.stall_s, axis.stalled_at_s = max(axis.stall_s, step_s), tick.time_s
        elif tick.time_s - axis.stalled_at_s > axis.delay_s + axis.stale_after_s:
            axis.stall_s = 0.0
        screen_sample(axis, tick, i, mode != Mode.OFF, has_zero and is_joint)
        check_motion(axis, tick.position_rad[i], tick.speed_rad_s[i], mode)
        load = tick.effort[i] if is_joint else tick.current_a[i]
        axis.heat -= (load * load - axis.heat) * math.expm1(-step_s / robot.sustained_for_s)
        axis.mean_effort -= (tick.effort[i] - axis.mean_effort) * math.expm1(-step_s / EFFORT_FILTER_S)
        if mode == Mode.OFF and is_joint:
            robot.joints_off_at_s, axis.is_let_go = tick.time_s, False
        if is_joint and tick.time_s - robot.joints_off_at_s < LIFT_OFF_S:
            axis.usual_effort, axis.stuck_s = axis.mean_effort, 0.0
        elif is_joint:
            check_joint(axis, tick, i, min(step_s, 2 * robot.period_s))
        else:
            check_wheel(axis, tick, i, min(step_s, 2 * robot.period_s))
        if mode != Mode.OFF:
            check_slow_limits(axis, tick, i, load, robot)
    for i in range(len(axes)):
        if axes[i].part == Part.GAZE:
            check_encoder(axes, tick, i, tick.time_s - robot.joints_off_at_s < LIFT_OFF_S)
        found |= axes[i].found
    return found != 0


@kernel
def _limit(axes: Box[Axis], ticks: Boxed) -> bool:
    tick, found = ticks[0], 0
    for i in range(len(axes)):
        axis, last = axes[i], tick.effort[i]
        if tick.mode[axis.part] == Mode.OFF:
            tick.effort[i] = 0.0
        elif math.isfinite(tick.command[i]):
            tick.effort[i] = min(max(tick.command[i], last - axis.effort_step), last + axis.effort_step)
        else:  # The last effort stands for one tick, until the hold takes over.
            find(axis, NO_HOLD if tick.mode[axis.part] == Mode.HOLD else NO_NUMBER, 0.0, 0.0, 0.0)
    for i in range(len(axes)):
        if axes[i].is_let_go:  # Its share is taken out of the joints' torques.
            torque_nm = 0.0
            for j in range(len(axes)):
                torque_nm += axes[i].motor_per_joint_nm[j] * tick.effort[j]
            for j in range(len(axes)):
                tick.effort[j] -= axes[i].motor_per_joint_rad[j] * torque_nm
    for i in range(len(axes)):
        tick.effort[i] = min(max(tick.effort[i], -axes[i].effort_limit), axes[i].effort_limit)
        found |= axes[i].found
    return found != 0
