"""ODrive axes on a CAN bus, firmware 0.5.6 or 0.6, with the habits that catch a driver out."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from ..world import CanFrame, Emulator
from .shaft import Shaft, clamp, post

VERSION, HEARTBEAT, ESTOP, ERROR, NODE_ID, STATE, ESTIMATES = 0x00, 0x01, 0x02, 0x03, 0x06, 0x07, 0x09
MODE, TORQUE, LIMITS, IQ, TEMPERATURE, REBOOT, BUS, CLEAR = 0x0B, 0x0E, 0x0F, 0x14, 0x15, 0x16, 0x17, 0x18
IDLE, INDEX_SEARCH, OFFSET_CALIBRATION, CLOSED_LOOP = 1, 6, 7, 8
TORQUE_CONTROL, POSITION_CONTROL = 1, 3
DISARMED, NOT_CALIBRATED = 3, 14
ERROR_BITS = {
    "0.5.6": {"watchdog": 0x800, "estop": 0x4000, "overspeed": 0x200, "state": 0x1},
    "0.6": {"watchdog": 0x1000000, "estop": 0x2000000, "overspeed": 0x8000, "hot": 0x2000, "supply": 0x200},
}
MOTOR_FAILED = 0x40
MOTOR_ERROR_BITS = {"hot": 1 << 18, "supply": 1 << 24, "phase": 1 << 26}
"""0.5.6 keeps these in the motor's own error word. Its heartbeat says only MOTOR_FAILED."""
TRIP_C, LOWEST_SUPPLY_V = 125.0, 8.0
CALIBRATION_S, CALIBRATION_RAD = 2.0, 0.3
POLE_PAIRS, LOCK_IN_SHARE = 7, 0.3
FRAME_BITS = 125
OVERSPEED = 1.2
POSITION_GAIN = 20.0
BOOT_S = 0.8
MILLISECOND_S = 1e-3 * (1 + 50e-6)
"""By the board's clock."""


@dataclass
class AxisConfig:
    """What is set over USB. The defaults are the factory's."""

    firmware: str = "0.6"
    enable_watchdog: bool = False
    watchdog_timeout_s: float = 0.0
    heartbeat_rate_ms: int = 100
    encoder_rate_ms: int = 10
    torque_constant_nm_a: float = 0.04
    current_limit_a: float = 10.0
    enable_torque_mode_vel_limit: bool = True
    vel_limit_turns_s: float = 2.0
    vel_gain: float = 1 / 6
    gimbal_resistance_ohm: float = 0.0
    """With the gimbal motor type, what should be a current is applied as a voltage."""
    counts_per_turn: int = 16384
    is_calibrated: bool = True
    direction: int = 1
    """What calibration found: -1 where the phases turn the motor against the encoder's count."""
    boot_calibration: int | None = None
    """The state that an encoder which is not absolute has to go through after every boot."""
    calibrates_at_startup: bool = False


