"""A base for drivers with one motor to each joint: gearing, zero, and the switch between idle and drive."""

from abc import abstractmethod

from ..config.devices.motors import MotorsSection
from ..config.errors import InputError
from ..config.rig import Rig
from ..rt_loop.device import Link
from ..rt_loop.faults import Cause, DeviceError
from .budget import give_up_after_s
from .context import DriverContext
from .session import SessionDevice, Steps

WATCHDOG_S = 0.08
"""Cuts a dead loop's drive within 100 ms."""
MIN_TICKS_PER_WATCHDOG = 3


def watchdog_s(rig: Rig) -> float:
    """Only emulated motors may wait longer, as a simulation on a busy machine needs."""
    return max(WATCHDOG_S, rig.loop.overrun_after_ms / 1e3) if rig.simulated else WATCHDOG_S


class MotorsDevice(SessionDevice):
    zeroed = False
    cut_is_due = False
    """Set by `power_off`; `send` clears it once it has told the motors."""

    def __init__(self, section: MotorsSection, context: DriverContext) -> None:
        mechanism = context.rig.mechanism
        if mechanism is None or len(section.ids) != mechanism.joints:
            raise InputError(f"devices.{context.role}.ids needs one entry for each joint of [mechanism].")
        slowest_hz = MIN_TICKS_PER_WATCHDOG / watchdog_s(context.rig)
        if context.rig.loop.rate_hz < slowest_hz:
            raise InputError(f"loop.rate_hz must be at least {slowest_hz:g} to feed the motors' watchdog.")
        self.mechanism = mechanism
        self.ports, self.period_s = context.ports, context.rig.loop.period_s
        self.motor_per_joint = section.motor_per_joint
        self.delays_s = context.rig.link_delays_s()[context.rig.joint_axes]
        self.offsets_rad = list(mechanism.rest_rad)
        """Each joint's angle when its motor reports 0."""
        self.current_a = context.per_axis("current_a")
        self.temperature_c = context.per_axis("temperature_c")
        self.supply_v = context.per_axis("supply_v")
        self._position_rad = context.per_axis("position_rad")
        self._captured_s = context.per_axis("captured_s")
        self._ids = section.ids
        self._motors_heard_s = [self.heard_s] * mechanism.joints
        self.give_up_after_s = give_up_after_s(section)
        self._is_cancelled = False

    @abstractmethod
    def connect(self) -> Steps[None]:
        """Opens the link and leaves every motor idle, with samples flowing."""

    @abstractmethod
    def listen(self) -> None:
        """Takes what has arrived. Runs before each step of the procedures."""

    @abstractmethod
    def idle(self) -> Steps[None]:
        """Runs until power is wanted."""

    @abstractmethod
    def drive(self) -> Steps[None]:
        """Reaches POWERED and watches over the motors. Dropped, wherever it is, by `power_off`."""

    def session(self) -> Steps[None]:
        for _ in self.connect():
            yield
            self.listen()
        self.link = Link.READY
        while True:
            self._is_cancelled = False
            for _ in self.drive() if self.wants_power else self.idle():
                yield
                self.listen()
                self._check_heard()
                if self._is_cancelled:
                    break

    def power_on(self) -> None:
        self.wants_power = self.zeroed and self.link != Link.CONNECTING

    def power_off(self) -> None:
        if self.wants_power:
            self.wants_power = False
            self.cut_is_due = self._is_cancelled = True
            self.link = Link.READY

    def doubt_zero(self) -> None:
        self.zeroed = False

    def publish(self, joint: int, motor_rad: float, captured_s: float) -> None:
        self._position_rad[joint] = motor_rad / self.motor_per_joint[joint] + self.offsets_rad[joint]
        self._captured_s[joint] = captured_s
        self._motors_heard_s[joint] = self.now_s
        self.heard_s = min(self._motors_heard_s)

    def take_as_rest(self, joint: int, motor_rad: float) -> None:
        rest_rad = self.mechanism.rest_rad[joint]
        self.offsets_rad[joint] = rest_rad - motor_rad / self.motor_per_joint[joint]
        self._position_rad[joint] = rest_rad

    def _check_heard(self) -> None:
        if self.silent_s(self.heard_s) > self.give_up_after_s + max(self.delays_s):
            quiet = self._ids[self._motors_heard_s.index(self.heard_s)]
            raise DeviceError(
                f"motor {quiet} has stopped reporting its position. Check its power and cable.",
                Cause.FEEDBACK_LOST,
            )
