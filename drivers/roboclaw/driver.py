"""Drives two wheels through a RoboClaw. A poll goes out with a tick's duty and is read on a later tick."""

import contextlib
import itertools
import math
from collections import deque
from typing import NamedTuple

from ...config.devices.roboclaw import RoboclawSection
from ...config.errors import InputError
from ...rt_loop.compiler import Floats
from ...rt_loop.device import Link
from ...rt_loop.faults import Cause, DeviceError
from ..context import DriverContext
from ..ports import LinkDown, SerialPort
from ..session import SessionDevice, Steps
from . import codec
from .codec import Command
from .exchange import Exchange, wire_time_s
from .setup import SERIAL_TIMEOUT_S, Setup, check_timeout

MAX_BAUD = 460_800
MAX_WIRE_SHARE = 0.7  # The rest is for the firmware's turnaround, which is not published.
BATTERY_FILTER_GAIN = 0.5
MAX_LOST_WRITES = 4  # In a row. Reads may feed the board's watchdog meanwhile, so this must be short.
DUTY_TOLERANCE = 0.05 * codec.FULL_DUTY
MAX_WRONG_DUTIES = 5
JUMP_OVER_SPEED_LIMIT = 10.0
STOPPED = (0, 0)


class _Channel(NamedTuple):
    wheel: int
    motor_sign: int
    rad_per_count: float


