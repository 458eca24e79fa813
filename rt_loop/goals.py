"""What an operator or planner can ask the robot to do.

A subclass of `Goal` is all that the control socket, the loop, the status and recordings need. Its name in
lower case is its command, and its fields' annotations bound what a client may send.
"""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

from pydantic import AfterValidator, Field

from ..config.base import MAX_AXES
from ..config.devices.camera import ColorName
from ..config.errors import InputError
from .compiler import Record
from .dock.ending import ENDINGS, Ending, Stage
from .tick import Aim, Part, Phase, Progress

DEFAULT_LASTS_S, MAX_LASTS_S, MAX_WAYPOINTS = 0.5, 60.0, 512
MAX_MARKER = 1023
Number = Annotated[float, Field(ge=-1e6, le=1e6)]
Rate = Annotated[float, Field(ge=-100, le=100)]
Lifetime = Annotated[float, Field(gt=0, le=MAX_LASTS_S)]
Waypoint = tuple[Number, Number] | tuple[Number, Number, Number, Number]


def _of_unit_length(quaternion: tuple[float, ...]) -> tuple[float, ...]:
    if abs(math.hypot(*quaternion) - 1) > 0.1:
        raise ValueError("a quaternion has length 1")
    return quaternion


Quaternion = Annotated[tuple[Number, Number, Number, Number], AfterValidator(_of_unit_length)]


class Result(NamedTuple):
    result: Literal["active", "done", "failed", "cancelled"]
    message: str = ""


ACTIVE, DONE = Result("active"), Result("done")
BLOCKED = Result("failed", "Something is in the way. Clear it, or go another way.")
UNCALIBRATED = (
    "The picture does not move with the head, so the head holds still. Check that the camera is on the head, "
    "that its picture is live and not mirrored, and that it is under a second late."
)
_AIMS: dict[int, Result] = {
    Aim.SETTLED: DONE,
    Aim.OUT_OF_REACH: Result("failed", "The target is out of reach: the head's joints are at their limits."),
    Aim.LOST: Result("failed", "The moving target, or the pose in the map, was not renewed in time."),
}


@dataclass(frozen=True)
class Goal:
    part: ClassVar[Part] = Part.GAZE
    """Whose controller pursues it. The wheels take a goal only while armed."""

    def judge(self, tick: Record, age_s: float) -> Result:
        """From a tick in which its controller was at work on it."""
        return _AIMS.get(tick["aim"], ACTIVE)


@dataclass(frozen=True)
class Look(Goal):
    """A point, or a direction."""

    target_m: tuple[Number, Number, Number]
    is_direction: bool = False
    frame: Literal["world", "body", "map"] = "world"
    velocity_m_s: tuple[Rate, Rate, Rate] = (0.0, 0.0, 0.0)
    captured_s: float | None = None
    """When `target_m` was true, on the loop's clock. None is now."""


@dataclass(frozen=True)
class Sight(Goal):
    """Where the user's own detector saw the target, in pixels of a picture from the head's camera."""

    u: Number
    v: Number
    captured_s: float
    range_m: Annotated[float, Field(ge=0.01, le=1e6)] | None = None


@dataclass(frozen=True)
class Track(Goal):
    """What the head's camera is to follow: one of these."""

    box: tuple[Number, Number, Number, Number] | None = None
    """Left, top, width and height in the newest picture."""
    marker: Annotated[int, Field(ge=0, le=MAX_MARKER)] | None = None
    color: ColorName | None = None

    def __post_init__(self) -> None:
        if (self.box, self.marker, self.color).count(None) != 2:
            raise InputError("Give one of box, marker and color. Nothing was changed.")

    def judge(self, tick: Record, age_s: float) -> Result:
        if tick["camera_calibration"] == Progress.FAILED:
            return Result("failed", UNCALIBRATED)
        if tick["aim"] == Aim.LOST:
            return Result("failed", "The camera does not see the target. The head holds still until it does.")
        return ACTIVE if tick["camera_calibration"] == Progress.RUNNING else super().judge(tick, age_s)


@dataclass(frozen=True)
class Locate(Goal):
    """Where the body was in the user's map. It has no result, and ends no other goal."""

    position_m: tuple[Number, Number, Number]
    quaternion_xyzw: Quaternion
    captured_s: float


@dataclass(frozen=True)
class Turn(Goal):
    """The line of sight turns left and down, and stops after `lasts_s` unless another goal arrives."""

    pan_rad_s: Rate
    tilt_rad_s: Rate
    lasts_s: Lifetime = DEFAULT_LASTS_S

    def judge(self, tick: Record, age_s: float) -> Result:
        return DONE if age_s >= self.lasts_s else ACTIVE


@dataclass(frozen=True)
class Point(Goal):
    angles_rad: Annotated[tuple[Number, ...], Field(min_length=1, max_length=MAX_AXES)]
    """One for each joint of the head."""


@dataclass(frozen=True)
class Drive(Goal):
    part = Part.DRIVE
    speed_m_s: Rate
    turn_rad_s: Rate
    lasts_s: Lifetime = DEFAULT_LASTS_S
    """The wheels brake after this long unless another goal arrives."""

    def judge(self, tick: Record, age_s: float) -> Result:
        if tick["phase"][self.part] == Phase.BLOCKED:
            return BLOCKED
        return DONE if age_s >= self.lasts_s else ACTIVE


@dataclass(frozen=True)
class Follow(Goal):
    part = Part.DRIVE
    waypoints: Annotated[tuple[Waypoint, ...], Field(min_length=1, max_length=MAX_WAYPOINTS)]
    """Each is x and y, or each is time from now, x, y and heading; in the odometry frame."""

    def judge(self, tick: Record, age_s: float) -> Result:
        phase = tick["phase"][self.part]
        return ACTIVE if phase == Phase.FOLLOWING else BLOCKED if phase == Phase.BLOCKED else DONE


@dataclass(frozen=True)
class Dock(Goal):
    part = Part.DRIVE
    teach: bool = False
    """Take the present view as the docked one, and do not move."""

    def judge(self, tick: Record, age_s: float) -> Result:
        ending = Ending(tick["dock_ending"])
        if self.teach:
            return Result("done", "Taught.")
        if tick["dock_stage"] != Stage.IDLE:
            return ACTIVE
        return Result("done" if ending == Ending.DOCKED else "failed", ENDINGS[ending])


GOALS: dict[str, type[Goal]] = {goal.__name__.lower(): goal for goal in Goal.__subclasses__()}
