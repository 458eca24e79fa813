"""One Dynamixel X-series servo: its control table, and what follows from it."""

import math
import struct

from .shaft import Shaft, clamp
from .speed_loop import SpeedLoop

MODEL, FIRMWARE, ID, RETURN_DELAY, MODE, HOMING_OFFSET, CURRENT_LIMIT, SHUTDOWN = 0, 6, 7, 9, 11, 20, 38, 63
DRIVE_MODE, SECONDARY_ID, PWM_LIMIT, VELOCITY_LIMIT, STARTUP = 10, 12, 36, 44, 60
GOAL_PWM, GOAL_VELOCITY, PROFILE_ACCELERATION = 100, 104, 108
TORQUE, STATUS_LEVEL, HARDWARE_ERROR, WATCHDOG, GOAL_CURRENT = 64, 68, 70, 98, 102
TICK, CURRENT, VELOCITY, POSITION, VOLTAGE, TEMPERATURE = 120, 126, 128, 132, 144, 146
TABLE_BYTES = 147
RANGE_ERROR, LENGTH_ERROR, LIMIT_ERROR, ACCESS_ERROR = 4, 5, 6, 7
OVERHEATING, OVERLOAD = 0x04, 0x20
CURRENT_MODE, VELOCITY_MODE, POSITION_MODE = 0, 1, 3
XM430_W350, XD430_T350, XL430 = 1020, 1001, 1060
SLAVE, TIME_PROFILE, TORQUE_ON_BY_GOAL = 0x02, 0x04, 0x08
TORQUE_ON_AT_STARTUP = 0x01

COUNTS_PER_RAD = 4096 / math.tau
AMPERES_PER_UNIT = 0.00269
RAD_S_PER_UNIT = 0.02397
STALL_A, NO_LOAD_RAD_S = 2.3, 4.82
XL430_NO_LOAD_RAD_S, FULL_PWM, FULL_LOAD = 6.39, 885, 1000
RAD_S2_PER_UNIT = 0.3745
HOLDING_A_RAD = 10.0
OVERLOAD_A, OVERLOAD_AFTER_S = 0.9, 5.0
WATCHDOG_UNIT_S = 0.02
BOOT_S = 0.4

_WRITABLE = {
    ID: "B",
    RETURN_DELAY: "B",
    DRIVE_MODE: "B",
    MODE: "B",
    SECONDARY_ID: "B",
    HOMING_OFFSET: "i",
    CURRENT_LIMIT: "H",
    STARTUP: "B",
    SHUTDOWN: "B",
    TORQUE: "B",
    STATUS_LEVEL: "B",
    WATCHDOG: "b",
    PWM_LIMIT: "H",
    VELOCITY_LIMIT: "I",
    GOAL_PWM: "h",
    GOAL_CURRENT: "h",
    GOAL_VELOCITY: "i",
    PROFILE_ACCELERATION: "I",
}
_READ_ONLY = {MODEL: "H", FIRMWARE: "B", HARDWARE_ERROR: "B", TICK: "H", CURRENT: "h", VELOCITY: "i"}
_READ_ONLY |= {POSITION: "i", VOLTAGE: "H", TEMPERATURE: "B"}
_ITEMS = {address: struct.Struct("<" + code) for address, code in (_WRITABLE | _READ_ONLY).items()}
_GOAL_LIMITS = {GOAL_PWM: PWM_LIMIT, GOAL_CURRENT: CURRENT_LIMIT, GOAL_VELOCITY: VELOCITY_LIMIT}
_WATCHDOG_AND_GOALS = struct.Struct("<bxhhiI").unpack_from


