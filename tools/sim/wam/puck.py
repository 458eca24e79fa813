"""One motor controller."""

import math

from . import wire
from .wire import Options

IDLE, TORQUE = 0, 2
MONITOR_VERSION = 5
HAS_JOINT_ENCODER = 0x4000
JOINT_ENCODER_COUNTS = (1578399, 655360, 655360, 327680, 0, 0, 0)
_STORED_MT = (4860, 4860, 4860, 4320, 3900, 3900, 3200)
_WRIST_FIRST_ID = 5
_FULL_TORQUE_C, _FADING_C = 66, 16


class Puck:
    """Starts awake and zeroed. A test may change its public attributes to break it."""

    def __init__(self, node: int, options: Options, zero_angle_rad: float) -> None:
        self.node = node
        self.groups = (0, 1, 4) if node < _WRIST_FIRST_ID else options.wrist_groups
        self.slot = (node - 1) % 4
        self.options = options
        self.zero_angle_rad = zero_angle_rad
        """What the absolute encoder reads with every joint at 0."""
        self.counts_per_turn = options.counts_per_turn[node - 1]
        self.units_per_nm = options.units_per_nm[node - 1]
        self.role = options.roles[node - 1]
        self.position_id = wire.reply_id(node, wire.POSITION_GROUP)

        self.on_bus = True
        self.awake = True
        self.ready_s = math.inf
        """When a Puck that is waking comes back on the bus."""
        self.mode = IDLE
        self.command = 0
        self.torque_limit = _STORED_MT[node - 1]
        self.offset_counts = 0
        self.counts = 0
        """The last position sent."""
        self._has_counted = False
        self.frozen = False
        """The position stays at the last one sent, or at the first."""
        self.encoder_sign = 1
        self.torque_sign = 1
        self.temperature_c = 35
        self.motor_temperature_c = 30

    def torque_nm(self) -> float:
        if self.mode != TORQUE:
            return 0.0
        limit, command = self.torque_limit, self.command
        if self.temperature_c > _FULL_TORQUE_C:
            limit *= max(0, 1 - ((self.temperature_c - _FULL_TORQUE_C) / _FADING_C) ** 2)
        if not -limit <= command <= limit:
            command = math.copysign(limit, command)
        return self.torque_sign * command / self.units_per_nm

    def reboot(self) -> None:
        """Into the boot monitor, as after a loss of power."""
        self.on_bus, self.awake, self.ready_s = True, False, math.inf
        self.mode, self.command = IDLE, 0
        self.torque_limit = _STORED_MT[self.node - 1]

    def finish_waking(self, angle_rad: float) -> None:
        self.on_bus, self.awake, self.ready_s = True, True, math.inf
        self.offset_counts = self._within_turn(angle_rad) - self._raw_counts(angle_rad)

    def position_data(self, angle_rad: float, joint_rad: float) -> bytes:
        if not (self.frozen and self._has_counted):
            self.counts, self._has_counted = self._raw_counts(angle_rad) + self.offset_counts, True
        data = wire.position_data(self.counts, self.options.position_top_bits)
        return data + self.joint_encoder_data(joint_rad) if self.role & HAS_JOINT_ENCODER else data

    def joint_encoder_data(self, joint_rad: float) -> bytes:
        counts = round(joint_rad * JOINT_ENCODER_COUNTS[self.node - 1] / math.tau)
        return wire.position_data(counts, self.options.position_top_bits)

    def get(self, number: int, angle_rad: float, supply_v: float) -> int | None:
        if not self.awake:
            return {wire.VERS: MONITOR_VERSION, wire.ROLE: self.role, wire.STAT: wire.MONITOR}.get(number)
        return {
            wire.VERS: self.options.motor_version,
            wire.ROLE: self.role,
            wire.ID: self.node,
            wire.STAT: wire.READY,
            wire.MODE: self.mode,
            wire.TEMP: self.temperature_c,
            wire.THERM: self.motor_temperature_c,
            wire.VBUS: round(supply_v),
            wire.GRPA: self.groups[0],
            wire.GRPB: self.groups[1],
            wire.GRPC: self.groups[2],
            wire.T: self.command,
            wire.MT: self.torque_limit,
            wire.MECH: self._within_turn(angle_rad),
            wire.CTS: self.counts_per_turn,
            wire.PIDX: self.slot + 1,
            wire.IPNM: self.units_per_nm,
            wire.POLES: self.options.last_motor_poles if self.node == 7 else 12,
            wire.ECMAX: 1,
            wire.ECMIN: 0,
        }.get(number)

    def set(self, number: int, value: int, angle_rad: float, now_s: float) -> None:
        if not self.awake:
            if (number, value) == (wire.STAT, wire.READY):
                self.on_bus, self.ready_s = False, now_s + self.options.wake_s
        elif number == wire.MODE:
            self.mode, self.command = value, 0
        elif number == wire.MT:
            self.torque_limit = value
        elif number == wire.P:
            self.offset_counts = value - self._raw_counts(angle_rad)

    def _raw_counts(self, angle_rad: float) -> int:
        return self.encoder_sign * round(angle_rad * self.counts_per_turn / math.tau)

    def _within_turn(self, angle_rad: float) -> int:
        return self._raw_counts(angle_rad + self.zero_angle_rad) % self.counts_per_turn
