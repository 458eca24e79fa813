"""What a recording holds. The writer and the reader share nothing else.

Ticks are ROS 2 messages in CDR. Every field is eight bytes wide, so a message is a four-byte header and
then the record as it lies in memory. Events are JSON. Checkpoints are attachments.
"""

import functools
import hashlib
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...config.rig import Rig
from ...rt_loop import goals

FORMAT = 1
METADATA_NAME = "gazed"
TICK_TOPIC, TICK_SCHEMA = "/tick", "gazed/msg/Tick"
EVENT_TOPIC, EVENT_SCHEMA = "/event", "gazed/msg/Event"
CHECKPOINT_NAME = "checkpoint.npz"
CDR_LITTLE_ENDIAN = b"\x00\x01\x00\x00"
# rosbag2 wants this key on every channel. Empty, it stands for the default quality of service.
QOS_KEY = "offered_qos_profiles"
DEFAULT_QOS = {QOS_KEY: ""}
# `detail` is a JSON object. `after_index` is the tick that came before the event.
EVENT_DEFINITION = "int64 after_index\nstring kind\nstring detail\n"

MAX_FIELDS = 1000
_ROS_TYPES = {"float64": np.dtype("<f8"), "int64": np.dtype("<i8")}
_FIELD = re.compile(r"(float64|int64)(?:\[([1-9]\d{0,3})\])? ([a-z][a-z0-9_]{0,63})")

Ticks: TypeAlias = NDArray[np.void]


@dataclass(frozen=True)
class Checkpoint:
    """The controllers' whole state between two ticks, as the bytes of `Pilot.arrays()`."""

    rig: Rig
    arrays: dict[str, bytes]


@dataclass(frozen=True)
class Settings:
    """Live settings changed, to give this rig."""

    rig: Rig


@dataclass(frozen=True)
class Faulted:
    cause: str
    detail: str
    remedy: str
    time_s: float


@dataclass(frozen=True)
class Gap:
    """Ticks or events were lost here. A replay goes on from the next checkpoint."""

    lost_ticks: int


Item: TypeAlias = Ticks | Checkpoint | Settings | goals.Goal | Faulted | Gap


@functools.cache
def controllers_digest() -> str:
    """Changes with the source of the loop, also between releases."""
    sources = sorted(Path(goals.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def tick_definition(dtype: np.dtype[Any]) -> str:
    """The ROS 2 message definition of a record."""
    names = {base: name for name, base in _ROS_TYPES.items()}
    lines = []
    for name in dtype.names or ():
        field = dtype[name]
        count = f"[{field.itemsize // field.base.itemsize}]" if field.shape else ""
        lines.append(f"{names[field.base]}{count} {name}\n")
    return "".join(lines)


def tick_dtype(definition: str) -> np.dtype[Any]:
    """Undoes `tick_definition`, or raises ValueError."""
    matches = [_FIELD.fullmatch(line) for line in definition.splitlines()[: MAX_FIELDS + 1]]
    fields = [(m[3], _ROS_TYPES[m[1]], (int(m[2]),) if m[2] else ()) for m in matches if m]
    if not 0 < len(fields) == len(matches) <= MAX_FIELDS:
        raise ValueError("the schema of its ticks is not one that gazed writes")
    return np.dtype(fields)


def encode_event(after_index: int, kind: str, detail: str) -> bytes:
    message = struct.pack("<q", after_index)
    for text in (kind, detail):
        encoded = text.encode() + b"\0"
        message += bytes(-len(message) % 4) + struct.pack("<I", len(encoded)) + encoded
    return message


def decode_event(message: bytes) -> tuple[str, str]:
    """The kind and the detail."""
    offset, texts = struct.calcsize("<q"), []
    for _ in range(2):
        offset += -offset % 4 + 4
        (length,) = struct.unpack_from("<I", message, offset - 4)
        texts.append(message[offset : offset + length - 1].decode())
        offset += length
    return texts[0], texts[1]


def efforts(rig: Rig, ticks: Ticks) -> NDArray[np.float64]:
    """Torques and the wheels' voltages. For a joint that takes speeds, the torque that it reports."""
    joints = ticks["load_nm" if rig.takes_speeds else "effort"][:, rig.joint_axes]
    return np.hstack([joints, ticks["effort"][:, rig.joint_axes.stop : rig.axes]])


def ticks_run(ticks: Ticks) -> NDArray[np.int64]:
    """Counts the ticks that ran, so it jumps only where records were lost."""
    return ticks["index"] - ticks["missed_ticks"]