class RoboclawDriver(SessionDevice):
    def __init__(self, section: RoboclawSection, context: DriverContext) -> None:
        rig, address = context.rig, section.address
        assert rig.chassis is not None
        self._section, self._context, self.period_s = section, context, rig.loop.period_s
        self._ticks_per_poll = rig.drive.ticks_per_step(rig.loop)
        self._poll_period_s = self._ticks_per_poll * rig.loop.period_s
        self._jump_rad_s = JUMP_OVER_SPEED_LIMIT * rig.chassis.speed_limit_rad_s
        self._delays_s = rig.link_delays_s()[rig.wheel_axes]
        self._tick_index = context.ticks["index"]
        self._captured_s, self._position_rad, self._current_a, self._supply_v = map(
            context.per_axis, ("captured_s", "position_rad", "current_a", "supply_v")
        )
        self._angles_rad = [0.0, 0.0]
        """Not summed in the tick record, where the limits overwrite a wild sample."""
        count_rad = math.tau / section.counts_per_turn
        context.per_axis("resolution_rad")[:] = count_rad
        wheels = [
            _Channel(wheel, -1 if w.motor_reversed else 1, -count_rad if w.encoder_reversed else count_rad)
            for wheel, w in enumerate((section.right, section.left))
        ]
        self._channels = wheels if section.right_channel == 1 else wheels[::-1]
        self._encoders, self._currents, self._battery = (
            codec.read(address, command) for command in (Command.ENCODERS, Command.CURRENTS, Command.BATTERY)
        )
        self._stop = codec.write(address, Command.SET_DUTIES, *STOPPED)
        self._port: SerialPort | None = None
        self._check_budget()

    def session(self) -> Steps[None]:
        section = self._section
        self._port = self._context.ports.open_serial(section.link)
        version, self._status_format = yield from Setup(self, self._port, section).run()
        status = codec.read(section.address, Command.STATUS, self._status_format.layout)
        duties, timeout = (codec.read(section.address, c) for c in (Command.DUTIES, Command.TIMEOUT))
        self._checks = itertools.cycle((status, duties, status, timeout))
        self._exchange = Exchange(self._port, section.link.baud)
        self._counts: tuple[int, ...] | None = None
        self._sampled_s = self._answered_s = self.now_s
        self._duties = deque[tuple[int, int]]([STOPPED] * 3, maxlen=3)
        self._sent_v = [0.0, 0.0]
        self._battery_v = 0.0
        self._status: int | None = None
        self._poll_slot = -1
        self._lost_writes_in_a_row = self._wrong_duties = 0
        while self._status is None:
            self._transmit(STOPPED)
            yield
            self._collect()
        self.note = version
        while True:
            self.link = Link.POWERED if self.wants_power else Link.READY
            yield
            self._collect()

    def constrain(self, effort: Floats) -> None:
        """Leaves the voltage that the motors will really get, so that a learner trains on it."""
        if self.link != Link.POWERED:
            return
        for wheel, voltage_v in enumerate(effort.tolist()):
            if self._exchange.unanswered:
                effort[wheel] = self._sent_v[wheel]
            elif abs(voltage_v) > self._battery_v:
                effort[wheel] = math.copysign(self._battery_v, voltage_v)

    def send(self, effort: Floats) -> None:
        if self.link != Link.POWERED:
            self._sent_v = [0.0, 0.0]
            self._transmit(STOPPED)
        elif not self._exchange.unanswered:
            volts = effort.tolist()
            if volts == self._sent_v and self._slot() == self._poll_slot:
                return
            self._sent_v = volts
            m1, m2 = (c.motor_sign * codec.duty(volts[c.wheel], self._battery_v) for c in self._channels)
            self._transmit((m1, m2))

    def power_off(self) -> None:
        super().power_off()
        if self.link == Link.POWERED:
            self.link = Link.READY

    def hang_up(self) -> None:
        if self._port is not None:
            with contextlib.suppress(LinkDown):
                self._port.write(self._stop.packet)
            self._port.close()
            self._port = None

    def _slot(self) -> int:
        return int(self._tick_index[0]) // self._ticks_per_poll

    def _transmit(self, duties: tuple[int, int]) -> None:
        """Polls once a wheel period, and always with a duty, so that no read alone feeds the watchdog."""
        changed = duties != self._duties[-1]
        slot = self._slot()
        if self._exchange.unanswered:
            if not changed:  # Only a cut gets here with a change, and it waits for nothing.
                return
            requests = [self._stop]
        elif slot != self._poll_slot or self.link == Link.CONNECTING:
            self._poll_slot = slot
            write = codec.write(self._section.address, Command.SET_DUTIES, *duties)
            requests = [self._encoders, self._currents, write, self._battery, next(self._checks)]
            if changed and self.link != Link.POWERED:
                # After a stall, any other packet would revive the duty that the board's watchdog had cut.
                requests.insert(0, requests.pop(requests.index(write)))
        elif changed:
            requests = [codec.write(self._section.address, Command.SET_DUTIES, *duties)]
        else:
            return
        self._duties.append(duties)
        self._exchange.start(requests, self._context.clock.now())

    def _collect(self) -> None:
        exchange = self._exchange
        for request, fields in exchange.replies():
            self._TAKERS[request.command](self, *fields)
        if not exchange.has_failed(self.now_s):
            return
        self.bad_frames += 1
        if self._sampled_s == exchange.sent_s and any(r.reply_layout is None for r in exchange.unanswered):
            self._note_lost_write()
        exchange.unanswered.clear()
        silent_s = self.silent_s(self._answered_s)
        if silent_s > self._section.stale_after_ms / 1e3:
            raise LinkDown(
                f"no whole answer from the RoboClaw for {1e3 * silent_s:.0f} ms. Check its power and cable; "
                "if motor noise upsets USB, use its UART."
            )

    def _take_counts(self, *counts: int) -> None:
        sampled_s = self._exchange.sent_s
        jump_rad = self._jump_rad_s * max(sampled_s - self._sampled_s, self._poll_period_s)
        for channel, earlier, later in zip(self._channels, self._counts or counts, counts, strict=True):
            turned_rad = channel.rad_per_count * codec.counts_between(earlier, later)
            if abs(turned_rad) > jump_rad:
                raise DeviceError(
                    f"a RoboClaw encoder jumped by {turned_rad:.3g} rad. Check its supply for brown-outs, "
                    "and devices.wheels.counts_per_turn."
                )
            self._angles_rad[channel.wheel] += turned_rad
            self._position_rad[channel.wheel] = self._angles_rad[channel.wheel]
            self._captured_s[channel.wheel] = sampled_s - self._delays_s[channel.wheel]
        self._counts, self._sampled_s, self.heard_s = counts, sampled_s, self.now_s

    def _take_currents(self, *readings: int) -> None:
        # They were read just before this poll's duty was written.
        for channel, reading, duty in zip(self._channels, readings, self._duties[-2], strict=True):
            sign = -1 if self._section.current_sign == "power" and duty < 0 else 1
            self._current_a[channel.wheel] = channel.motor_sign * sign * reading * codec.AMPS_PER_COUNT

    def _take_ack(self) -> None:
        self._lost_writes_in_a_row = 0

    def _note_lost_write(self) -> None:
        self._lost_writes_in_a_row += 1
        if self._lost_writes_in_a_row >= MAX_LOST_WRITES:
            raise DeviceError(
                "the RoboClaw answers reads but acknowledges no duty. Check its cable and baud."
            )

    def _take_battery(self, reading: int) -> None:
        gain = BATTERY_FILTER_GAIN if self._battery_v else 1.0
        self._battery_v += gain * (reading * codec.VOLTS_PER_COUNT - self._battery_v)
        self._supply_v.fill(self._battery_v)

    def _take_status(self, status: int) -> None:
        self._status, self._answered_s = status, self.now_s
        if status and (errors := [e for bit, e in self._status_format.errors.items() if status >> bit & 1]):
            cause = Cause.POWER_LOST if codec.E_STOP in errors else Cause.DEVICE_FAULT
            raise DeviceError(f"the RoboClaw reports: {', '.join(errors)}. Clear that first.", cause)

    def _take_timeout(self, steps: int) -> None:
        self._answered_s = self.now_s
        check_timeout(steps)

    def _take_applied_duties(self, *applied: int) -> None:
        self._answered_s = self.now_s
        obeyed = all(
            min(sent) - DUTY_TOLERANCE <= duty <= max(sent) + DUTY_TOLERANCE
            for duty, sent in zip(applied, zip(*self._duties, strict=True), strict=True)
        )
        # A board that warns, of too much current say, has reason to hold back.
        self._wrong_duties = 0 if obeyed or self._status else self._wrong_duties + 1
        if self._wrong_duties >= MAX_WRONG_DUTIES:
            raise DeviceError(
                "the RoboClaw does not apply the duty that it is sent. "
                "Raise its default acceleration and deceleration to the maximum in Motion Studio."
            )

    _TAKERS = {  # noqa: RUF012
        Command.ENCODERS: _take_counts,
        Command.CURRENTS: _take_currents,
        Command.SET_DUTIES: _take_ack,
        Command.BATTERY: _take_battery,
        Command.STATUS: _take_status,
        Command.TIMEOUT: _take_timeout,
        Command.DUTIES: _take_applied_duties,
    }

    def _check_budget(self) -> None:
        section, period_ms = self._section, 1e3 * self._poll_period_s
        baud = section.link.baud
        longest_check = codec.read(section.address, Command.DUTIES)
        poll = [self._encoders, self._currents, self._stop, self._battery, longest_check]
        wire_ms = 1e3 * wire_time_s(poll, baud)
        if baud > MAX_BAUD:
            raise InputError(f"devices.wheels.link.baud: a RoboClaw takes at most {MAX_BAUD}. Lower it.")
        if wire_ms > MAX_WIRE_SHARE * period_ms:
            raise InputError(
                f"a RoboClaw poll takes {wire_ms:.1f} ms at {baud} baud, over {MAX_WIRE_SHARE:.0%} of the "
                f"wheels' {period_ms:g} ms period. Raise devices.wheels.link.baud or lower drive.rate_hz."
            )
        if 2 * self._poll_period_s > SERIAL_TIMEOUT_S:
            raise InputError(
                f"the RoboClaw's {SERIAL_TIMEOUT_S:g} s watchdog needs a poll at least twice as often. "
                f"Raise loop.rate_hz and drive.rate_hz to {2 / SERIAL_TIMEOUT_S:g} or more."
            )
        if section.stale_after_ms < 2 * period_ms:
            raise InputError(f"devices.wheels.stale_after_ms must span two polls, {2 * period_ms:g} ms.")