class OdriveAxis:
    def __init__(self, node: int, shaft: Shaft, config: AxisConfig, delay_s: float = 0.0) -> None:
        self.node, self.config, self.delay_s = node, config, delay_s
        self.supply_v, self.temperature_c = 24.0, 35.0
        self.motor_is_unplugged = False
        self._shaft = shaft
        self.boot(0.0, after_s=0.0)

    def boot(self, now_s: float, after_s: float = BOOT_S) -> None:
        self.state, self.control_mode = IDLE, POSITION_CONTROL
        self.error = self.motor_error = self._result = 0
        self._knows_phase = self.config.boot_calibration is None
        self.input_torque_nm = self._setpoint_a = self._held_rad = 0.0
        self.awake_s = self._fed_s = now_s + after_s
        self._has_estimates = False
        self._boot_rad = self._shaft.angle_rad(now_s) - 1.0
        # Each axis's cyclic messages have a phase of their own.
        phase_s = (0.37e-3 * (self.node + 1)) % 1e-3
        self.due_s = {ESTIMATES: self.awake_s + phase_s, HEARTBEAT: self.awake_s + 9e-3 + phase_s}
        self._entered_s = self.awake_s
        if self.config.calibrates_at_startup and self.config.boot_calibration:
            self._enter(self.config.boot_calibration, self.awake_s)

    def fail(self, reason: str) -> None:
        if self.config.firmware == "0.5.6" and reason in MOTOR_ERROR_BITS:
            self.error |= MOTOR_FAILED
            self.motor_error |= MOTOR_ERROR_BITS[reason]
        else:
            self.error |= ERROR_BITS[self.config.firmware].get(reason, 0)
        if self.state != IDLE:
            self.state, self._result = IDLE, DISARMED

    def clear_errors(self, now_s: float) -> None:
        self.error, self.motor_error, self._fed_s = 0, 0, now_s

    def feed(self, command: int, now_s: float) -> None:
        if command == TORQUE or self.config.firmware == "0.5.6":
            self._fed_s = now_s

    def obey(self, command: int, data: bytes, now_s: float) -> None:
        word = int.from_bytes(data[:4], "little")
        if command == TORQUE and len(data) >= 4:
            (self.input_torque_nm,) = struct.unpack_from("<f", data)
        elif command == STATE:
            self._enter(word, now_s)
        elif command == MODE:
            self.control_mode = word
        elif command == LIMITS and len(data) == 8:
            self.config.vel_limit_turns_s, self.config.current_limit_a = struct.unpack("<ff", data)
        elif command == ESTOP:
            self.fail("estop")
        elif command == REBOOT:
            self.boot(now_s)
        elif command == NODE_ID and self.config.firmware == "0.5.6":
            self.node = word

    def report(self, command: int, now_s: float) -> bytes | None:
        is_0_6 = self.config.firmware == "0.6"
        if command == ESTIMATES:
            if not self._has_estimates:
                return bytes(8)
            counts = self.config.counts_per_turn
            turns = round((self._shaft.angle_rad(now_s) - self._boot_rad) / math.tau * counts) / counts
            return struct.pack("<ff", turns, self._shaft.speed_rad_s / math.tau)
        if command == HEARTBEAT:
            motor_flag = self.motor_is_unplugged or self.motor_error > 0
            flags = (self._result, 0, 0) if is_0_6 else (motor_flag, 0, 0x80)
            return struct.pack("<I4B", self.error, self.state, *flags)
        if command == IQ:
            iq_a, ohms = self.config.direction * self._setpoint_a, self.config.gimbal_resistance_ohm
            return struct.pack("<ff", 0.0, iq_a / ohms) if ohms else struct.pack("<ff", iq_a, iq_a)
        if command == BUS:
            return struct.pack("<ff", self.supply_v, 0.0)
        if command == ERROR:
            return (
                struct.pack("<II", self.error, self.error)
                if is_0_6
                else self.motor_error.to_bytes(8, "little")
            )
        if command == TEMPERATURE and is_0_6:
            return struct.pack("<ff", self.temperature_c, math.nan)
        return bytes([2, 4, 4, 58, 0, 6, 10, 0]) if command == VERSION and is_0_6 else None

    def drive(self, now_s: float) -> None:
        config = self.config
        if config.enable_watchdog and now_s - self._fed_s > config.watchdog_timeout_s:
            self.fail("watchdog")
        if self.temperature_c > TRIP_C or self.supply_v < LOWEST_SUPPLY_V:
            self.fail("hot" if self.temperature_c > TRIP_C else "supply")
        if self.motor_is_unplugged:
            self.state = IDLE
        current_a, limit_a = 0.0, config.current_limit_a
        if self.state == CLOSED_LOOP:
            turns_s = self._shaft.speed_rad_s / math.tau
            if abs(turns_s) > OVERSPEED * config.vel_limit_turns_s:
                self.fail("overspeed")
            else:
                current_a = self._wanted_nm(turns_s, now_s) / config.torque_constant_nm_a
        elif self.state != IDLE and now_s >= self.awake_s:
            current_a = LOCK_IN_SHARE * limit_a * self._calibrate(now_s)
        self._setpoint_a = (
            current_a if -limit_a <= current_a <= limit_a else math.copysign(limit_a, current_a)
        )
        torque_nm = self._setpoint_a / (config.gimbal_resistance_ohm or 1.0) * config.torque_constant_nm_a
        self._shaft.apply(torque_nm, self.state != IDLE)

    def _calibrate(self, now_s: float) -> float:
        """The field turns in open loop: out to the index, or out and back. Returns the share that pulls."""
        done = (now_s - self._entered_s) / CALIBRATION_S
        if done >= 1:
            self._knows_phase |= self.config.boot_calibration in (self.state, INDEX_SEARCH)
            self.state = IDLE
            return 0.0
        field_rad = CALIBRATION_RAD * (done if self.state == INDEX_SEARCH else 1 - abs(2 * done - 1))
        return math.sin(POLE_PAIRS * (self._held_rad - field_rad - self._shaft.angle_rad(now_s)))

    def _wanted_nm(self, turns_s: float, now_s: float) -> float:
        gain, limit = self.config.vel_gain, self.config.vel_limit_turns_s
        if self.control_mode != TORQUE_CONTROL:
            error_turns = (self._held_rad - self._shaft.angle_rad(now_s)) / math.tau
            return self.input_torque_nm + gain * (POSITION_GAIN * error_turns - turns_s)
        if self.config.enable_torque_mode_vel_limit:
            return clamp(self.input_torque_nm, (-limit - turns_s) * gain, (limit - turns_s) * gain)
        return self.input_torque_nm

    def _enter(self, state: int, now_s: float) -> None:
        """Any request ends the state before it, and so aborts a calibration."""
        self.state = IDLE
        if state not in (INDEX_SEARCH, OFFSET_CALIBRATION, CLOSED_LOOP):
            return
        if not self.config.is_calibrated:
            self.fail("state")
            self._result = NOT_CALIBRATED
        elif state == CLOSED_LOOP and not self._knows_phase:
            # 0.5.6 connects its estimates first, and then finds that it cannot commutate.
            self._has_estimates = self.config.firmware == "0.5.6"
            self.fail("phase")
            self._result = NOT_CALIBRATED
        elif not self.error:
            self.state, self._result, self._entered_s = state, 0, now_s
            self._has_estimates |= state == CLOSED_LOOP
            self._held_rad = self._shaft.angle_rad(now_s)


