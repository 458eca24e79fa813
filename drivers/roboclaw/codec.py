"""RoboClaw packet serial. Packets have no sync byte and no length, so only a request can frame its reply."""

import binascii
import struct
from enum import IntEnum
from typing import NamedTuple

ACK = b"\xff"
CRC_BYTES = 2
FULL_DUTY = 32767
AMPS_PER_COUNT = 0.01
VOLTS_PER_COUNT = 0.1
TIMEOUT_STEP_S = 0.1
NOT_QUADRATURE = 0x01
"""A bit of an encoder's mode."""
PACKET_GAP_S = 0.010
"""After this much silence the board drops a partial packet."""
_COUNTER_RANGE = 2**32


class Command(IntEnum):
    SET_TIMEOUT = 14
    TIMEOUT = 15
    VERSION = 21
    BATTERY = 24
    SET_DUTIES = 34
    DUTIES = 48
    CURRENTS = 49
    ENCODERS = 78
    STATUS = 90
    ENCODER_MODES = 91
    SET_M1_CURRENT_LIMIT = 133
    SET_M2_CURRENT_LIMIT = 134
    M1_CURRENT_LIMIT = 135
    M2_CURRENT_LIMIT = 136


_LAYOUTS = {
    Command.SET_TIMEOUT: ">B",
    Command.TIMEOUT: ">B",
    Command.BATTERY: ">H",
    Command.SET_DUTIES: ">hh",
    Command.DUTIES: ">hh",
    Command.CURRENTS: ">hh",
    Command.ENCODERS: ">II",
    Command.SET_M1_CURRENT_LIMIT: ">II",
    Command.SET_M2_CURRENT_LIMIT: ">II",
    Command.M1_CURRENT_LIMIT: ">II",
    Command.M2_CURRENT_LIMIT: ">II",
    Command.ENCODER_MODES: ">BB",
}


class StatusFormat(NamedTuple):
    layout: str
    errors: dict[int, str]
    """By bit. Every other bit is a warning."""


E_STOP = "e-stop"
_FIRST_ERRORS = [E_STOP, "temperature", "temperature 2", "main battery high", "logic battery high"]
_FIRST_ERRORS += ["logic battery low", "M1 driver fault", "M2 driver fault"]
_LATER_ERRORS = ["M1 speed", "M2 speed", "M1 position", "M2 position", "M1 current", "M2 current"]
_LATER_ERRORS += ["main battery low", "main battery high"]
# Older firmware answers with 16 bits, of which the lowest two are warnings.
STATUS_FORMATS = (
    StatusFormat(">I", dict(enumerate(_FIRST_ERRORS + _LATER_ERRORS))),
    StatusFormat(">H", dict(enumerate(_FIRST_ERRORS, start=2))),
)


class Request(NamedTuple):
    command: Command
    packet: bytes
    reply_layout: str | None
    """None for a write, whose reply is the acknowledgement."""
    reply_bytes: int

    def decode(self, reply: bytes) -> tuple[int, ...] | None:
        """The reply's fields, or None if it is damaged."""
        if self.reply_layout is None:
            return () if reply == ACK else None
        if len(reply) != self.reply_bytes or not _intact(self.packet, reply):
            return None
        return struct.unpack_from(self.reply_layout, reply)


def read(address: int, command: Command, layout: str | None = None) -> Request:
    layout = layout or _LAYOUTS[command]
    return Request(command, bytes((address, command)), layout, struct.calcsize(layout) + CRC_BYTES)


def write(address: int, command: Command, *fields: int) -> Request:
    body = bytes((address, command)) + struct.pack(_LAYOUTS[command], *fields)
    return Request(command, body + _crc(body), None, len(ACK))


def decode_version(packet: bytes, reply: bytes) -> str | None:
    text = reply[:-CRC_BYTES]
    if not (text.endswith(b"\0") and _intact(packet, reply)):
        return None
    return "".join(filter(str.isprintable, text.decode("ascii", "replace")))


def duty(voltage_v: float, battery_v: float) -> int:
    if not (battery_v > 0 and abs(voltage_v) > 0):  # Also stops NaN.
        return 0
    return round(FULL_DUTY * max(-1.0, min(1.0, voltage_v / battery_v)))


def counts_between(earlier: int, later: int) -> int:
    """The shorter way round the 32-bit counter."""
    return (later - earlier + _COUNTER_RANGE // 2) % _COUNTER_RANGE - _COUNTER_RANGE // 2


def _crc(data: bytes) -> bytes:
    return binascii.crc_hqx(data, 0).to_bytes(CRC_BYTES, "big")


def _intact(packet: bytes, reply: bytes) -> bool:
    return _crc(packet + reply[:-CRC_BYTES]) == reply[-CRC_BYTES:]
