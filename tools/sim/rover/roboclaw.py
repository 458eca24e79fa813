"""A RoboClaw in packet serial mode, wired to a simulated rover as the rig file says."""

import binascii
import math
import random
import struct
from collections import deque

from ....config.devices.roboclaw import RoboclawSection
from ..world import Emulator
from .plant import STEP_S, RoverPlant

VERSION = b"USB Roboclaw 2x15a v4.2.8 (emulated)\n\0"
FULL_DUTY = 32767
PACKET_GAP_S = 0.010
TURNAROUND_S = 0.0001
SPEED_WINDOWS_PER_S = 300
E_STOP = 1
RATED_A = 30.0
# The data of each write, by command.
_WRITES = {14: ">B", 20: "", 34: ">hh", 133: ">Ii", 134: ">Ii"}


class RoboclawEmulator(Emulator[bytes]):
    """The public attributes are traps and faults for tests to set."""

    def __init__(self, section: RoboclawSection, plant: RoverPlant, seed: int = 0) -> None:
        super().__init__()
        self.status = 0
        """Any of the low 16 bits stops the motors."""
        draw = random.Random(f"roboclaw {seed}")
        self.old_firmware = draw.choice([False, True])
        """Its status has 16 bits, with the errors two places higher."""
        self.silent = False
        """As when USB dies: nothing gets in or out, and the motors keep their duty."""
        self.refused: set[int] = set()
        """Writes that are not carried out, and get a wrong acknowledgement."""
        self.ignored: set[int] = set()
        """Writes that are acknowledged, but not carried out."""
        self.patience_s = 0.0
        """Stretches the serial timeout, for a simulation on a host that stalls."""
        self.lost_packets = 0.0
        self.damaged_replies = 0.0
        self.read_jitter_s = 0.0
        self.duty_ramp_per_s = math.inf
        """The board's default acceleration, in full duties."""
        self.current_blanking_duty = 0.0
        self.current_limits_a = [RATED_A, RATED_A]
        self.regenerative_limits_a = [draw.choice([0.0, -8.0])] * 2
        """The second field of the current limits, as the owner has set it."""
        self.encoder_modes = [0, 0]
        self._section, self._plant = section, plant
        self._random = random.Random(seed)
        self._byte_s = 10 / section.link.baud
        self._wheels = (0, 1) if section.right_channel == 1 else (1, 0)
        wirings = [(section.right, section.left)[wheel] for wheel in self._wheels]
        self._motor_signs = [-1 if w.motor_reversed else 1 for w in wirings]
        counts = section.counts_per_turn / math.tau
        self._counts_per_rad = [-counts if w.encoder_reversed else counts for w in wirings]
        self._battery_v = plant["battery_v"]
        self._plant_s = self._heard_s = self._line_s = self._replied_s = 0.0
        self.reboot()
        # Counters that start just short of wrapping, one in each direction.
        self._count_offsets = [2**32 - 1000, 1000]

    def reboot(self) -> None:
        self.timeout_s = 0.0
        self._packet = b""
        self._target, self._applied = [0.0, 0.0], [0.0, 0.0]
        self._pending: deque[tuple[float, list[float]]] = deque()
        self._plant.duty[:] = 0
        self._zero_encoders()

    def receive(self, packet: bytes, now_s: float) -> None:
        if self.silent or self.host_baud not in (None, self._section.link.baud):
            return
        if now_s - self._line_s > PACKET_GAP_S:
            self._packet = b""
        self._line_s = max(self._line_s, now_s)
        for byte in packet:
            self._line_s += self._byte_s
            self._packet += bytes((byte,))
            if self._packet[0] != self._section.address:
                self._packet = b""
            elif len(self._packet) >= 2 and len(self._packet) == _request_bytes(self._packet[1]):
                whole, self._packet = self._packet, b""
                if not self._happens(self.lost_packets):
                    self._serve(whole)

    def advance(self, now_s: float) -> None:
        self._plant_s = now_s + STEP_S
        while self._pending and self._pending[0][0] <= now_s + STEP_S / 2:
            self._target = self._pending.popleft()[1]
        # Like a real board after its e-stop or timeout, it keeps the old duty to go back to.
        stopped = self.status & 0xFFFF or self._has_timed_out(now_s)
        target = [0.0, 0.0] if stopped else self._target
        if target != self._applied:
            ramp = math.inf if stopped else self.duty_ramp_per_s * STEP_S
            for channel, wheel in enumerate(self._wheels):
                applied = self._applied[channel]
                self._applied[channel] = min(max(target[channel], applied - ramp), applied + ramp)
                self._plant.duty[wheel] = self._motor_signs[channel] * self._applied[channel]

    def _has_timed_out(self, now_s: float) -> bool:
        return bool(self.timeout_s) and now_s - self._heard_s > max(self.timeout_s, self.patience_s)

    def _serve(self, packet: bytes) -> None:
        reply = self._write(packet) if packet[1] in _WRITES else self._read(packet)
        if reply is None:
            return
        if packet[1] not in self.refused:
            self._heard_s = self._line_s
        self._replied_s = max(self._replied_s, self._line_s + TURNAROUND_S) + len(reply) * self._byte_s
        if self._happens(self.damaged_replies):
            flipped = int.from_bytes(reply) ^ 1 << self._random.randrange(8 * len(reply))
            reply = flipped.to_bytes(len(reply))
        if not self._happens(self.lost_packets):
            self.outbox.append((self._replied_s, reply))

    def _write(self, packet: bytes) -> bytes | None:
        command = packet[1]
        if binascii.crc_hqx(packet, 0):
            return None
        if command in self.refused:
            return b"\x00"
        fields = struct.unpack(_WRITES[command], packet[2:-2])
        match None if command in self.ignored else command:
            case 14:
                self.timeout_s = fields[0] / 10
            case 20:
                self._zero_encoders()
            case 34:
                self._pending.append((self._line_s, [duty / FULL_DUTY for duty in fields]))
                if self._has_timed_out(self._line_s):
                    # One packet both ends the timeout and replaces the old duty.
                    self._target = self._pending[-1][1]
            case 133 | 134:
                self.current_limits_a[command - 133] = min(fields[0] / 100, RATED_A)
                self.regenerative_limits_a[command - 133] = fields[1] / 100
        return b"\xff"

    def _read(self, packet: bytes) -> bytes | None:
        match packet[1]:
            case 15:
                data = bytes((round(10 * self.timeout_s),))
            case 21:
                data = VERSION
            case 24:
                data = struct.pack(">H", max(round(10 * self._battery_v[0]), 0))
            case 48:
                data = struct.pack(">hh", *(round(FULL_DUTY * duty) for duty in self._applied))
            case 49:
                data = struct.pack(">hh", self._current(0), self._current(1))
            case 78:
                early_s = self._plant_s - self._line_s + self._random.gauss(0, self.read_jitter_s)
                counts = (self._count(c, early_s) + self._count_offsets[c] for c in (0, 1))
                data = struct.pack(">II", *(count % 2**32 for count in counts))
            case 79:
                counts = (self._count(c, 0) - self._count(c, 1 / SPEED_WINDOWS_PER_S) for c in (0, 1))
                data = struct.pack(">ii", *(count * SPEED_WINDOWS_PER_S for count in counts))
            case 90 if self.old_firmware:
                data = struct.pack(">H", (self.status & 0xFF) << 2)
            case 90:
                data = struct.pack(">I", self.status)
            case 91:
                data = bytes(self.encoder_modes)
            case 135 | 136 as command:
                limits_a = self.current_limits_a[command - 135], self.regenerative_limits_a[command - 135]
                data = struct.pack(">Ii", *(round(100 * limit_a) for limit_a in limits_a))
            case _:
                return None
        return data + struct.pack(">H", binascii.crc_hqx(packet + data, 0))

    def _sensed(self, channel: int) -> tuple[float, float, float]:
        """Angle, speed and current, as old as the link's delay."""
        return self._plant.sensed(self._wheels[channel])

    def _count(self, channel: int, early_s: float) -> int:
        angle_rad, speed_rad_s, _ = self._sensed(channel)
        return math.floor((angle_rad - early_s * speed_rad_s) * self._counts_per_rad[channel])

    def _current(self, channel: int) -> int:
        duty = self._applied[channel]
        if abs(duty) < self.current_blanking_duty:
            return 0
        current_a = self._motor_signs[channel] * self._sensed(channel)[2]
        if self._section.current_sign == "power" and duty < 0:
            current_a = -current_a
        return round(100 * self._random.gauss(current_a, self._plant.current_noise_a))

    def _zero_encoders(self) -> None:
        self._count_offsets = [-self._count(channel, 0) for channel in (0, 1)]

    def _happens(self, chance: float) -> bool:
        return chance > 0 and self._random.random() < chance


def _request_bytes(command: int) -> int:
    return 4 + struct.calcsize(_WRITES[command]) if command in _WRITES else 2
