"""What a simulated rig is made of: a plant, and an emulator on the far end of each link."""

from abc import ABC, abstractmethod
from collections import deque
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

if TYPE_CHECKING:
    from .camera.camera import SimulatedCamera
    from .camera.head_camera import HeadCamera


class CanFrame(NamedTuple):
    can_id: int
    data: bytes
    is_remote: bool = False
    is_error: bool = False


Packet = TypeVar("Packet", CanFrame, bytes)


class Emulator(ABC, Generic[Packet]):
    """Everything on the far end of one link: CAN frames or serial bytes in, the same out."""

    def __init__(self) -> None:
        self.outbox: deque[tuple[float, Packet]] = deque()
        """What it sends, in order, each with the time at which it reaches the host."""
        self.host_baud: int | None = None
        """Serial links: the speed the host's port is set to."""

    @abstractmethod
    def receive(self, packet: Packet, now_s: float) -> None: ...

    @abstractmethod
    def advance(self, now_s: float) -> None:
        """Called before every physics step: watchdogs, cyclic messages, drive to the plant."""


class World(ABC):
    """Its time starts at 0."""

    def __init__(self, step_s: float, emulators: dict[str, Emulator[Any]]) -> None:
        self.step_s = step_s
        self.emulators = emulators
        """By role in the rig file."""
        self.camera: SimulatedCamera | HeadCamera | None = None
        self.time_s = 0.0
        self._steps = 0

    def advance_to(self, time_s: float) -> None:
        # To the nearest step, so that on average a command acts no sooner than it was sent.
        while self.time_s + self.step_s / 2 <= time_s:
            for emulator in self.emulators.values():
                emulator.advance(self.time_s)
            if self.camera:
                self.camera.advance(self.time_s)
            self.step()
            self._steps += 1
            self.time_s = self._steps * self.step_s

    @abstractmethod
    def step(self) -> None:
        """Moves the plant on by `step_s`."""

    @abstractmethod
    def effort(self) -> list[float]:
        """What each axis's motor really applies, N·m or V, without the braking of an idle one."""

    @abstractmethod
    def position_rad(self) -> list[float]:
        """The true angle of each axis."""

    def truth(self) -> dict[str, Any]:
        """More for the trace."""
        return {}
