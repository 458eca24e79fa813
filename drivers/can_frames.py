"""CAN frames as the Linux kernel lays them out, and links that carry many in one call."""

import struct
from typing import Protocol, runtime_checkable

import numpy as np

FRAME = struct.Struct("=IB3x8s")
"""`struct can_frame`: the id with its flags, the length and the data."""
DATA_OFFSET = 8
MAX_FRAMES = 64
"""In one call."""
EXTENDED, REMOTE, ERROR = 1 << 31, 1 << 30, 1 << 29
ID_MASK = ERROR - 1

# A frame and its time of arrival. The kernel gives that in a control message, which ends the record.
RECEIVED = np.dtype(
    [
        ("can_id", "u4"),
        ("length", "u1"),
        ("unused", "u1", (3,)),
        ("payload", "u1", (8,)),
        ("stamp_s", "f8"),
        ("control_bytes", "u8"),
        ("control_kind", "u8"),
        ("seconds", "i8"),
        ("nanoseconds", "i8"),
    ]
)
STAMPED = struct.Struct(FRAME.format + "d32x")
"""One `RECEIVED` record without a control message."""


@runtime_checkable
class FrameLink(Protocol):
    """Raises OSError or can.CanError when it fails."""

    def send_frames(self, frames: bytes | bytearray) -> int:
        """Never waits. Returns how many went."""
        ...

    def receive_frames(self, inbox: memoryview, count: int, timeout_s: float) -> int:
        """Writes `RECEIVED` records until there are `count` or the time is up. Returns how many."""
        ...


def data_frame(can_id: int, data: bytes) -> bytes:
    return FRAME.pack(can_id, len(data), data)


def remote_frame(can_id: int, length: int) -> bytes:
    return FRAME.pack(can_id | REMOTE, length, b"")
