"""The WAM as a device of the loop."""

import contextlib
import math

import numpy as np

from ...config.devices.wam import WamSection
from ...config.errors import InputError, Refusal
from ...rt_loop.compiler import Floats, bind
from ...rt_loop.device import Link
from ...rt_loop.faults import Cause, DeviceError
from ..can_frames import DATA_OFFSET, FRAME, data_frame
from ..context import DriverContext
from ..session import SessionDevice, Steps
from . import codec, transmission
from .bus import PuckBus
from .codec import BOARD, Board, BoardMode
from .setup import MotorInfo, Setup, warning_level
from .supervisor import Supervisor

JOINT_COUNTS = (4, 7)
SLOWEST_RATE_HZ = 100
"""Leaves room for a lost cycle within 25 ms, the shortest heartbeat that Barrett documents."""
PATIENCE_IN_STALE_TIMES = 10


class WamDriver(SessionDevice):
    zeroed = False

    def __init__(self, section: WamSection, context: DriverContext) -> None:
        mechanism = context.rig.mechanism
        if mechanism is None or mechanism.joints not in JOINT_COUNTS:
            raise InputError("a WAM has 4 or 7 joints; give that many in [mechanism]")
        self.section, self.context = section, context
        self.joints = joints = mechanism.joints
        _check_section(section, joints, context.rig.loop.rate_hz)
        self.home_rad = mechanism.rest_rad
        self.coupling = self.motor_from_joint = transmission.motor_from_joint(section.gear_ratios[:joints])
        self.axes = transmission.new_axes(context.rig.link_delays_s()[:joints])
        self.position_rad, self.captured_s = context.per_axis("position_rad"), context.per_axis("captured_s")
        self._bus = PuckBus(section, context, joints)
        self._supervisor: Supervisor | None = None
        self._stop: DeviceError | None = None
        self._homing = self._doubts_zero = False
        self._identity = ""
        self._no_torque = np.zeros(joints)
        self._groups = codec.TORQUE_GROUPS[: math.ceil(joints / codec.MOTORS_PER_FRAME)]
        no_torques = bytes([codec.SET | codec.Motor.T]).ljust(8, b"\0")
        self._torque_frames = bytearray().join(data_frame(group, no_torques) for group in self._groups)
        payloads = np.frombuffer(self._torque_frames, np.uint8).reshape(-1, FRAME.size)[:, DATA_OFFSET:]
        self._encode = bind(transmission.encode_torques, self.axes, payloads)
        self.constrain = bind(transmission.constrain_torques, self.axes)
        self._decode = bind(
            transmission.decode_positions, self.axes, self._bus.words, self.position_rad, self.captured_s
        )
        # Compiled now, so that zeroing does not have to.
        transmission.signed_counts(self._bus.words[0])

    def session(self) -> Steps[None]:
        self.note, self.zeroed, self._homing = "looking for the WAM", False, False
        bus = self._bus
        bus.open()
        setup = Setup(self, bus, self.section, self.joints)
        board_version = yield from setup.find_board()
        # An arm left active by an earlier program is falling freely.
        self._supervisor = supervisor = Supervisor(bus, self.section, self.context, board_version)
        supervisor.mode = yield from setup.ask(BOARD, codec.Common.MODE)
        supervisor.idle()
        yield from setup.await_power()
        motors = yield from setup.find_motors()
        is_one_group = all(codec.ALL_MOTORS in motor.groups for motor in motors)
        groups = [codec.ALL_MOTORS] if is_one_group else self._groups
        bus.address_motors(groups)
        self._adopt(motors, board_version, len(groups))
        yield from self.attach(bus, motors)
        while True:
            yield from setup.set_limits()
            yield from setup.excuse_jump()
            self.zeroed = (yield from setup.ask(BOARD, Board.ZERO)) == 1 and not self._doubts_zero
            self._supervisor = supervisor = Supervisor(bus, self.section, self.context, board_version)
            yield from self._cycle(bus, supervisor)
            yield from setup.ensure(BOARD, Board.ZERO, 0)
            yield from setup.await_stillness(motors)
            yield from self.zero(setup, motors)
            self._homing = self._doubts_zero = False

    # The four steps that another back end replaces.

    def attach(self, bus: PuckBus, motors: list[MotorInfo]) -> Steps[None]:
        yield

    def zero(self, setup: Setup, motors: list[MotorInfo]) -> Steps[None]:
        yield from setup.zero(motors, self.motor_from_joint, self.home_rad)

    def sample(self, bus: PuckBus) -> None:
        if late := bus.drain():
            self.heard_s = self._decode(late, bus.requested_s)
        if bus.may_request():
            fresh = bus.request_positions()
            self.heard_s = self._decode(fresh, bus.requested_s)

    def send_torques(self, bus: PuckBus, torque_nm: Floats) -> None:
        self._encode(torque_nm)
        bus.send(self._torque_frames)

    def read(self, now_s: float) -> None:
        super().read(now_s)
        # Raised out here, an idled arm keeps its session, and its fall is still measured.
        if self._stop is not None:
            error, self._stop = self._stop, None
            raise error

    def send(self, effort: Floats) -> None:
        bus, supervisor = self._bus, self._supervisor
        if supervisor is not None:
            wants_power = self.wants_power and self.zeroed
            if supervisor.sends_torques(self.now_s, wants_power):
                self.send_torques(bus, effort if supervisor.driving else self._no_torque)
            supervisor.poll(self.now_s, wants_power and not supervisor.driving)

    def power_off(self) -> None:
        super().power_off()
        if self._supervisor is not None:
            self._supervisor.release()
        if self.link == Link.POWERED:
            self.link = Link.READY

    def home(self) -> None:
        """Takes a fraction of a second, during which the link is CONNECTING and `zeroed` is False."""
        if self.link != Link.READY or self._supervisor is None or self._supervisor.mode != BoardMode.IDLE:
            raise Refusal("The WAM can only be zeroed while idle. Press Shift-Idle and try again.")
        self._homing, self.zeroed, self.wants_power = True, False, False
        self.link, self.note = Link.CONNECTING, "zeroing the WAM"

    def doubt_zero(self) -> None:
        self.zeroed, self._doubts_zero = False, True

    def hang_up(self) -> None:
        bus, supervisor = self._bus, self._supervisor
        self._supervisor = self._stop = None
        if supervisor is not None and self.link != Link.CONNECTING:
            with contextlib.suppress(DeviceError):
                supervisor.idle()
                self.send_torques(bus, self._no_torque)
        self.bad_frames = bus.port.bad_frames
        bus.port.close()

    def _cycle(self, bus: PuckBus, supervisor: Supervisor) -> Steps[None]:
        """Runs until `home` is called."""
        started_s = self.now_s
        patience_ms = PATIENCE_IN_STALE_TIMES * self.section.stale_after_ms + min(self.section.link_delay_ms)
        patience_ticks = patience_ms / 1e3 * self.context.rig.loop.rate_hz
        shown, silent_ticks = None, 0
        while not self._homing:
            heard_s = self.heard_s
            self.sample(bus)
            silent_ticks = silent_ticks + 1 if self.heard_s == heard_s else 0
            self.bad_frames = bus.port.bad_frames
            if stop := supervisor.update(self.now_s, self.wants_power and self.zeroed):
                if supervisor.mode == BoardMode.ESTOP:
                    self.zeroed = False
                    raise stop
                self._stop, self.wants_power = stop, False
            if silent_ticks > patience_ticks:
                raise self._silent_motors(bus)
            if self.link == Link.CONNECTING and (supervisor.mode is None or self.heard_s < started_s):
                self.send(self._no_torque)
            elif not supervisor.is_finding_reason:
                self.link = Link.POWERED if supervisor.driving else Link.READY
                if shown != (state := (supervisor.mode, supervisor.driving, self.wants_power, self.zeroed)):
                    shown, self.note = state, self._describe(supervisor)
            yield

    def _adopt(self, motors: list[MotorInfo], board_version: int, requests: int) -> None:
        joint_encoders = sum(bool(motor.role & codec.JOINT_ENCODER) for motor in motors)
        tick_s = codec.tick_s(self.joints, joint_encoders) + (requests - 1) * codec.frame_s(1)
        if problem := _wire_problem(tick_s, self.context.rig.loop.rate_hz):
            extra = "joint encoders" if joint_encoders else "a wrist that is asked for its positions apart"
            raise DeviceError(f"this arm has {extra}, so {problem}")
        warning = warning_level(self.section.board_torque_limit_puck_units)
        transmission.calibrate_axes(
            self.axes,
            self.motor_from_joint,
            [motor.counts_per_turn for motor in motors],
            [motor.units_per_nm for motor in motors],
            # One unit is left for rounding down.
            [min(limit, warning) - 1 for limit in self.section.motor_limits_puck_units[: self.joints]],
        )
        self.context.per_axis("resolution_rad")[:] = transmission.resolution_rad(self.axes)
        self._identity = f"{self.joints}-DOF WAM, motor firmware {motors[0].version}, safety {board_version}"

    def _describe(self, supervisor: Supervisor) -> str:
        if supervisor.driving:
            return self._identity
        if supervisor.mode == BoardMode.ACTIVE:
            return f"{self._identity}: the pendant is active but the motors are idle; press Shift-Idle"
        if not self.zeroed:
            return f"{self._identity}: not zeroed; fold the arm to its rest pose and run `gazed home`"
        if self.wants_power:
            return f"{self._identity}: press Shift-Activate (first Shift-Idle if a fault lamp is lit)"
        return f"{self._identity}: idle; run `gazed arm` before pressing Shift-Activate"

    def _silent_motors(self, bus: PuckBus) -> DeviceError:
        nodes = ", ".join(str(i + 1) for i in range(self.joints) if bus.missing >> i & 1)
        which = f"WAM motor {nodes}" if nodes else "the WAM"
        return DeviceError(f"no position from {which}. Check its power and cable.", Cause.FEEDBACK_LOST)


