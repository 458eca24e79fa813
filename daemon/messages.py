"""What daemon and loop say to each other, in order, over a pair of packet sockets.

A packet is a heartbeat, a batch of tick records behind one tag byte, or a JSON object.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from ..rt_loop.goals import GOALS, Goal
from .protocol import Document

HEARTBEAT = b"."
TICKS_TAG = b"T"
MAX_PACKET_BYTES = 128 * 1024
# Prefixes of the arrays in a snapshot.
STATE, LEARNED = "state/", "learned/"

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Briefing:
    """What the loop process starts from. It reads this on its standard input."""

    rig: Document
    directory: str
    control_socket: str
    inherited_faults: list[tuple[str, str]]
    daemon_pid: int
    link_fd: int
    stop_fd: int
    listener_fd: int
    memory_fd: int
    camera_fd: int | None


def unpack(packet: bytes) -> Document:
    return json.loads(packet.decode())


def to_goal(name: str, fields: Document) -> Goal:
    return GOALS[name](**{key: _frozen(value) for key, value in fields.items()})


def _frozen(value: Any) -> Any:
    # From an iterator a tuple is made too long and shrunk, which adds one to CPython's free list each time.
    return tuple([_frozen(each) for each in value]) if isinstance(value, list) else value


def with_values(model: Model, values: Mapping[str, Any]) -> Model:
    """A copy with values under dotted keys. It checks nothing, and so is cheap enough for the loop."""
    for key, value in values.items():
        name, _, rest = key.partition(".")
        # Not `getattr`: CPython's attribute cache would keep each new copy of the name.
        inner = with_values(vars(model)[name], {rest: value}) if rest else value
        model = model.model_copy(update={name: inner})
    return model
