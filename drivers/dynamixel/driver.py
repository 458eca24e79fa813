"""Drives Dynamixel servos by current or speed. An exchange is a sync write and a sync read, never awaited.

Sync writes get no reply, so every setting is read back, and some reads fetch the servos' whole state.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence

from ...config.devices.dynamixel import DynamixelSection
from ...config.errors import InputError, Refusal
from ...rt_loop.compiler import Floats
from ...rt_loop.device import Link
from ...rt_loop.faults import Cause, DeviceError
from ..budget import byte_time_s, check_latency_timer, check_load
from ..context import DriverContext
from ..motors import MotorsDevice, watchdog_s
from ..ports import SerialPort
from ..session import Steps
from . import codec
from .codec import MODE, MOTION, RETURN_DELAY, SETTINGS, STATE, TORQUE_ENABLE, WATCHDOG, Item
from .servo import Servo, SpeedServo

USB_LATENCY_S = 0.001
STATE_PERIOD_S = 0.04
ATTEMPTS = 8
REBOOT_S = 1.0
BREAKAWAY_SHARE = 0.75
RAD_PER_COUNT = math.tau / codec.COUNTS_PER_TURN


class DynamixelDriver(MotorsDevice):
    reports_load = True

    def __init__(self, section: DynamixelSection, context: DriverContext) -> None:
        super().__init__(section, context)
        self._section, self._byte_s = section, byte_time_s(section.link)
        self._takes_speeds, self._load_nm = section.command == "speed", context.per_axis("load_nm")
        self._kind = kind = SpeedServo if self._takes_speeds else Servo
        self._servos = [kind(section, joint, nm) for joint, nm in enumerate(self.mechanism.torque_limit_nm)]
        self._watchdog = min(round(watchdog_s(context.rig) / codec.WATCHDOG_UNIT_S), codec.MAX_WATCHDOG)
        self._answer_within_s = self.give_up_after_s * 2 / ATTEMPTS + max(self.delays_s)
        self._by_id = {servo.id: servo for servo in self._servos}
        self._reads = {item: codec.sync_read(item, section.ids) for item in (SETTINGS, STATE, MOTION)}
        zero_goal = self._write_all(kind.GOAL, 0)
        longest_bytes = len(zero_goal + self._reads[STATE]) + len(section.ids) * _reply_bytes(STATE)
        # A cut cannot wait for a quiet line, so it is repeated until any replies must have ended.
        cut = zero_goal + self._write_all(TORQUE_ENABLE, 0)
        self._cut = cut * (1 + math.ceil(len(section.ids) * _reply_bytes(STATE) / len(cut)))
        self._ticks_per_exchange = self._checked_pace(context, longest_bytes * self._byte_s + USB_LATENCY_S)
        self._check_zero_is_unique(context.role)
        if self._takes_speeds:
            self._check_freeze_shows()
        context.per_axis("resolution_rad")[:] = [RAD_PER_COUNT / ratio for ratio in section.gear_ratio]
        self._port: SerialPort | None = None
        self._reader = codec.StatusReader()
        self._ticks_to_wait = 0
        self._state_due_s = -math.inf
        self._setting = b""
        """A sync write that takes the goal's place in the next exchange."""

    def home(self) -> None:
        if self._section.zero_counts:
            raise Refusal("The rig file's zero_counts already zero the servos. Remove it to zero by hand.")
        for servo in self._servos:
            self.take_as_rest(servo.joint, servo.position_rad)
        self.zeroed = True

    def doubt_zero(self) -> None:
        self.zeroed = False
        if self._section.zero_counts:
            self._take_file_zero(self._section.zero_counts)

    def connect(self) -> Steps[None]:
        check_latency_timer(self._section.link)
        self._port = self.ports.open_serial(self._section.link)
        self._reader, self._setting = codec.StatusReader(), b""
        self._port.write(self._write_all(TORQUE_ENABLE, 0))
        for servo in self._servos:
            servo.forget_session()
            if servo.needs_reboot:
                self._port.write(codec.packet(servo.id, codec.REBOOT))
                servo.needs_reboot = False
                yield from self.pause(REBOOT_S)
        yield from self._set(codec.STATUS_RETURN_LEVEL, codec.ANSWER_ALL, SETTINGS, lambda servo: True)
        for servo in self._servos:
            servo.check_settings(self._by_id)
            servo.take_limits()
        yield from self._set(TORQUE_ENABLE, 0, STATE, lambda servo: not servo.state.torque_enable)
        for servo in self._servos:
            self._check_restart(servo)
            servo.check_hardware()
        yield from self._configure()
        if self._section.zero_counts and not self.zeroed:
            self._take_file_zero(self._section.zero_counts)
        self.note = "Dynamixel " + ", ".join(
            f"{servo.id} {servo.MODELS[servo.settings.model]} firmware {servo.settings.firmware}"
            for servo in self._servos
        )

    def idle(self) -> Steps[None]:
        while not self.wants_power:
            if any(servo.state.torque_enable for servo in self._servos):
                yield from self._set(TORQUE_ENABLE, 0, STATE, lambda servo: not servo.state.torque_enable)
            yield

    def drive(self) -> Steps[None]:
        yield from self._zero_goals()
        yield from self._set(TORQUE_ENABLE, 1, STATE, lambda servo: servo.state.torque_enable == 1)
        self.link = Link.POWERED
        while True:
            yield
            for servo in self._servos:
                if not servo.state.torque_enable:
                    raise DeviceError(f"servo {servo.id} has turned its torque off.", Cause.POWER_LOST)

    def constrain(self, effort: Floats) -> None:
        for servo in self._servos:
            if abs(effort[servo.joint]) > servo.limit:
                effort[servo.joint] = math.copysign(servo.limit, effort[servo.joint])

    def send(self, effort: Floats) -> None:
        assert self._port is not None
        self._ticks_to_wait -= 1
        if self.cut_is_due:
            self.cut_is_due, self._setting = False, self._write_all(TORQUE_ENABLE, 0)
            self._ticks_to_wait = self._ticks_per_exchange
            self._port.write(self._cut)
        elif self._ticks_to_wait <= 0:
            self._ticks_to_wait = self._ticks_per_exchange
            goals = itertools.repeat(0)
            if self.link == Link.POWERED:
                goals = map(Servo.goal, self._servos, effort.tolist())
            wants_state = bool(self._setting) or self.now_s >= self._state_due_s
            if wants_state:
                self._state_due_s = self.now_s + STATE_PERIOD_S
            write = self._setting or codec.sync_write(self._kind.GOAL, self._section.ids, goals)
            self._exchange(write, STATE if wants_state else MOTION)

    def listen(self) -> None:
        assert self._port is not None
        if data := self._port.read():
            for servo_id, error, reply in self._reader.feed(data):
                if servo := self._by_id.get(servo_id):
                    self._take(servo, reply)
                    if error & codec.ALERT:
                        self._state_due_s = -math.inf
            self.bad_frames += self._reader.bad_packets
            self._reader.bad_packets = 0

    def hang_up(self) -> None:
        if self._port is not None:
            with contextlib.suppress(DeviceError):
                self._port.write(self._cut)
            self._port.close()
        self._port = None

    def _checked_pace(self, context: DriverContext, exchange_s: float) -> int:
        role, loop_hz = context.role, context.rig.loop.rate_hz
        rate_hz = self._section.rate_hz or loop_hz
        check_load(exchange_s * rate_hz, role, rate_hz, f"Raise link.baud or lower devices.{role}.rate_hz")
        ticks = round(loop_hz / rate_hz)
        if not math.isclose(ticks * rate_hz, loop_hz):
            raise InputError(f"devices.{role}.rate_hz must divide loop.rate_hz, {loop_hz:g}.")
        if self._section.stale_after_ms <= 3e3 / rate_hz:
            raise InputError(
                f"devices.{role}.stale_after_ms must exceed three exchanges, {3e3 / rate_hz:g} ms."
            )
        return ticks

    def _check_zero_is_unique(self, role: str) -> None:
        limits = zip(self.mechanism.position_min_rad, self.mechanism.position_max_rad, strict=True)
        spans_rad = [
            (high - low) * ratio for (low, high), ratio in zip(limits, self._section.gear_ratio, strict=True)
        ]
        if self._section.zero_counts and max(spans_rad) >= math.tau:
            raise InputError(
                f"devices.{role}.zero_counts: a servo forgets whole turns, and one turns more than once "
                "between its joint's limits. Remove zero_counts and use `gazed home`."
            )

    def _check_freeze_shows(self) -> None:
        """Behind a frozen encoder a servo's own loop runs away, and only its load shows that."""
        assert self._section.stall_torque_nm
        limits_nm, breakaways_nm = self.mechanism.torque_limit_nm, self.mechanism.breakaway_nm
        for j, (stall_nm, ratio) in enumerate(
            zip(self._section.stall_torque_nm, self._section.gear_ratio, strict=True)
        ):
            most_nm = BREAKAWAY_SHARE * min(limits_nm[j], stall_nm * ratio)
            if not breakaways_nm or breakaways_nm[j] > most_nm:
                raise InputError(
                    f"mechanism.breakaway_nm must be at most {most_nm:.3g} for joint {j + 1}, within what "
                    "its servo can exert. Otherwise a frozen encoder would go unseen."
                )

    def _configure(self) -> Steps[None]:
        for servo in self._servos:
            yield from self._store(servo, RETURN_DELAY, "return_delay", 0)
            # Either would turn the torque on unasked; at power-up, with the goal at the current limit.
            drive_mode = servo.settings.drive_mode & ~codec.TORQUE_ON_BY_GOAL
            yield from self._store(servo, codec.DRIVE_MODE, "drive_mode", drive_mode)
            yield from self._store(servo, codec.STARTUP, "startup", 0)
            yield from self._store(servo, MODE, "mode", servo.MODE)
        # A tripped watchdog refuses goals, and a change of mode leaves the goal at the current limit.
        yield from self._set(WATCHDOG, 0, STATE, lambda servo: servo.state.watchdog == 0)
        yield from self._zero_goals()
        for servo in self._servos:
            for item, name, value in servo.ram_settings():
                yield from self._store(servo, item, name, value, STATE)
        yield from self._set(WATCHDOG, self._watchdog, STATE, lambda s: s.state.watchdog == self._watchdog)

    def _zero_goals(self) -> Steps[None]:
        yield from self._set(self._kind.GOAL, 0, STATE, lambda servo: servo.holds_no_goal())

    def _store(self, servo: Servo, item: Item, name: str, value: int, read: Item = SETTINGS) -> Steps[None]:
        """EEPROM wears, so only what differs is written."""

        def holds(each: Servo) -> bool:
            return (
                each is not servo or getattr(servo.state if read is STATE else servo.settings, name) == value
            )

        if not holds(servo):
            yield from self._set(item, value, read, holds, [servo.id])

    def _set(
        self, item: Item, value: int, read: Item, holds: Callable[[Servo], bool], ids: Sequence[int] = ()
    ) -> Steps[None]:
        """Writes a value to these servos, or to all, until a later read shows that it holds."""
        since_s, waiting = self.now_s, self._servos
        for _ in range(ATTEMPTS):
            self._setting = codec.sync_write(item, ids or self._section.ids, itertools.repeat(value))
            if self.link == Link.CONNECTING:
                self._exchange(self._setting, read)
            until_s = self.now_s + self._answer_within_s
            while self.now_s < until_s:
                yield
                waiting = [s for s in self._servos if s.reported_s[read] < since_s or not holds(s)]
                if not waiting and not self._setting:
                    return
        servo = (waiting or self._servos)[0]
        if servo.reported_s[read] < since_s:
            raise DeviceError(
                f"servo {servo.id} does not answer at {self._section.link.baud} baud. "
                "Check its power, id, protocol (2.0) and baud rate (57600 from the factory).",
                Cause.FEEDBACK_LOST,
            )
        raise DeviceError(f"servo {servo.id} does not accept {value} at address {item.address}.")

    def _write_all(self, item: Item, value: int) -> bytes:
        return codec.sync_write(item, self._section.ids, itertools.repeat(value))

    def _exchange(self, write: bytes, read: Item) -> None:
        assert self._port is not None
        request, self._setting = write + self._reads[read], b""
        self._port.write(request)
        answered_s = asked_s = self.now_s + len(request) * self._byte_s
        for servo in self._servos:
            answered_s += _reply_bytes(read) * self._byte_s
            servo.requests.append((answered_s + self.delays_s[servo.joint], asked_s))

    def _take(self, servo: Servo, reply: bytes) -> None:
        asked_s = servo.asked_s(self.now_s)
        if asked_s == -math.inf:
            asked_s = self.now_s - self.delays_s[servo.joint]
        if len(reply) == MOTION.layout.size:
            current, position = MOTION.layout.unpack(reply)
            self._take_motion(servo, current, position, asked_s)
        elif len(reply) == STATE.layout.size:
            servo.state = state = codec.State(*STATE.layout.unpack(reply))
            servo.reported_s[STATE] = asked_s
            self.supply_v[servo.joint] = state.voltage * codec.VOLTS_PER_UNIT
            self.temperature_c[servo.joint] = state.temperature_c
            if self.link != Link.CONNECTING:
                self._check_state(servo)
            self._take_motion(servo, state.current, state.position, asked_s)
        elif len(reply) == SETTINGS.layout.size:
            servo.settings = codec.Settings(*SETTINGS.layout.unpack(reply))
            servo.reported_s[SETTINGS] = asked_s
        elif self.link != Link.CONNECTING:
            self.bad_frames += 1

    def _take_motion(self, servo: Servo, current: int, position: int, asked_s: float) -> None:
        servo.position_rad = position * RAD_PER_COUNT
        self.current_a[servo.joint] = current_a = servo.a_per_unit * current
        if self._takes_speeds:
            self._load_nm[servo.joint] = servo.nm_per_a * current_a
        self.publish(servo.joint, servo.position_rad, asked_s)

    def _check_state(self, servo: Servo) -> None:
        self._check_restart(servo)
        servo.check_hardware()
        if servo.state.watchdog != self._watchdog:
            is_tripped = servo.state.watchdog == codec.WATCHDOG_TRIPPED
            event = "was stopped by its watchdog" if is_tripped else "has restarted"
            raise DeviceError(f"servo {servo.id} {event}. Check its power and cable.")

    def _check_restart(self, servo: Servo) -> None:
        """The watchdog is never left off, so a servo without one has restarted and forgotten whole turns."""
        if servo.state.watchdog == 0:
            self.zeroed = False

    def _take_file_zero(self, zero_counts: list[int]) -> None:
        for servo, counts in zip(self._servos, zero_counts, strict=True):
            joint, ratio = servo.joint, self.motor_per_joint[servo.joint]
            middle_rad = (self.mechanism.position_min_rad[joint] + self.mechanism.position_max_rad[joint]) / 2
            from_middle_rad = servo.position_rad - counts * RAD_PER_COUNT - middle_rad * ratio
            angle_rad = middle_rad + math.remainder(from_middle_rad, math.tau) / ratio
            self.offsets_rad[joint] = angle_rad - servo.position_rad / ratio
            self.publish(joint, servo.position_rad, servo.reported_s[STATE])
        self.zeroed = True


def _reply_bytes(item: Item) -> int:
    return codec.STATUS_OVERHEAD_BYTES + item.layout.size
