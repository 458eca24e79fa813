"""ODrive CANSimple frames. Only commands that mean the same in firmware 0.5.6 and 0.6, unless marked."""

import struct
from enum import IntEnum
from typing import NamedTuple

FRAME_BYTES = 8
FRAME_BITS = 135
"""The most that an 8-byte frame takes on the wire, stuffing included."""
COMMAND_BITS = 5

IDLE = 1
CLOSED_LOOP = 8
_TORQUE_CONTROL = _PASSTHROUGH = 1


class Command(IntEnum):
    GET_VERSION = 0x00  # 0.5.6 ignores it.
    HEARTBEAT = 0x01
    SET_AXIS_STATE = 0x07
    GET_ENCODER_ESTIMATES = 0x09
    SET_CONTROLLER_MODE = 0x0B
    SET_INPUT_TORQUE = 0x0E
    GET_IQ = 0x14
    GET_TEMPERATURE = 0x15  # 0.6 only.
    GET_BUS_VOLTAGE_CURRENT = 0x17
    CLEAR_ERRORS = 0x18


WATCHDOG_EXPIRED = "watchdog expired"
_ERRORS_0_5 = {
    0x1: "invalid state (is it calibrated?)",
    0x40: "motor failed",
    0x100: "encoder failed",
    0x200: "controller failed (overspeed?)",
    0x800: WATCHDOG_EXPIRED,
    0x4000: "emergency stop",
    0x40000: "too hot",
}
_FLAGS_0_5 = ("motor error", "encoder error", "controller error")
_ERRORS_0_6 = {
    0x1: "initialising",
    0x8: "no position estimate",
    0x20: "gate driver fault",
    0x100: "supply over-voltage",
    0x200: "supply under-voltage",
    0x800: "too much regenerated current",
    0x1000: "current limit exceeded",
    0x2000: "motor too hot",
    0x4000: "inverter too hot",
    0x8000: "overspeed",
    0x1000000: WATCHDOG_EXPIRED,
    0x2000000: "emergency stop",
    0x4000000: "spinout",
}
_RESULTS_0_6 = {13: "invalid state", 14: "not calibrated"}

_WORDS = struct.Struct("<II")
_TORQUE = struct.Struct("<f4x")
_HEARTBEAT = struct.Struct("<IB3s")
decode_floats = struct.Struct("<ff").unpack
"""Estimates in turns and turns/s, Iq setpoint and measured, volts and amperes, or two temperatures."""

TORQUE_MODE = _WORDS.pack(_TORQUE_CONTROL, _PASSTHROUGH)
CLEAR_ERRORS = bytes(FRAME_BYTES)


class Heartbeat(NamedTuple):
    state: int
    errors: tuple[str, ...]


def frame_id(node: int, command: Command) -> int:
    return node << COMMAND_BITS | command


def split_id(can_id: int) -> tuple[int, int]:
    """The node and the command."""
    return divmod(can_id, 1 << COMMAND_BITS)


def encode_state(state: int) -> bytes:
    return _WORDS.pack(state, 0)


def encode_torque(torque_nm: float) -> bytes:
    return _TORQUE.pack(torque_nm)


def decode_version(data: bytes | bytearray) -> str:
    return "{}.{}.{}".format(*data[4:7])


def decode_heartbeat(data: bytes | bytearray, is_0_6: bool) -> Heartbeat:
    word, state, flags = _HEARTBEAT.unpack(data)
    names = _ERRORS_0_6 if is_0_6 else _ERRORS_0_5
    errors = [name for bit, name in names.items() if word & bit] if word else []
    if word and (unknown := word & ~sum(names)):
        errors.append(f"error {unknown:#x}")
    if not is_0_6:
        errors += [name for name, flag in zip(_FLAGS_0_5, flags, strict=True) if flag & 1]
    elif flags[0] in _RESULTS_0_6:
        errors.append(_RESULTS_0_6[flags[0]])
    return Heartbeat(state, tuple(errors))
