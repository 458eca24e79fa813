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
CALIBRATION_OF = {"index": 6, "incremental": 7}
"""The state that readies each kind of encoder after a boot: index search, or offset calibration."""
CALIBRATING = frozenset({2, 3, 4, 6, 7, 10, 12, 13})
"""The start-up sequence, and the calibrations of motor and encoder. Each ends by itself."""
_TORQUE_CONTROL = _PASSTHROUGH = 1


class Command(IntEnum):
    GET_VERSION = 0x00  # 0.5.6 ignores it.
    HEARTBEAT = 0x01
    GET_MOTOR_ERROR = 0x03  # 0.5 only.
    SET_AXIS_STATE = 0x07
    GET_ENCODER_ESTIMATES = 0x09
    SET_CONTROLLER_MODE = 0x0B
    SET_INPUT_TORQUE = 0x0E
    GET_IQ = 0x14
    GET_TEMPERATURE = 0x15  # 0.6 only.
    GET_BUS_VOLTAGE_CURRENT = 0x17
    CLEAR_ERRORS = 0x18


WATCHDOG_EXPIRED = "watchdog expired"
NOT_CALIBRATED = "not calibrated"
MOTOR_FAILED = "motor failed"
_ERRORS_0_5 = {
    0x1: NOT_CALIBRATED,  # "Invalid state", which has no other cause among the states that we request.
    0x40: MOTOR_FAILED,
    0x100: "encoder failed",
    0x200: "controller failed (overspeed or spinout)",
    0x800: WATCHDOG_EXPIRED,
    0x1000: "lower endstop pressed",
    0x2000: "upper endstop pressed",
    0x4000: "emergency stop",
}
_MOTOR_ERRORS_0_5 = {
    1 << 3: "gate driver fault",
    1 << 12: "current limit exceeded",
    1 << 17: "motor too hot",
    1 << 18: "inverter too hot",
    1 << 22: "supply current out of range",
    1 << 23: "brake resistor disarmed",
    1 << 24: "supply voltage or regenerated current out of range",
    1 << 26: NOT_CALIBRATED,  # The encoder gives no electrical phase.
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
_RESULTS_0_6 = {13: "invalid state", 14: NOT_CALIBRATED}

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
    errors = _named(word, _ERRORS_0_6 if is_0_6 else _ERRORS_0_5)
    if not is_0_6:
        errors += [name for name, flag in zip(_FLAGS_0_5, flags, strict=True) if flag & 1]
    elif flags[0] in _RESULTS_0_6:
        errors.append(_RESULTS_0_6[flags[0]])
    return Heartbeat(state, tuple(errors))


def decode_motor_errors(data: bytes | bytearray) -> list[str]:
    return _named(int.from_bytes(data, "little"), _MOTOR_ERRORS_0_5)


def _named(word: int, names: dict[int, str]) -> list[str]:
    errors = [name for bit, name in names.items() if word & bit]
    return [*errors, f"error {unknown:#x}"] if (unknown := word & ~sum(names)) else errors