class OdriveEmulator(Emulator[CanFrame]):
    def __init__(self, axes: Sequence[OdriveAxis], bitrate_bit_s: int, step_s: float) -> None:
        super().__init__()
        self.axes = axes
        self._frame_s, self._step_s = FRAME_BITS / bitrate_bit_s, step_s

    def power_cycle(self, now_s: float) -> None:
        for axis in self.axes:
            axis.boot(now_s)

    def receive(self, packet: CanFrame, now_s: float) -> None:
        node, command = packet.can_id >> 5, packet.can_id & 0x1F
        for axis in self.axes:
            if axis.node == node and now_s >= axis.awake_s:
                axis.feed(command, now_s)
                if packet.is_remote or not packet.data:
                    self._send(axis, command, now_s + self._frame_s)
                if packet.is_remote:
                    continue
                axis.obey(command, packet.data, now_s)
                if command == CLEAR:
                    for cleared in self.axes if axis.config.firmware == "0.5.6" else [axis]:
                        cleared.clear_errors(now_s)

    def advance(self, now_s: float) -> None:
        until_s = now_s + self._step_s
        for axis in self.axes:
            axis.drive(now_s)
            config, due_s = axis.config, axis.due_s
            while due_s[ESTIMATES] < until_s and config.encoder_rate_ms:
                self._send(axis, ESTIMATES, due_s[ESTIMATES])
                due_s[ESTIMATES] += config.encoder_rate_ms * MILLISECOND_S
            while due_s[HEARTBEAT] < until_s and config.heartbeat_rate_ms:
                self._send(axis, HEARTBEAT, due_s[HEARTBEAT])
                due_s[HEARTBEAT] += config.heartbeat_rate_ms * MILLISECOND_S

    def _send(self, axis: OdriveAxis, command: int, now_s: float) -> None:
        if data := axis.report(command, now_s):
            post(self.outbox, now_s + self._frame_s + axis.delay_s, CanFrame(axis.node << 5 | command, data))