def _check_section(section: WamSection, joints: int, rate_hz: float) -> None:
    lists = {"gear_ratios": section.gear_ratios, "motor_limits_puck_units": section.motor_limits_puck_units}
    if section.zero_angles_rad:
        lists["zero_angles_rad"] = section.zero_angles_rad
    for key, values in lists.items():
        if len(values) < joints:
            raise InputError(f"devices.joints.{key} has {len(values)} entries; give {joints}, one a motor")
    if section.link.bitrate_bit_s != codec.BITRATE_BIT_S:
        raise InputError(
            f"a WAM's bus runs at {codec.BITRATE_BIT_S}; set devices.joints.link.bitrate_bit_s so"
        )
    if problem := _wire_problem(codec.tick_s(joints), rate_hz):
        raise InputError(problem)
    if rate_hz < SLOWEST_RATE_HZ and not section.link.is_virtual:
        raise InputError(
            f"a WAM may stop when its cycle pauses for 25 ms; set loop.rate_hz to {SLOWEST_RATE_HZ} or more"
        )


def _wire_problem(tick_s: float, rate_hz: float) -> str | None:
    if tick_s * rate_hz <= 1:
        return None
    return (
        f"a tick takes {1e6 * tick_s:.0f} µs on the WAM's bus; set loop.rate_hz to {int(1 / tick_s)} or less"
    )
