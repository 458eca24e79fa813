"""What an operator or planner can ask the robot to do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Look:
    """A point in the world, or a direction."""

    target_m: tuple[float, float, float]
    is_direction: bool = False


@dataclass(frozen=True)
class Drive:
    speed_m_s: float
    turn_rad_s: float
    lasts_s: float
    """The wheels brake after this long unless another goal arrives."""


@dataclass(frozen=True)
class Follow:
    waypoints: tuple[tuple[float, float, float, float], ...]
    """Time from now, x, y and heading, in the odometry frame."""


@dataclass(frozen=True)
class Dock:
    teach: bool = False
    """Take the present view as the docked one, and do not move."""


Goal = Look | Drive | Follow | Dock
GOALS: dict[str, type[Goal]] = {"look": Look, "drive": Drive, "follow": Follow, "dock": Dock}
