"""Drives ODrive axes in torque mode, from their cyclic encoder estimates.

CANSimple can neither set nor read the watchdog, so it is proved once on each connection, before the first
torque: the axes enter closed loop at zero torque, the driver falls silent, and they must drop to idle.

Any state request aborts a calibration, and so does the watchdog, so a calibrating axis is fed and left alone.
"""

import contextlib
import itertools
import math
import time
from collections.abc import Callable

import numpy as np

from ...config.devices.odrive import OdriveSection
from ...rt_loop.compiler import Floats
from ...rt_loop.device import Link
from ...rt_loop.faults import Cause, DeviceError
from ..budget import MAX_LOAD, check_load
from ..can_frames import data_frame, remote_frame
from ..can_port import CanPort
from ..context import DriverContext
from ..motors import WATCHDOG_S, MotorsDevice, watchdog_s
from ..session import RECONNECT_AFTER_S, Steps
from . import codec
from .axis import Axis
from .codec import Command

WATCHDOG_MARGIN = 1.25
HEARTBEAT_PERIOD_S = 0.1
FASTEST_ESTIMATES_HZ = 1000.0
MIN_ESTIMATES_PER_TICK = 0.4
POLL_PERIOD_S = 0.01
REPEATS = 3
"""Commands are not acknowledged, so those that matter go several times."""
MAX_FRAME_AGE_S = 1.0
LONGEST_CALIBRATION_S = 60.0
_POLLS = (Command.GET_IQ, Command.GET_BUS_VOLTAGE_CURRENT, Command.GET_IQ, Command.GET_TEMPERATURE)


