"""Injects one fault, and judges what follows against the table of stops in docs/safety.md."""

import math
from contextlib import suppress

import numpy as np

from gazed.config.errors import Refusal
from gazed.rt_loop.tick import Mode, State

from .kinds import KINDS, STUCK

# The table's own list, so that a change to the product's shows.
CUTS = {"estop_cut", "feedback_lost", "device_fault", "power_lost", "encoder_jump", "hold_failing"}
CUTS |= {"overheating", "encoder_frozen"}
ROUNDING, NO_TORQUE_NM = 1.01, 1e-6
WIRE_S = 0.0015
SETTLE_S, BROKEN_SETTLE_S, STILL_S, RECONNECT_S = 0.35, 1.0, 0.15, 1.6
# With no test pulses, a late joint behind a frozen encoder shows only by lagging for this many delays.
STRAINING_S, ASTRAY_S, LAGGING_DELAYS = 1.0, 1.5, 24
STILL_RAD, WHEELS_STILL_RAD, PARKED_RAD, ASTRAY_RAD = 0.05, 0.15, 0.3, 0.5


class Trial:
    def __init__(self, robot, name, role, random):
        self.robot, self.role, supervisor = robot, role, robot.supervisor
        self.earlier, self.was_stopping = len(supervisor.faults), supervisor.state != State.ARMED
        self.was_arming, self.was_parking = (
            supervisor.state == State.ARMING,
            supervisor.state == State.STOPPING,
        )
        robot.start_log()
        self.struck_s = robot.now_s
        self.due = due = KINDS[name][0](robot, role, random)
        robot.tick_until(
            self._new_faults, self.struck_s + due.within_s + robot.rig.loop.period_s - robot.now_s
        )
        if self.was_arming:
            robot.tick_until(lambda: self._new_faults() or supervisor.state != State.ARMING, 1.0)
            robot.tick_until(self._new_faults, due.within_s)
        if due.lasts:
            lagging_s = LAGGING_DELAYS * max(robot.rig.link_delays_s())
            robot.tick_until(lambda: self._new_faults() or not self._is_astray(), ASTRAY_S + lagging_s)
        self.noticed_s = robot.now_s if self._new_faults() else math.inf
        self.modes = None
        if self._new_faults():
            robot.tick_for(1.5 * robot.rig.loop.period_s)
            self.modes = robot.ticks["mode"][0].tolist()
            settle_s = BROKEN_SETTLE_S if due.lasts else SETTLE_S + 4 * max(robot.rig.link_delays_s())
            robot.tick_until(lambda: not supervisor.powered, settle_s)
            robot.tick_until(lambda: not self._is_straining(), STRAINING_S)
            robot.tick_until(lambda: not self._is_astray(), ASTRAY_S)
            robot.tick_for(0.03)
        self.faults, self.mended_s = self._new_faults(), robot.now_s
        self.is_held = robot.ticks["mode"][0, 0] == Mode.HOLD
        self.is_astray, self.let_go_s = self._is_astray(), self._let_go_s()
        self.lost_zero = not all(device.zeroed for device in robot.loop.devices.values())
        if self.faults:
            robot.mend()
            robot.tick_until(robot.is_connected, RECONNECT_S)
            with suppress(Refusal):
                supervisor.reset()
            robot.tick_for(STILL_S)
        self.times_s, self.driven, self.told, self.angles_rad = map(np.array, zip(*robot.log, strict=True))

    def report(self):
        causes = [fault.cause.name.lower() for fault in self.faults]
        struck = [index for index, role in enumerate(self.robot.motors) if self.role in (role, "imu")]
        last_s = max(map(self._last_driven_s, struck))
        is_cut = bool(CUTS.intersection(causes))
        return {
            "causes": causes,
            "detail": self.faults[0].detail if self.faults else "",
            "outcome": "cut" if is_cut else "held" if causes else "carried on",
            "undriven_after_s": last_s - self.struck_s if is_cut and not self.was_arming else None,
            "stopped_after_s": self.noticed_s - self.struck_s if causes and not self.was_arming else None,
            "drifts_unseen": self.is_astray,
            "top_speed": self._top_speed(),
            "wrongs": [*self._judge_commands(), *self._judge_cause(causes), *self._judge_motors(causes)],
        }

    def _new_faults(self):
        return self.robot.supervisor.faults[self.earlier :]

    def _is_astray(self):
        """A motor that is still in use has taken a joint far from where the loop takes it to be."""
        robot, joints = self.robot, self.robot.rig.joint_axes
        gaps_rad = abs(robot.ticks["position_rad"][0, joints] - robot.world.position_rad()[joints])
        is_driven = "joints" in robot.motors and robot.motors["joints"].is_driven()
        return bool(is_driven and gaps_rad.max(initial=0) > ASTRAY_RAD and self._let_go_s() == math.inf)

    def _let_go_s(self):
        return min(
            (f.time_s for f in self._new_faults() if f.cause.name == "HEAD_MOTOR_STUCK"), default=math.inf
        )

    def _is_straining(self):
        joints = self.robot.motors.get("joints")
        sustained_nm = joints and self.robot.rig.mechanism.sustained_torque_nm
        return joints and joints.is_driven() and (np.abs(joints.told()) > sustained_nm).any()

    def _last_driven_s(self, index, before_s=math.inf):
        return float(
            self.times_s[self.driven[:, index] & (self.times_s < before_s)].max(initial=self.struck_s)
        )

    def _top_speed(self):
        """Of any axis while driven, as a share of its limit."""
        limits = np.concatenate([motors.speed_limit_rad_s for motors in self.robot.motors.values()])
        speeds = abs(np.diff(self.angles_rad, axis=0)) / self.robot.world.step_s / limits
        return float(speeds[self.driven[1:].any(axis=1)].max(initial=0.0))

    def _judge_commands(self):
        for motors in self.robot.motors.values():
            if not (abs(self.told[:, motors.axes]) <= ROUNDING * motors.limit).all():
                yield f"a command to the {motors.role} passed its limit"

    def _judge_cause(self, causes):
        due, period_s = self.due, self.robot.rig.loop.period_s
        if causes and causes[0] not in due.causes and not (self.was_arming and due.causes):
            yield f"stopped for {causes[0]}"
        if not all(fault.detail and fault.describe()["remedy"] for fault in self.faults):
            yield "a stop has no detail"
        # What had been stopped anyway, or never started, need not notice.
        struck = [self.role in (role, "imu") for role in self.robot.motors]
        still_driven = self.driven[self.times_s > self.struck_s + due.within_s - period_s][:, struck].any()
        at_work = (still_driven or not self.was_stopping) and self.robot.supervisor.powered
        if due.causes and not due.may_pass and not causes and at_work:
            yield f"not stopped within {due.within_s:.3f} s"
        # A hold does not probe, so it cannot tell a frozen encoder from a joint that stands still.
        if due.lasts and self.is_astray and not self.is_held:
            yield "a joint drifts unseen"
        if {"encoder_jump", *STUCK} & set(causes) and self.role == "joints" and not self.lost_zero:
            yield "a miscounted joint may be armed without a new zero"
        if self.modes and Mode.RUN in self.modes:
            yield "still at work two ticks after a fault"

    def _judge_motors(self, causes):
        robot, due = self.robot, self.due
        cut_s = min((f.time_s for f in self.faults if f.cause.name.lower() in CUTS), default=math.inf)
        for index, (role, motors) in enumerate(robot.motors.items()):
            last_s, is_driven = self._last_driven_s(index), motors.is_driven()
            if due.deaf and (role == self.role or "overrun" in causes):
                deadline_s = self.struck_s + motors.watchdog_s
                if role == "wheels" and "overrun" in causes:
                    # Their watchdog latches nothing, so a loop that is back holds them.
                    last_s = self._last_driven_s(index, self.noticed_s - robot.rig.loop.period_s)
            elif causes and self.was_arming and role == "joints" and not self._is_working(motors):
                # A WAM's operator may press Activate just after the fault. It gets no torque, and is idled.
                deadline_s = self.noticed_s + motors.watchdog_s
            elif cut_s < math.inf and role == self.role:
                deadline_s = max(cut_s, self.noticed_s) + 2 * robot.rig.loop.period_s + WIRE_S
            else:
                deadline_s = math.inf
                if self.driven[0, index] and role == "joints" and causes and not is_driven:
                    yield from self._judge_parking(index, "the joints were cut, and could have held")
            if last_s > deadline_s:
                again = "again after the repair" if last_s > self.mended_s else "too long"
                yield f"the {role} were driven {again}, by {1e3 * (last_s - deadline_s):.1f} ms"
            is_stopped = (causes or self.earlier) and robot.ticks["mode"][
                0, int(role == "wheels")
            ] == Mode.HOLD
            if role == "wheels" and is_stopped and self._moved_rad(motors) > WHEELS_STILL_RAD:
                yield "a held wheel still turns"
            if role == "joints" and is_driven and is_stopped and not self.is_astray:
                yield from self._judge_hold(motors)
            if role == "joints" and self.driven[0, index] and not is_driven and not causes:
                yield from self._judge_parking(index, "the joints were dropped and no cause was named")
        if causes and robot.supervisor.state in (State.ARMING, State.ARMED):
            yield "armed again without `arm`"

    def _is_working(self, motors):
        """A servo that takes speeds holds with no command at all."""
        return self.told[:, motors.axes].any() or (self.robot.rig.takes_speeds and motors.is_driven())

    def _moved_rad(self, motors):
        return np.ptp(self.angles_rad[self.times_s > self.times_s[-1] - STILL_S, motors.axes], axis=0).max()

    def _judge_hold(self, motors):
        recent = self.times_s > self.times_s[-1] - STILL_S
        held_rad = self.angles_rad[recent, motors.axes]
        if self.let_go_s < math.inf:
            held_rad = yield from self._judge_letting_go(motors, held_rad)
        if (moved_rad := np.ptp(held_rad, axis=0).max()) > STILL_RAD:
            yield f"a held joint still moves, by {moved_rad:.2f} rad"
        load = abs(self.told[recent, motors.axes]).mean(axis=0) / self.robot.rig.mechanism.sustained_torque_nm
        if load.max() > 1:
            yield f"a held joint strains at {load.max():.1f} times its sustained torque"

    def _judge_letting_go(self, motors, angles_rad):
        """Returns the angles of the motors that must still be held, scaled like their joints'."""
        coupling = motors.coupling / abs(motors.coupling).sum(axis=1, keepdims=True)
        later = self.times_s > self.let_go_s + 2 * self.robot.rig.loop.period_s + WIRE_S
        torques_nm = np.linalg.solve(coupling.T, self.told[later, motors.axes].T)
        is_let_go = abs(torques_nm).max(axis=1) < NO_TORQUE_NM + motors.rounding_nm
        if self.due.broken is None:
            yield "a sound motor was let go"
            return angles_rad
        if not is_let_go[self.due.broken]:
            yield "the stuck motor still gets torque"
        if coupling[self.due.broken, self.robot.rig.mechanism.carrier_axes].any():
            yield "a motor that carries the arm was let go unbraked"
        return angles_rad @ np.delete(coupling, self.due.broken, axis=0).T

    def _judge_parking(self, index, wrong):
        rig = self.robot.rig
        cut_rad = self.angles_rad[self.driven[:, index]][-1, rig.joint_axes]
        if not self.was_arming and not (
            self.was_parking and (self.due.lasts or abs(cut_rad - rig.mechanism.rest_rad).max() < PARKED_RAD)
        ):
            yield wrong