class EmulatedServo:
    """Starts with the factory's settings, apart from its id. Index it by address."""

    def __init__(
        self,
        servo_id: int,
        shaft: Shaft,
        torque_constant_nm_a: float,
        zero_counts: int,
        delay_s: float = 0.0,
        speed_loop: SpeedLoop | None = None,
    ) -> None:
        self.delay_s, self.speed_loop = delay_s, speed_loop
        self._shaft, self._torque_constant_nm_a, self._zero_counts = shaft, torque_constant_nm_a, zero_counts
        self._table = bytearray(TABLE_BYTES)
        self._current_a = self._profile_rad_s = self._driven_s = 0.0
        eeprom = {MODEL: XM430_W350, FIRMWARE: 45, ID: servo_id, RETURN_DELAY: 250, MODE: POSITION_MODE}
        eeprom |= {PWM_LIMIT: FULL_PWM, VELOCITY_LIMIT: 265}
        for address, value in (eeprom | {SECONDARY_ID: 255, CURRENT_LIMIT: 1193, SHUTDOWN: 52}).items():
            self[address] = value
        self.eeprom_writes = 0
        self.boot(0.0, after_s=0.0)

    def __getitem__(self, address: int) -> int:
        return _ITEMS[address].unpack_from(self._table, address)[0]

    def __setitem__(self, address: int, value: int) -> None:
        _ITEMS[address].pack_into(self._table, address, value)

    def boot(self, now_s: float, after_s: float = BOOT_S) -> None:
        self._table[TORQUE:] = bytes(TABLE_BYTES - TORQUE)
        self[STATUS_LEVEL], self[VOLTAGE], self[TEMPERATURE] = 2, 120, 35
        self[GOAL_CURRENT], self[TORQUE] = self[CURRENT_LIMIT], self[STARTUP] & TORQUE_ON_AT_STARTUP
        self[GOAL_PWM] = self[PWM_LIMIT]
        self.awake_s = self.fed_s = self._relaxed_s = now_s + after_s
        self._held_rad = 0.0
        self._forgotten_counts = self._counts(now_s) // 4096 * 4096

    def fail(self, hardware_error: int) -> None:
        self[HARDWARE_ERROR] |= hardware_error
        if hardware_error & self[SHUTDOWN]:
            self[TORQUE] = 0

    def read(self, address: int, size: int, now_s: float) -> tuple[int, bytes]:
        """An error number, and the data."""
        if address + size > TABLE_BYTES:
            return ACCESS_ERROR, b""
        self[TICK] = int(1e3 * (now_s - self.awake_s)) % 32768
        self[CURRENT] = round(self._current_a / AMPERES_PER_UNIT)
        if self[MODEL] == XL430 and self.speed_loop:  # It has Present Load at that address.
            share = self[TORQUE] * self.speed_loop.inferred_load
            self[CURRENT] = round(FULL_LOAD * clamp(share, -1, 1))
        self[VELOCITY] = round(self._shaft.speed_rad_s / RAD_S_PER_UNIT)
        self[POSITION] = self._counts(now_s) - self._forgotten_counts + self[HOMING_OFFSET]
        return 0, bytes(self._table[address : address + size])

    def write(self, address: int, data: bytes, now_s: float) -> int:
        """Returns an error number."""
        is_missing = address in (CURRENT_LIMIT, GOAL_CURRENT) and self[MODEL] == XL430
        if address not in _WRITABLE or is_missing or (address < TORQUE and self[TORQUE]):
            return ACCESS_ERROR
        if len(data) != _ITEMS[address].size:
            return LENGTH_ERROR
        (value,) = _ITEMS[address].unpack(data)
        if error := self._objection(address, value):
            return error
        if address == MODE:
            self[GOAL_CURRENT], self[GOAL_PWM], self[PROFILE_ACCELERATION] = (
                self[CURRENT_LIMIT],
                self[PWM_LIMIT],
                0,
            )
        if address == TORQUE:
            self._held_rad, self._profile_rad_s = self._shaft.angle_rad(now_s), 0.0
        if address in _GOAL_LIMITS and self._table[DRIVE_MODE] & TORQUE_ON_BY_GOAL and not self[TORQUE]:
            self.write(TORQUE, b"\x01", now_s)
        self.eeprom_writes += address < TORQUE
        self[address] = value
        return 0

    def drive(self, now_s: float) -> None:
        current_a, is_powered = 0.0, False
        if self._table[TORQUE]:
            watchdog, pwm, goal, velocity, acceleration = _WATCHDOG_AND_GOALS(self._table, WATCHDOG)
            if 0 < watchdog * WATCHDOG_UNIT_S < now_s - self.fed_s:
                self[WATCHDOG] = watchdog = -1
            if self.speed_loop and self._table[MODE] == VELOCITY_MODE:
                # The manual says that a tripped watchdog stops the servo at once, not that it lets go.
                goal_rad_s = self._profiled(velocity, acceleration, now_s) if watchdog >= 0 else 0.0
                angle_rad, duty = self._counts(now_s) / COUNTS_PER_RAD, abs(pwm) / FULL_PWM
                torque_nm = self.speed_loop.torque_nm(
                    goal_rad_s, angle_rad, self._shaft.rotor_rad_s, duty, now_s
                )
                current_a, is_powered = torque_nm / self._torque_constant_nm_a, True
            elif watchdog >= 0:
                current_a, is_powered = goal * AMPERES_PER_UNIT, True
                if self._table[MODE] != CURRENT_MODE:
                    current_a = HOLDING_A_RAD * (self._held_rad - self._shaft.angle_rad(now_s))
                # Back EMF leaves less of the supply for driving current as the speed rises.
                speed = self._shaft.speed_rad_s / NO_LOAD_RAD_S
                current_a = clamp(current_a, -STALL_A * max(1 + speed, 0), STALL_A * max(1 - speed, 0))
        if abs(current_a) < OVERLOAD_A:
            self._relaxed_s = now_s
        elif now_s - self._relaxed_s > OVERLOAD_AFTER_S:
            self.fail(OVERLOAD)
        self._current_a, self._driven_s = current_a, now_s
        self._shaft.apply(current_a * self._torque_constant_nm_a, is_powered)

    def _profiled(self, velocity: int, acceleration: int, now_s: float) -> float:
        step_rad_s = acceleration * RAD_S2_PER_UNIT * (now_s - self._driven_s) if acceleration else math.inf
        self._profile_rad_s += clamp(velocity * RAD_S_PER_UNIT - self._profile_rad_s, -step_rad_s, step_rad_s)
        return self._profile_rad_s

    def _objection(self, address: int, value: int) -> int:
        if address in _GOAL_LIMITS:
            if self[WATCHDOG] < 0:
                return RANGE_ERROR
            return LIMIT_ERROR if abs(value) > self[_GOAL_LIMITS[address]] else 0
        if address == WATCHDOG:
            return RANGE_ERROR if value < 0 or (value and self[WATCHDOG] < 0) else 0
        if address == MODE:
            return RANGE_ERROR if value == CURRENT_MODE and self[MODEL] == XL430 else 0
        is_shut_down = self[HARDWARE_ERROR] & self[SHUTDOWN]
        return ACCESS_ERROR if address == TORQUE and value and is_shut_down else 0

    def _counts(self, now_s: float) -> int:
        return round(self._shaft.angle_rad(now_s) * COUNTS_PER_RAD) + self._zero_counts
