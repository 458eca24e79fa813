"""The Puck protocol as the nodes see it. Written apart from the driver's codec, so that errors show."""

import random
from dataclasses import dataclass, replace

from ..world import CanFrame

TO_GROUP = 0x400
ADDRESS_MASK = 0x1F
SET = 0x80
BOARD = 10
POSITION_GROUP, PROPERTY_GROUP, JOINT_ENCODER_GROUP = 3, 6, 7
BUS_OFF_FRAME = CanFrame(0x40, bytes(8), is_error=True)

VERS, ROLE, ID, STAT, MODE, TEMP, THERM, VBUS, LOAD, DEF = 0, 1, 3, 5, 8, 9, 20, 21, 31, 32
GRPA, GRPB, GRPC = 26, 27, 28
ZERO, PEN, VL1, VL2, TL1, TL2, IFAULT = 42, 43, 45, 46, 47, 48, 55
T, MT, P, MECH, CTS, PIDX, IPNM, POLES, JP, ECMAX, ECMIN = 42, 43, 48, 66, 68, 70, 86, 90, 96, 101, 102
MONITOR, READY = 0, 2

# Barrett's 850 µs for a seven-motor cycle of 774 bits, at 1 Mbit/s: the rest is bit stuffing.
_BIT_S = 850e-6 / 774
FRAME_S = tuple((47 + 8 * length) * _BIT_S for length in range(9))
"""Time on the bus, by data length."""


@dataclass(frozen=True)
class Options:
    """How this arm is built, and how its firmware behaves. The defaults are those of version 197."""

    motor_version: int = 200
    board_version: int = 197
    """Before 197 the host cannot set the board's mode."""
    counts_per_turn: tuple[int, ...] = (4096,) * 7
    units_per_nm: tuple[int, ...] = (2700, 2700, 2700, 2700, 6500, 6500, 17474)
    roles: tuple[int, ...] = (0x1C0,) * 7
    """0x100 marks an absolute motor encoder, 0x4000 a joint encoder."""
    last_motor_poles: int = 6
    """8 on the gimbals."""
    wrist_groups: tuple[int, int, int] = (0, 2, 4)
    """Older wrists are in (0, 2, 5)."""
    heartbeat_s: float = 0.1
    heartbeat_check_s: float = 0.025
    """The board looks only this often, so a silence may last this much longer."""
    any_frame_is_heartbeat: bool = True
    """Any from the host and any from each motor. Otherwise it takes positions and torques for all."""
    activation_needs_loop: bool = False
    """Otherwise lamps that are all green are enough."""
    voltage_fault_is_estop: bool = True
    still_too_fast_s: float = 0.1
    """An arm that speeds on for this long, idle or not, is E-stopped."""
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


AS_DOCUMENTED = Options(
    heartbeat_s=0.025,
    heartbeat_check_s=0.0,
    any_frame_is_heartbeat=False,
    activation_needs_loop=True,
    voltage_fault_is_estop=False,
    still_too_fast_s=0.5,
)
"""The board that Barrett's manuals describe, which other versions of the firmware may be."""


def drawn_options(seed: int, longest_stall_s: float) -> Options:
    """The arm of this seed. Its heartbeat outlasts the stalls that a rig on a busy machine tolerates."""
    draw = random.Random(f"wam {seed}")
    # In turn, so that any four seeds in a row have both boards with both wrists.
    board = (Options(), AS_DOCUMENTED)[seed % 2]
    return replace(
        board,
        heartbeat_s=max(board.heartbeat_s, longest_stall_s),
        wrist_groups=((0, 2, 4), (0, 2, 5))[seed // 2 % 2],
        long_replies=draw.choice([False, True]),
        position_top_bits=draw.choice([0b00, 0b10]),
    )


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
