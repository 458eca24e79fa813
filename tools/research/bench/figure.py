"""One measured figure beside its peer."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Figure:
    """Lower is better. `peer` is None if the peer is missing, and `note` then says how to get it."""

    name: str
    ours: float
    peer: float | None
    peer_name: str
    unit: str
    note: str
    details: dict[str, Any] = field(default_factory=dict)


@contextlib.contextmanager
def on_one_core() -> Iterator[int]:
    """Pins this process to the core that the loop would take."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield max(allowed)
    finally:
        os.sched_setaffinity(0, allowed)
