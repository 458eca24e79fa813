"""A half-duplex bus of Dynamixel servos that speak Protocol 2.0."""

import functools
import re
import struct
from collections.abc import Iterator, Sequence

from ..world import Emulator
from .servo import FIRMWARE, HARDWARE_ERROR, ID, MODEL, RETURN_DELAY, STATUS_LEVEL, EmulatedServo
from .shaft import post

HEADER = bytes.fromhex("FF FF FD 00")
BROADCAST = 254
PING, READ, WRITE, REBOOT, STATUS, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x03, 0x08, 0x55, 0x82, 0x83
INSTRUCTION_ERROR, CRC_ERROR, ALERT = 2, 3, 0x80
RETURN_DELAY_UNIT_S = 2e-6
LONGEST_PACKET_BYTES = 256
BYTE_GAP_S = 0.0015
"""A longer pause inside a packet makes a servo drop it."""
_PREFIX_BYTES = 7
_TO_STUFF, _STUFFING = re.compile(b"(?<=\xff\xff\xfd)"), re.compile(b"(?<=\xff\xff\xfd)\xfd")


def _remainders() -> Iterator[int]:
    for byte in range(256):
        dividend = byte << 16
        for shift in reversed(range(8)):
            if dividend >> (16 + shift):
                dividend ^= 0x18005 << shift
        yield dividend


_REMAINDERS = tuple(_remainders())


@functools.lru_cache(16)  # The same read comes on every tick.
def _crc(data: bytes) -> bytes:
    high = low = 0
    for byte in data:
        remainder = _REMAINDERS[high ^ byte]
        high, low = low ^ remainder >> 8, remainder & 0xFF
    return bytes((low, high))


def status_packet(servo_id: int, error: int, data: bytes = b"") -> bytes:
    body = _TO_STUFF.sub(b"\xfd", bytes((STATUS, error)) + data)
    start = HEADER + struct.pack("<BH", servo_id, len(body) + 2) + body
    return start + _crc(start)


class DynamixelEmulator(Emulator[bytes]):
    def __init__(self, servos: Sequence[EmulatedServo], baud: int) -> None:
        super().__init__()
        self.servos, self.baud = servos, baud
        self.collisions = 0
        """Packets lost because they began while a servo was answering."""
        self._pending = b""
        self._host_done_s = self._replies_done_s = 0.0

    def power_cycle(self, now_s: float) -> None:
        for servo in self.servos:
            servo.boot(now_s)

    def advance(self, now_s: float) -> None:
        for servo in self.servos:
            servo.drive(now_s)

    def receive(self, packet: bytes, now_s: float) -> None:
        if self.host_baud not in (None, self.baud):
            return
        stream = packet if now_s - self._host_done_s > BYTE_GAP_S else self._pending + packet
        self._host_done_s = max(now_s, self._host_done_s)
        while (start := stream.find(HEADER)) >= 0 and len(stream) >= start + _PREFIX_BYTES:
            size = _PREFIX_BYTES + int.from_bytes(stream[start + 5 : start + _PREFIX_BYTES], "little")
            if not _PREFIX_BYTES + 3 <= size <= LONGEST_PACKET_BYTES:
                stream = stream[start + 1 :]
                continue
            if len(stream) < start + size:
                break
            collides = self._host_done_s < self._replies_done_s
            self._host_done_s += size * 10 / self.baud
            if collides:
                self.collisions += 1
            else:
                self._obey(stream[start : start + size], self._host_done_s)
            stream = stream[start + size :]
        self._pending = stream[-LONGEST_PACKET_BYTES:]

    def _obey(self, packet: bytes, now_s: float) -> None:
        awake = {servo[ID]: servo for servo in self.servos if now_s >= servo.awake_s}
        target, instruction = packet[4], packet[_PREFIX_BYTES]
        addressed = [servo for servo_id, servo in awake.items() if target in (servo_id, BROADCAST)]
        if _crc(packet[:-2]) != packet[-2:]:
            if target in awake:
                self._reply(awake[target], CRC_ERROR)
            return
        parameters = _STUFFING.sub(b"", packet[_PREFIX_BYTES + 1 : -2])
        address, size = struct.unpack_from("<HH", parameters.ljust(4, b"\0"))
        for servo in addressed:
            servo.fed_s = now_s
        if instruction == SYNC_WRITE:
            for at in range(4, len(parameters), size + 1):
                if servo := awake.get(parameters[at]):
                    servo.write(address, parameters[at + 1 : at + 1 + size], now_s)
        elif instruction == SYNC_READ:
            # Each servo waits for the one before it, so a missing one silences the rest.
            for servo in map(awake.get, parameters[4:]):
                if servo is None or servo[STATUS_LEVEL] < 1:
                    break
                self._reply(servo, *servo.read(address, size, now_s))
        else:
            for servo in addressed:
                level, error, data = _carry_out(servo, instruction, parameters, now_s)
                if servo[STATUS_LEVEL] >= level and (target != BROADCAST or instruction == PING):
                    self._reply(servo, error, data)

    def _reply(self, servo: EmulatedServo, error: int, data: bytes = b"") -> None:
        packet = status_packet(servo[ID], error | (ALERT if servo[HARDWARE_ERROR] else 0), data)
        start_s = max(self._host_done_s, self._replies_done_s) + servo[RETURN_DELAY] * RETURN_DELAY_UNIT_S
        self._replies_done_s = start_s + len(packet) * 10 / self.baud
        post(self.outbox, self._replies_done_s + servo.delay_s, packet)


def _carry_out(
    servo: EmulatedServo, instruction: int, parameters: bytes, now_s: float
) -> tuple[int, int, bytes]:
    """The status return level that an answer needs, its error number and its data."""
    address = int.from_bytes(parameters[:2], "little")
    if instruction == PING:
        return 0, 0, struct.pack("<HB", servo[MODEL], servo[FIRMWARE])
    if instruction == READ:
        return 1, *servo.read(address, int.from_bytes(parameters[2:], "little"), now_s)
    if instruction == WRITE:
        return 2, servo.write(address, parameters[2:], now_s), b""
    if instruction == REBOOT:
        servo.boot(now_s)
        return 2, 0, b""
    return 2, INSTRUCTION_ERROR, b""
