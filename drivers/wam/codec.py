"""The Puck protocol, apart from the packed frames of the control cycle (see `transmission`)."""

from enum import IntEnum

GROUP = 0x400
SET = 0x80
BOARD = 10
"""The safety board's node. Motors are nodes 1-7."""
MAX_NODE = 31
TORQUE_GROUPS = (GROUP | 1, GROUP | 2)
"""The arm's motors, and the wrist's."""
ALL_MOTORS = GROUP | 4
"""Older wrists are not in it."""
POSITION_REPLIES, PROPERTY_REPLIES = 3, 6
POSITION_LENGTHS = (3, 6)
"""A joint encoder adds three bytes."""
MOTORS_PER_FRAME = 4
BITRATE_BIT_S = 1_000_000


class Common(IntEnum):
    """Property numbers, from the oldest firmware below."""

    VERS = 0
    ROLE = 1
    STAT = 5
    MODE = 8
    TEMP = 9
    THERM = 20
    VBUS = 21
    GRPA = 26
    GRPB = 27
    GRPC = 28


class Board(IntEnum):
    ZERO = 42
    PEN = 43
    VL1 = 45
    VL2 = 46
    TL1 = 47
    TL2 = 48
    IFAULT = 55


class Motor(IntEnum):
    T = 42
    MT = 43
    P = 48
    MECH = 66
    CTS = 68
    PIDX = 70
    IPNM = 86
    POLES = 90


OLDEST_BOARD_VERSION, OLDEST_MOTOR_VERSION = 61, 65


class BoardMode(IntEnum):
    ESTOP = 0
    IDLE = 1
    ACTIVE = 2


MOTOR_IDLE = 0
STAT_READY = 2
ROLE_MASK = 0x1F
MOTOR_ROLES, BOARD_ROLE = (0, 3, 5), 2
ABSOLUTE_ENCODER, JOINT_ENCODER = 0x100, 0x4000
SPEED_UNITS_PER_M_S = 4096
PENDANT_LAMPS = ("velocity", "torque", "voltage", "heartbeat", "other")
_LAMP_BITS, _LAMP_FAULT = 3, 4
_BUTTON_SHIFT = 26
_BUTTONS = ("estop", "activate", "idle", "none")


def reply_id(node: int, group: int) -> int:
    return GROUP | node << 5 | group


def sender(can_id: int) -> int:
    return can_id >> 5 & MAX_NODE


def encode_get(number: int) -> bytes:
    return bytes([number])


def encode_set(number: int, value: int) -> bytes:
    return bytes([SET | number, 0]) + value.to_bytes(4, "little", signed=True)


def decode_reply(data: bytes | bytearray) -> tuple[int, int] | None:
    """The property's number and value, or None if the frame is not a reply."""
    if len(data) not in (4, 6) or not data[0] & SET or data[1]:
        return None
    return data[0] & ~SET, int.from_bytes(data[2:], "little", signed=True)


def pendant_faults(pendant: int) -> list[str]:
    return [lamp for index, lamp in enumerate(PENDANT_LAMPS) if pendant >> _LAMP_BITS * index & _LAMP_FAULT]


def pendant_button(pendant: int) -> str:
    return _BUTTONS[pendant >> _BUTTON_SHIFT & 3]


def frame_s(length: int) -> float:
    """The longest a frame can take on the bus, with bit stuffing."""
    stuffed_bits, other_bits = 34 + 8 * length, 13
    return (stuffed_bits + (stuffed_bits - 1) // 4 + other_bits) / BITRATE_BIT_S


def positions_s(motors: int, joint_encoders: int = 0) -> float:
    """Bus time of a position request and its replies."""
    return frame_s(1) + (motors - joint_encoders) * frame_s(3) + joint_encoders * frame_s(6)


def tick_s(motors: int, joint_encoders: int = 0) -> float:
    """Bus time of positions, torques and one property poll."""
    torque_frames = -(-motors // MOTORS_PER_FRAME)
    return positions_s(motors, joint_encoders) + torque_frames * frame_s(8) + frame_s(1) + frame_s(6)