class OdriveDriver(MotorsDevice):
    def __init__(self, section: OdriveSection, context: DriverContext) -> None:
        super().__init__(section, context)
        self._rate_hz = context.rig.loop.rate_hz
        self._cut_within_s = watchdog_s(context.rig) * WATCHDOG_MARGIN
        self._answer_within_s = HEARTBEAT_PERIOD_S + self.give_up_after_s + max(self.delays_s)
        self._frame_s = codec.FRAME_BITS / section.link.bitrate_bit_s
        self._axes = [
            Axis(joint, node, section.torque_constant_nm_a[joint], section.encoders[joint])
            for joint, node in enumerate(section.ids)
        ]
        load = self._load(len(self._axes) * min(self._rate_hz, FASTEST_ESTIMATES_HZ))
        check_load(load, context.role, self._rate_hz, "Raise link.bitrate_bit_s or lower loop.rate_hz")
        context.per_axis("resolution_rad")[:] = [
            math.tau / (counts * ratio)
            for counts, ratio in zip(section.counts_per_turn, section.gear_ratio, strict=True)
        ]
        self._by_node = {axis.node: axis for axis in self._axes}
        self._polls = itertools.cycle(list(itertools.product(_POLLS, self._axes)))
        self._poll_s = self._fed_s = self._drained_s = -math.inf
        self._port = CanPort(self.ports, section.link, context.clock.now)
        self._is_silent = self._watchdog_is_proved = self._is_homing = False
        self._no_torque = np.zeros(len(self._axes))

    def home(self) -> None:
        """Encoders that may have forgotten their calibration are tried first, with the link CONNECTING."""
        if self._watchdog_is_proved or not any(axis.calibration for axis in self._axes):
            self._take_zero()
        else:
            self._is_homing, self.zeroed = True, False
            self.link, self.note = Link.CONNECTING, "trying the ODrives' encoders"

    def _take_zero(self) -> None:
        for axis in self._axes:
            self.take_as_rest(axis.joint, math.tau * axis.turns)
            axis.awaits_zero = axis.is_blind
        self.zeroed, self.note = True, self._identity()

    def connect(self) -> Steps[None]:
        self._port.open()
        self._drained_s, self.reconnect_after_s = self.now_s, RECONNECT_AFTER_S
        for axis in self._axes:
            axis.forget_session()
        yield from self._feeding(self._meet_axes())
        for axis in self._axes:
            self._check_stream(axis)
        load = self._load(sum(axis.estimate_rate_hz for axis in self._axes))
        if load > MAX_LOAD:
            raise DeviceError(
                f"the ODrives' estimates would fill {load:.0%} of the bus. Send them less often."
            )
        self.note = self._identity()

    def idle(self) -> Steps[None]:
        while not self.wants_power:
            if self._is_homing:
                yield from self._feeding(self._calibrate_or_zero())
                self.link, self._is_homing = Link.READY, False
            if any(axis.awaits_zero for axis in self._axes):
                yield from self._prove_watchdog()
            if self.now_s >= self._poll_s:
                self._request_state([a for a in self._axes if a.heartbeat.state != codec.IDLE], codec.IDLE)
            yield

    def drive(self) -> Steps[None]:
        if not self._watchdog_is_proved:
            yield from self._prove_watchdog()
        yield from self._close_loop()
        self.link = Link.POWERED
        while True:
            yield
            for axis in self._axes:
                if not axis.is_running:
                    raise (yield from self._explained(axis, "has stopped driving"))
                # Not against the clock: after a stall, newer heartbeats are still in the queue.
                if axis.estimated_s - axis.heartbeat_s > self._answer_within_s:
                    raise DeviceError(f"ODrive node {axis.node} sends no heartbeat.", Cause.FEEDBACK_LOST)

    def send(self, effort: Floats) -> None:
        if self.cut_is_due:
            self._cut()
        elif not self._is_silent:
            is_powered, frames = self.link == Link.POWERED, b""
            for axis, torque_nm in zip(self._axes, effort.tolist(), strict=True):
                is_sound = is_powered and math.isfinite(torque_nm)
                frames += _torque_frame(
                    axis, torque_nm / self.motor_per_joint[axis.joint] if is_sound else 0.0
                )
            self._port.send(frames)
            self._fed_s = self.now_s
            if self.now_s >= self._poll_s:
                self._poll()

    def constrain(self, effort: Floats) -> None:
        for joint, limit_nm in enumerate(self.mechanism.torque_limit_nm):
            if abs(effort[joint]) > limit_nm:
                effort[joint] = math.copysign(limit_nm, effort[joint])

    def listen(self) -> None:
        for can_id, data, stamp_s in map(self._port.frame, range(self._port.receive())):
            node, command = codec.split_id(can_id)
            if axis := self._by_node.get(node):
                self._take(axis, command, data, stamp_s)
        if not self._port.has_backlog:
            self._drained_s = self.now_s
        self.bad_frames += self._port.bad_frames
        self._port.bad_frames = 0

    def hang_up(self) -> None:
        if self._port.is_open:
            with contextlib.suppress(DeviceError):
                for _ in range(REPEATS if self._is_answered() else 0):
                    self._cut()
            self._port.close()
        self._watchdog_is_proved = self._is_homing = False
        self._call_off_zeroing()

    def power_off(self) -> None:
        # Finishing it would close the loop again after a stop.
        if self.wants_power:
            self._call_off_zeroing()
        if self._is_homing:
            self.link, self.note = Link.READY, self._identity()
            self._is_homing, self._is_cancelled, self.cut_is_due = False, True, True
        self.cut_is_due |= any(axis.is_calibrating for axis in self._axes)
        super().power_off()

    def _call_off_zeroing(self) -> None:
        for axis in self._axes:
            if axis.awaits_zero:
                self.zeroed = axis.awaits_zero = False

    def _load(self, estimates_hz: float) -> float:
        commands_hz = len(self._axes) * (self._rate_hz + 1 / HEARTBEAT_PERIOD_S)
        return (estimates_hz + commands_hz + 2 / POLL_PERIOD_S) * self._frame_s

    def _identity(self) -> str:
        return "ODrive " + ", ".join(f"node {a.node} firmware {a.version or '0.5'}" for a in self._axes)

    def _is_answered(self) -> bool:
        return any(axis.estimates or axis.is_heard for axis in self._axes)

    def _feeding(self, steps: Steps[None]) -> Steps[None]:
        """Streams zero torque while CONNECTING. On a bus with no listener, frames would only pile up."""
        for _ in steps:
            if self._is_answered():
                self.send(self._no_torque)
            yield

    def _meet_axes(self) -> Steps[None]:
        if not (yield from self._until_all(lambda axis: True)):
            # A board that is about to boot must be fed from its first moment.
            self.reconnect_after_s = 0.0
            node = min(self._axes, key=lambda axis: axis.heartbeat_s).node
            raise DeviceError(
                f"no heartbeat from ODrive node {node}. Check its power, node id (11-bit) and bit rate.",
                Cause.FEEDBACK_LOST,
            )
        yield from self._await_calibration()
        for _ in range(REPEATS):
            self._cut()
            for axis in self._axes:
                self._request(axis, Command.GET_VERSION)
            yield from self.pause(HEARTBEAT_PERIOD_S / 2)
        yield from self.pause(max(self.delays_s))
        yield from self._until_all(lambda axis: axis.heartbeat.state == codec.IDLE)

    def _await_calibration(self) -> Steps[None]:
        until_s = self.now_s + LONGEST_CALIBRATION_S
        while busy := [axis for axis in self._axes if axis.is_calibrating]:
            self.zeroed, self.note = False, f"ODrive node {busy[0].node} is calibrating"
            if self.now_s > until_s:
                raise DeviceError(f"{self.note} still, after {LONGEST_CALIBRATION_S:g} s. Check its encoder.")
            self._request_state([axis for axis in self._axes if axis.is_running], codec.IDLE)
            yield

    def _calibrate_or_zero(self) -> Steps[None]:
        """A calibration turns the motor, so the pose after it is not the one that the operator chose."""
        yield from self._try_closed_loop()
        self._cut()
        yield from self._ask_motor_errors(self._axes)
        uncalibrated = [a for a in self._axes if a.calibration and codec.NOT_CALIBRATED in a.errors]
        if uncalibrated:
            yield from self._clear_errors()
            for axis in uncalibrated:
                self._request_state([axis], axis.calibration or codec.IDLE)
            yield from self._until_all(lambda axis: axis.is_calibrating or axis not in uncalibrated)
            yield from self._await_calibration()
            for axis in uncalibrated:
                if axis.heartbeat.errors:
                    raise (yield from self._explained(axis, "did not finish calibrating"))
        yield from self._prove_watchdog()
        if uncalibrated:
            self.note = "the ODrives are calibrated. Put the head at its rest pose and run `gazed home` again"
        else:
            self._take_zero()

    def _check_stream(self, axis: Axis) -> None:
        if axis.heartbeat.state != codec.IDLE:
            raise DeviceError(f"ODrive node {axis.node} stays in state {axis.heartbeat.state}, not idle.")
        if axis.estimate_rate_hz < MIN_ESTIMATES_PER_TICK * self._rate_hz:
            setting = "encoder_msg_rate_ms" if axis.version else "encoder_rate_ms"
            raise DeviceError(
                f"ODrive node {axis.node} sends {axis.estimate_rate_hz:.0f} positions a second. "
                f"Set its config.can.{setting} to {max(1, int(1e3 / self._rate_hz))}."
            )

    def _until_all(self, holds: Callable[[Axis], bool]) -> Steps[bool]:
        """Waits for heartbeats sent from now on to show something of every axis."""
        since_s = self.now_s
        while self.now_s < since_s + self._answer_within_s:
            yield
            if all(axis.heartbeat_s > since_s and holds(axis) for axis in self._axes):
                return True
        return False

    def _close_loop(self) -> Steps[None]:
        for _ in range(REPEATS):
            if (yield from self._try_closed_loop()):
                return
        failed = min(self._axes, key=lambda axis: (axis.is_running, axis.heartbeat_s))
        raise (yield from self._explained(failed, "does not enter closed loop"))

    def _try_closed_loop(self) -> Steps[bool]:
        yield from self._clear_errors()
        self._request_state(self._axes, codec.CLOSED_LOOP)
        return (yield from self._until_all(lambda axis: axis.is_running))

    def _clear_errors(self) -> Steps[None]:
        # Zero torque streams meanwhile: closed loop would resume the last setpoint.
        for _ in range(REPEATS):
            yield
            for axis in self._axes:
                axis.motor_errors = None
                self._command(axis, Command.CLEAR_ERRORS, codec.CLEAR_ERRORS)
                self._command(axis, Command.SET_CONTROLLER_MODE, codec.TORQUE_MODE)
        yield

    def _explained(self, axis: Axis, event: str) -> Steps[DeviceError]:
        """Cuts every axis at once, and only then looks for the reason."""
        self._cut()
        heartbeat = axis.heartbeat
        yield from self._ask_motor_errors([axis])
        axis.heartbeat = heartbeat
        return axis.fault(event)

    def _ask_motor_errors(self, axes: list[Axis]) -> Steps[None]:
        failed = [axis for axis in axes if codec.MOTOR_FAILED in axis.heartbeat.errors]
        until_s = self.now_s + REPEATS * POLL_PERIOD_S + max(self.delays_s)
        while self.now_s < until_s and (failed := [axis for axis in failed if axis.motor_errors is None]):
            if self.now_s >= self._poll_s:
                self._request(failed[0], Command.GET_MOTOR_ERROR)
            yield

    def _prove_watchdog(self) -> Steps[None]:
        yield from self._close_loop()
        for axis in self._axes:
            axis.awaits_zero = False
        self._is_silent = True
        while self.now_s + 1 / self._rate_hz <= self._fed_s + self._cut_within_s:
            yield
        self._is_silent = False
        yield from self._until_all(lambda axis: axis.heartbeat.state == codec.IDLE)
        for axis in self._axes:
            if axis.heartbeat.state != codec.IDLE or codec.WATCHDOG_EXPIRED not in axis.heartbeat.errors:
                raise DeviceError(
                    f"the watchdog of ODrive node {axis.node} did not stop it within "
                    f"{1e3 * self._cut_within_s:g} ms. Set its enable_watchdog, "
                    f"and a watchdog_timeout of {WATCHDOG_S}."
                )
        self._watchdog_is_proved = True

    def _take(self, axis: Axis, command: int, data: bytes, stamp_s: float) -> None:
        joint = axis.joint
        if len(data) != codec.FRAME_BYTES:
            self.bad_frames += 1
        elif command == Command.HEARTBEAT:
            axis.heartbeat = codec.decode_heartbeat(data, is_0_6=bool(axis.version))
            axis.heartbeat_s = self._captured_s_of(axis, stamp_s)
        elif command == Command.GET_VERSION:
            axis.version = codec.decode_version(data)
        elif command == Command.GET_MOTOR_ERROR:
            if codec.MOTOR_FAILED in axis.heartbeat.errors:
                axis.motor_errors = codec.decode_motor_errors(data)
        elif command == Command.GET_TEMPERATURE:
            # A motor without a thermistor reads NaN.
            self.temperature_c[joint] = max(filter(math.isfinite, codec.decode_floats(data)), default=0.0)
        elif command == Command.GET_ENCODER_ESTIMATES or command in _POLLS:
            first, second = codec.decode_floats(data)
            if not math.isfinite(first + second):
                self.bad_frames += 1
            elif command == Command.GET_ENCODER_ESTIMATES:
                self._take_estimate(axis, first, second, self._captured_s_of(axis, stamp_s))
            elif command == Command.GET_BUS_VOLTAGE_CURRENT:
                self.supply_v[joint] = first
            else:
                if self.link == Link.POWERED and axis.is_running:
                    axis.check_setpoint(first)
                self.current_a[joint] = math.copysign(1, self.motor_per_joint[joint]) * axis.polarity * second

    def _take_estimate(self, axis: Axis, turns: float, turns_s: float, captured_s: float) -> None:
        if axis.take_estimate(turns, turns_s, captured_s) and self.zeroed and not axis.awaits_zero:
            self.zeroed = False
            if self.link != Link.CONNECTING:
                raise DeviceError(f"ODrive node {axis.node} has restarted. Zero the rig with `gazed home`.")
        if axis.awaits_zero and not axis.is_blind:
            self.take_as_rest(axis.joint, math.tau * turns)
            axis.awaits_zero = False
        self.publish(axis.joint, math.tau * turns, captured_s)

    def _captured_s_of(self, axis: Axis, stamp_s: float) -> float:
        """Estimates come on the board's clock, anywhere in a tick; the link's timestamp says where."""
        age_s = self.now_s - stamp_s
        # A frame that waited through a stall really is old. Beyond that, the stamp is on another clock.
        oldest_s = MAX_FRAME_AGE_S + self.now_s - self._drained_s
        if not -MAX_FRAME_AGE_S <= age_s <= oldest_s:
            age_s += time.time() - time.monotonic()
        if not -MAX_FRAME_AGE_S <= age_s <= oldest_s:
            age_s = 0.5 / self._rate_hz
        return self.now_s - max(age_s, 0.0) - self._frame_s - self.delays_s[axis.joint]

    def _poll(self) -> None:
        self._poll_s = self.now_s + POLL_PERIOD_S
        command, axis = next(self._polls)
        if command == Command.GET_IQ:
            axis.note_current_poll()
        if command != Command.GET_TEMPERATURE or axis.version:
            self._request(axis, command)

    def _cut(self) -> None:
        self.cut_is_due = self._is_silent = False
        for axis in self._axes:
            self._port.send(_torque_frame(axis, 0.0))
            self._request_state([axis], codec.IDLE)

    def _request_state(self, axes: list[Axis], state: int) -> None:
        for axis in axes:
            self._command(axis, Command.SET_AXIS_STATE, codec.encode_state(state))

    def _command(self, axis: Axis, command: Command, data: bytes) -> None:
        self._port.send(data_frame(codec.frame_id(axis.node, command), data))

    def _request(self, axis: Axis, command: Command) -> None:
        self._port.send(remote_frame(codec.frame_id(axis.node, command), codec.FRAME_BYTES))


def _torque_frame(axis: Axis, torque_nm: float) -> bytes:
    axis.note_torque(torque_nm)
    return data_frame(axis.torque_id, codec.encode_torque(torque_nm))
