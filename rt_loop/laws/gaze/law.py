"""What the head's controller needs of a gaze law, and the two laws that are plain feedback alone."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass

from ....config.gaze import Gaze
from ....config.mechanism import Mechanism
from ...compiler import Boxed
from ...controller import Arrays
from ...state import Box
from .feedback import Feedback, Integral
from .head import Head, Slot


@dataclass(frozen=True)
class Situation:
    """The boxes are live, and may be given to kernels."""

    mechanism: Mechanism
    head: Box[Head]
    slots: Box[Slot]
    feedback: Box[Feedback]
    ticks: Boxed
    """For reports. Its samples have not waited for `loop.inject_delay_ms`, so a law takes the head's."""


class GazeLaw(ABC):
    """On every tick, plain feedback first writes its command into the head's `torque_nm`.

    On a head whose joints take speeds, that field is in rad/s.
    """

    integral = Integral.SHADOWS
    """How that feedback's holding torque moves. A law that replaces the torque lets it shadow its own."""
    commands: Collection[str] = ("torque",)
    """What it can ask of the joints: `torque`, `speed` or both."""
    predicts = False
    """It looks across the delay, so a slew need not slow down for that."""
    is_watched = True
    """Plain feedback takes over when it misbehaves."""

    def __init__(self, situation: Situation) -> None:
        self.situation = situation

    def configure(self, gaze: Gaze) -> None:  # noqa: B027
        """Takes the `[gaze]` section, at the start and whenever it changes."""

    def start(self) -> None:  # noqa: B027
        """Before the first `control`, and after every pause. What was learned is kept."""

    @abstractmethod
    def control(self) -> None:
        """Replaces the head's `torque_nm`, or adds to it."""

    def learn(self) -> bool:
        """Runs after every write. Says whether it learned anything."""
        return False

    def report(self) -> None:  # noqa: B027
        """After a lesson: writes the `learner_` fields of the tick."""

    def forget(self) -> None:  # noqa: B027
        """Goes back to untrained weights."""

    def warm(self) -> None:  # noqa: B027
        """Compiles what one `start` and one `control` have not."""

    def arrays(self) -> Arrays:
        """All that changes, as the same live arrays on every call. A replay starts from copies of them."""
        return {}


class Pd(GazeLaw):
    integral, is_watched = Integral.FIXED, False
    commands = ("torque", "speed")

    def control(self) -> None:
        pass


class Pid(Pd):
    integral = Integral.INTEGRATES
