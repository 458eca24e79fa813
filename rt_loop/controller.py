"""What the loop needs of the controller of one part of a robot."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from ..config.rig import Rig
from .goals import Goal

Arrays: TypeAlias = dict[str, NDArray[Any]]


class Controller(Protocol):
    """Built as `Controller(rig, ticks)`, where `ticks` is the one-element array that owns the tick record.

    A controller is a pure function of the record's inputs, its goals and its settings: it reads no clock,
    draws no unseeded number and keeps everything that changes in `arrays()`, so that a replay is exact.
    It is called on every tick in every mode, and allocates no array there.
    """

    def control(self) -> None:
        """Obeys its `mode`, and writes `command` and its other outputs."""
        ...

    def learn(self) -> None:
        """Runs after the write, when `effort` and `written_s` hold what was sent."""
        ...

    def pursue(self, goal: Goal) -> None:
        """Takes a goal between two ticks, or raises Refusal and changes nothing."""
        ...

    def configure(self, rig: Rig) -> None:
        """Takes new values of the live settings between two ticks, with no step in effort."""
        ...

    def warm(self) -> None:
        """Compiles every kernel that a live setting or goal could reach. `arrays()` are restored after."""
        ...

    def arrays(self) -> Arrays:
        """All state, as the same live arrays on every call. Copying them out and back is a checkpoint."""
        ...

    def learned(self) -> Arrays:
        """What is worth keeping across restarts, as live float arrays or views of them."""
        ...

    def adopt(self, learned: Mapping[str, NDArray[Any]]) -> None:
        """Starts from saved `learned()` arrays of the right names and shapes; ValueError if implausible."""
        ...


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """Undoes `prefixed`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}
