"""What the drive controller needs of a wheel law."""

import math
from abc import ABC, abstractmethod

from ....config.drive import Drive
from ...compiler import Floats, kernel
from ...controller import Arrays
from ...state import Box
from .situation import SAMPLES, Sample, Situation, shown

# Kanayama's gains: along the path (1/s), across it (1/m²), and on heading (1/m).
ALONG_GAIN, ACROSS_GAIN, HEADING_GAIN = 3.0, 25.0, 10.0
# Heading is corrected as if moving at least this fast, so that a turn on the spot is too.
LEAST_SPEED_M_S = 0.1


class WheelLaw(ABC):
    """Built on a situation, which it reads and whose `command_v` it writes."""

    learns = False
    """A learner is watched, and plain feedback takes over when it misbehaves."""

    def __init__(self, situation: Box[Situation]) -> None:
        self.situation = situation

    def sample(self) -> Sample:
        """The newest that the law may see. In a kernel it is `shown(s)`."""
        s = self.situation[0]
        return s.samples[s.shown % SAMPLES]

    def configure(self, drive: Drive) -> None:  # noqa: B027
        """Takes the `[drive]` section, at the start and whenever it changes."""

    @abstractmethod
    def engage(self) -> None:
        """Starts from the shown sample and the last effort. What was learned is kept."""

    @abstractmethod
    def step(self) -> None:
        """Once a wheel period."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """All that changes, as the same live arrays on every call. A replay starts from copies of them."""

    def forget(self) -> None:  # noqa: B027
        """Goes back to untrained weights."""

    def track_pose(self, pose: Floats, twist: Floats) -> None:
        """Corrects `twist`, a path's speed and turn rate, so that the rover closes on the path's `pose`."""
        _kanayama(self.situation, pose, twist)


@kernel
def _kanayama(situation: Box[Situation], wanted: Floats, twist: Floats) -> None:
    pose = shown(situation[0]).pose
    dx, dy, heading_error = wanted[0] - pose[0], wanted[1] - pose[1], wanted[2] - pose[2]
    along = math.cos(pose[2]) * dx + math.sin(pose[2]) * dy
    across = math.cos(pose[2]) * dy - math.sin(pose[2]) * dx
    v = twist[0]
    twist[0] = v * math.cos(heading_error) + ALONG_GAIN * along
    twist[1] += ACROSS_GAIN * v * across + HEADING_GAIN * max(abs(v), LEAST_SPEED_M_S) * math.sin(
        heading_error
    )
