"""VectorNav ASCII commands and binary frames, which share one stream."""

import binascii
import functools
import itertools
import math
import operator
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

SENSOR_RATE_HZ = 800
FRAME_BYTES = 54
ERRORS = {
    0x01: "hard fault",
    0x02: "input overflow",
    0x03: "bad checksum",
    0x04: "unknown command",
    0x05: "too few parameters",
    0x06: "too many parameters",
    0x07: "bad parameter",
    0x08: "unknown register",
    0x09: "register not writable",
    0x0A: "watchdog reset",
    0x0B: "output overflow",
    0x0C: "baud rate too low for the output",
}

PAUSE, RESUME = "VNASY,0", "VNASY,1"
READ_MODEL = "VNRRG,01"
ASCII_OFF = "VNWRG,06,0"
READ_ROTATION = "VNRRG,26"
OTHER_OUTPUTS = (76, 77)
RELATIVE_HEADING = "VNWRG,35,1,1,1,1"

_FIELDS = 0x0131  # Time, quaternion, angular rate and acceleration.
_HEADER = b"\xfa\x01" + _FIELDS.to_bytes(2, "little")
_PAYLOAD = struct.Struct("<Q10f")
_START = re.compile(re.escape(_HEADER) + rb"|\$(VN[ -#%-)+-~]{3,200})\*((?:[0-9A-Fa-f]{2}){1,2})\r\n")
_LONGEST_LINE_BYTES = 212
_DECIMAL = re.compile(r"[+-]?\d+(\.\d*)?([Ee][+-]?\d+)?")
_UNIT_TOLERANCE = 0.01


class Sample(NamedTuple):
    """In forward-left-up axes, and a north-west-up world."""

    time_s: float
    attitude: tuple[float, float, float, float]
    rate_rad_s: tuple[float, float, float]
    acceleration_m_s2: tuple[float, float, float]


def set_baud(baud: int) -> str:
    return f"VNWRG,05,{baud}"


def set_output(port: int, rate_hz: int) -> str:
    return f"VNWRG,75,{port},{SENSOR_RATE_HZ // rate_hz},1,{_FIELDS:X}"


def read_output(register: int) -> str:
    return f"VNRRG,{register}"


def stop_output(register: int) -> str:
    return f"VNWRG,{register},0,0,00"


def numbers_in(reply: str) -> list[float]:
    """A register's fields, as far as they are decimal."""
    return [float(field) for field in itertools.takewhile(_DECIMAL.fullmatch, reply.split(",")[2:])]


def encode(command: str) -> bytes:
    return b"$%s*%02X\r\n" % (command.encode(), _checksum(command.encode()))


def answers(reply: str, command: str) -> bool:
    """A reply repeats its command's fields, give or take leading zeros, and may add more."""
    replied, sent = ([field.lstrip("0").upper() for field in text.split(",")] for text in (reply, command))
    return replied[: len(sent)] == sent


def error_in(reply: str) -> str | None:
    found = re.fullmatch(r"VNERR,([0-9A-Fa-f]+)", reply)
    return ERRORS.get(int(found[1], 16), f"error {found[1]}") if found else None


def frame_is_sound(frame: bytes) -> bool:
    return binascii.crc_hqx(frame[1:], 0) == 0


def _checksum(body: bytes) -> int:
    return functools.reduce(operator.xor, body, 0)


def _decode(frame: bytes) -> Sample | None:
    if not frame_is_sound(frame):
        return None
    time_ns, x, y, z, w, p, q, r, ax, ay, az = _PAYLOAD.unpack_from(frame, len(_HEADER))
    if not (abs(math.hypot(x, y, z, w) - 1) < _UNIT_TOLERANCE and math.isfinite(p + q + r + ax + ay + az)):
        return None
    # The unit's axes are forward-right-down, in a north-east-down world.
    return Sample(time_ns / 1e9, (x, -y, -z, w), (p, -q, -r), (ax, -ay, -az))


class StreamReader:
    """Finds the sound frames and replies in a byte stream, whatever lies between them."""

    def __init__(self) -> None:
        self.bad_frames = 0
        self._pending = b""

    def feed(self, data: bytes) -> Iterator[Sample | str]:
        stream, at = self._pending + data, 0
        while found := _START.search(stream, at):
            start = found.start()
            if found[1]:
                # An owner may have chosen a CRC in place of the checksum.
                check = _checksum(found[1]) if len(found[2]) == 2 else binascii.crc_hqx(found[1], 0)
                end, item = found.end(), found[1].decode() if check == int(found[2], 16) else None
            elif (end := start + FRAME_BYTES) <= len(stream):
                item = _decode(stream[start:end])
            else:
                self._pending = stream[start:]
                return
            if item is None:
                self.bad_frames += 1
                at = start + 1
            else:
                at = end
                yield item
        self._pending = stream[at:][-_LONGEST_LINE_BYTES:]
