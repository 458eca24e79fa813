"""The Puck protocol as the nodes see it. Written apart from the driver's codec, so that errors show."""

from dataclasses import dataclass

from ..world import CanFrame

TO_GROUP = 0x400
ADDRESS_MASK = 0x1F
SET = 0x80
BOARD = 10
POSITION_GROUP, PROPERTY_GROUP, JOINT_ENCODER_GROUP = 3, 6, 7
BUS_OFF_FRAME = CanFrame(0x40, bytes(8), is_error=True)

VERS, ROLE, ID, STAT, MODE, TEMP, THERM, VBUS, LOAD, DEF = 0, 1, 3, 5, 8, 9, 20, 21, 31, 32
ZERO, PEN, VL1, VL2, TL1, TL2, IFAULT = 42, 43, 45, 46, 47, 48, 55
T, MT, P, MECH, CTS, PIDX, IPNM, POLES, JP, ECMAX, ECMIN = 42, 43, 48, 66, 68, 70, 86, 90, 96, 101, 102
MONITOR, READY = 0, 2

# Barrett's 850 µs for a seven-motor cycle of 774 bits, at 1 Mbit/s: the rest is bit stuffing.
_BIT_S = 850e-6 / 774
FRAME_S = tuple((47 + 8 * length) * _BIT_S for length in range(9))
"""Time on the bus, by data length."""


@dataclass(frozen=True)
class Options:
    """How this arm is built, and the behaviour that Barrett does not document."""

    motor_version: int = 200
    board_version: int = 197
    """Before 197 the host cannot set the board's mode."""
    counts_per_turn: tuple[int, ...] = (4096,) * 7
    units_per_nm: tuple[int, ...] = (2700, 2700, 2700, 2700, 6500, 6500, 17474)
    roles: tuple[int, ...] = (0x1C0,) * 7
    """0x100 marks an absolute motor encoder, 0x4000 a joint encoder."""
    last_motor_poles: int = 6
    """8 on the gimbals."""
    heartbeat_s: float = 0.025
    any_frame_is_heartbeat: bool = False
    """Otherwise it takes position replies and torques for all motors."""
    activation_needs_loop: bool = True
    every_check_spends_ifault: bool = False
    """Otherwise only a speed check that would have faulted does."""
    long_replies: bool = False
    """Four value bytes even where two would do."""
    position_top_bits: int = 0b10
    announces_modes: bool = True
    """The board sends on id 540 when it switches the motors."""
    chatter_period_s: float = 1.0
    """And this often besides."""
    wake_s: float = 0.5
    traffic_while_waking_is_bus_off: bool = True
    estop_clears_zero: bool = True


def drawn_options(seed: int, longest_stall_s: float) -> Options:
    """The arm of this seed. Its heartbeat outlasts the stalls that a rig on a busy machine tolerates."""
    return Options(heartbeat_s=max(Options.heartbeat_s, longest_stall_s))


def reply_id(node: int, group: int) -> int:
    return TO_GROUP | node << 5 | group


def property_data(number: int, value: int, long: bool) -> bytes:
    size = 4 if long or not -0x8000 <= value < 0x8000 else 2
    return bytes((SET | number, 0)) + value.to_bytes(size, "little", signed=True)


def set_value(data: bytes) -> int | None:
    return int.from_bytes(data[2:], "little", signed=True) if len(data) in (4, 6) and data[1] == 0 else None


def position_data(counts: int, top_bits: int) -> bytes:
    return (top_bits << 22 | counts & 0x3FFFFF).to_bytes(3)


def torque_slots(data: bytes) -> list[int]:
    bits = int.from_bytes(data[1:])
    return [((bits >> shift & 0x3FFF) ^ 0x2000) - 0x2000 for shift in (42, 28, 14, 0)]
