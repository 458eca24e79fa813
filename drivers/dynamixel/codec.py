"""Dynamixel Protocol 2.0 packets, and the parts of the X-series control table that the driver uses."""

import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

HEADER = b"\xff\xff\xfd\x00"
BROADCAST = 0xFE
REBOOT, STATUS, SYNC_READ, SYNC_WRITE = 0x08, 0x55, 0x82, 0x83
ALERT = 0x80
STATUS_OVERHEAD_BYTES = 11
COUNTS_PER_TURN = 4096
CURRENT_MODE, VELOCITY_MODE = 0, 1
SLAVE_MODE, TORQUE_ON_BY_GOAL = 0x02, 0x08
"""Bits of Drive Mode."""
ANSWER_ALL = 2
FIRST_FIRMWARE_WITH_WATCHDOG = 38
WATCHDOG_UNIT_S = 0.02
WATCHDOG_TRIPPED, MAX_WATCHDOG = -1, 127
AMPERES_PER_UNIT = 0.00269
VOLTS_PER_UNIT = 0.1
RAD_S_PER_UNIT = 0.229 * math.tau / 60
FULL_PWM, FULL_LOAD = 885, 1000
MODELS = {
    1000: "XH430-W350",
    1001: "XD430-T350",
    1010: "XH430-W210",
    1011: "XD430-T210",
    1020: "XM430-W350",
    1030: "XM430-W210",
    1100: "XH540-W270",
    1101: "XD540-T270",
    1110: "XH540-W150",
    1111: "XD540-T150",
    1120: "XM540-W270",
    1130: "XM540-W150",
    1170: "XW540-T260",
    1180: "XW540-T140",
}
"""Those that regulate winding current, in units of AMPERES_PER_UNIT."""
LOAD_MODELS = {
    1060: "XL430-W250",
    1070: "XC430-W150",
    1080: "XC430-W240",
    1090: "2XL430-W250",
    1160: "2XC430-W250",
}
"""Those that sense no current. In its place they report a load, which they infer."""
HARDWARE_ERRORS = {
    0x01: "supply voltage",
    0x04: "overheating",
    0x08: "encoder",
    0x10: "electrical shock",
    0x20: "overload",
}

_PLAIN, _STUFFED = b"\xff\xff\xfd", b"\xff\xff\xfd\xfd"
_PREFIX = struct.Struct("<4sBH")
_SPAN = struct.Struct("<HH")
_CRC_BYTES = 2
_CRC_POLYNOMIAL = 0x8005
_STATUS_LENGTHS = range(4, 128)


class Item(NamedTuple):
    """A stretch of the control table."""

    address: int
    layout: struct.Struct


class Settings(NamedTuple):
    model: int
    firmware: int
    return_delay: int
    drive_mode: int
    mode: int
    secondary_id: int
    homing_offset: int
    pwm_limit: int
    current_limit: int
    velocity_limit: int
    startup: int
    """Startup Configuration: torque on at power-up, and RAM restored from a backup."""


class State(NamedTuple):
    torque_enable: int
    hardware_error: int
    watchdog: int
    goal_pwm: int
    goal_current: int
    goal_velocity: int
    profile_acceleration: int
    current: int
    position: int
    voltage: int
    temperature_c: int


RETURN_DELAY = Item(9, struct.Struct("<B"))
DRIVE_MODE = Item(10, struct.Struct("<B"))
MODE = Item(11, struct.Struct("<B"))
STARTUP = Item(60, struct.Struct("<B"))
TORQUE_ENABLE = Item(64, struct.Struct("<B"))
STATUS_RETURN_LEVEL = Item(68, struct.Struct("<B"))
WATCHDOG = Item(98, struct.Struct("<b"))
GOAL_PWM = Item(100, struct.Struct("<h"))
GOAL_CURRENT = Item(102, struct.Struct("<h"))
GOAL_VELOCITY = Item(104, struct.Struct("<i"))
PROFILE_ACCELERATION = Item(108, struct.Struct("<I"))
# A reply does not say what it answers, so these three differ in size.
SETTINGS = Item(0, struct.Struct("<H4xB2xBBBB7xi12xHH4xI12xB"))
STATE = Item(64, struct.Struct("<B5xB27xbxhhiI14xh4xi8xHB"))
MOTION = Item(126, struct.Struct("<h4xi"))
"""Current or load, and position."""


class Status(NamedTuple):
    servo_id: int
    error: int
    data: bytes


def _crc_of_byte(byte: int) -> int:
    crc = byte << 8
    for _ in range(8):
        crc = (crc << 1 ^ (_CRC_POLYNOMIAL if crc & 0x8000 else 0)) & 0xFFFF
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def crc16(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc = (crc << 8 & 0xFFFF) ^ _CRC_TABLE[crc >> 8 ^ byte]
    return crc


def packet(servo_id: int, instruction: int, parameters: bytes = b"") -> bytes:
    body = (bytes([instruction]) + parameters).replace(_PLAIN, _STUFFED)
    checked = _PREFIX.pack(HEADER, servo_id, len(body) + _CRC_BYTES) + body
    return checked + crc16(checked).to_bytes(_CRC_BYTES, "little")


def sync_read(item: Item, ids: Sequence[int]) -> bytes:
    return packet(BROADCAST, SYNC_READ, _SPAN.pack(item.address, item.layout.size) + bytes(ids))


def sync_write(item: Item, ids: Sequence[int], values: Iterable[int]) -> bytes:
    pairs = b"".join([bytes([i]) + item.layout.pack(value) for i, value in zip(ids, values, strict=False)])
    return packet(BROADCAST, SYNC_WRITE, _SPAN.pack(item.address, item.layout.size) + pairs)


class StatusReader:
    """Finds the sound status packets in a byte stream, whatever lies between them."""

    def __init__(self) -> None:
        self.bad_packets = 0
        self._pending = b""

    def feed(self, data: bytes) -> Iterator[Status]:
        # Stuffing keeps the header out of every packet's body, so each header starts a new packet.
        pieces = (self._pending + data).split(HEADER)
        self._pending = pieces[-1][1 - len(HEADER) :]
        for index, piece in enumerate(pieces[1:], 2):
            whole = HEADER + piece
            length = int.from_bytes(piece[1:3], "little")
            end = _PREFIX.size + length
            is_last = index == len(pieces)
            if is_last and (len(whole) < _PREFIX.size or (len(whole) < end and length in _STATUS_LENGTHS)):
                self._pending = whole
            elif length not in _STATUS_LENGTHS or not _is_sound(whole, end):
                self.bad_packets += 1
            elif whole[_PREFIX.size] == STATUS:
                body = whole[_PREFIX.size : end - _CRC_BYTES].replace(_STUFFED, _PLAIN)
                yield Status(piece[0], body[1], body[2:])


def _is_sound(whole: bytes, end: int) -> bool:
    checked = end - _CRC_BYTES
    return crc16(whole[:checked]).to_bytes(_CRC_BYTES, "little") == whole[checked:end]
