"""The configured path between the rest and ready poses, joined wherever the mechanism happens to be."""

import math
from typing import Annotated

from ...config.base import MAX_AXES
from ...config.mechanism import MAX_PATH_POSES, Mechanism
from ..compiler import Floats, kernel
from ..state import State

# A leg gains its speed in this long, or less if it is short, and keeps it until it brakes likewise.
LONGEST_RAMP_S, SHORTEST_RAMP_S = 1.0, 0.25
WAIT_AT_RAD = 0.25


class Path(State):
    joints: int
    poses: int
    pose_rad: Annotated[Floats, MAX_PATH_POSES + 2, MAX_AXES]
    """Rest first, ready last."""
    turn_rad: Annotated[Floats, MAX_AXES]
    """A whole turn for an endless joint, which takes the short way to each pose. Otherwise 0."""
    speed_rad_s: float

    direction: int
    """Through the poses, or 0 on a leg that leads off the path."""
    next_pose: int
    from_rad: Annotated[Floats, MAX_AXES]
    span_rad: Annotated[Floats, MAX_AXES]
    ramp_s: float
    brakes_at_s: float
    time_s: float
    has_ended: bool


def set_up_path(path: Path, mechanism: Mechanism, speed_rad_s: float) -> None:
    poses = [mechanism.rest_rad, *mechanism.path_rad, mechanism.ready_rad]
    path.joints, path.poses, path.speed_rad_s = mechanism.joints, len(poses), speed_rad_s
    path.pose_rad[: len(poses), : mechanism.joints] = poses
    path.turn_rad[: mechanism.joints] = [math.tau * is_endless for is_endless in mechanism.endless]


@kernel
def pace(behind_rad: float) -> float:
    """A move or a slew waits for a joint that lags. A wider gap would only wind it up for a lurch."""
    return max(1 - (max(behind_rad, 0.0) / WAIT_AT_RAD) ** 4, 0.0)


@kernel
def smooth_step(s: float) -> tuple[float, float]:
    """Rises from 0 to 1 with no speed or acceleration at either end. Returns its value and slope."""
    return s**3 * (10 - 15 * s + 6 * s * s), 30 * (s * (1 - s)) ** 2


@kernel
def join(path: Path, is_unfolding: bool) -> None:
    """Heads from `from_rad` for the far end of the nearest leg."""
    nearest, nearest_distance = 0, math.inf
    for leg in range(path.poses - 1):
        distance = _distance_squared(path, path.pose_rad[leg], path.pose_rad[leg + 1])
        if distance < nearest_distance:
            nearest, nearest_distance = leg, distance
    path.direction = 1 if is_unfolding else -1
    path.next_pose = nearest + 1 if is_unfolding else nearest
    start_leg(path, path.pose_rad[path.next_pose], path.speed_rad_s)


@kernel
def start_leg(path: Path, to_rad: Floats, speed_rad_s: float) -> None:
    """A straight line from `from_rad`, on which no joint passes `speed_rad_s`."""
    path.time_s, path.brakes_at_s, path.has_ended = 0.0, SHORTEST_RAMP_S, False
    for j in range(path.joints):
        path.span_rad[j] = _short_way(path, j, to_rad[j] - path.from_rad[j])
        path.brakes_at_s = max(path.brakes_at_s, abs(path.span_rad[j]) / speed_rad_s)
    path.ramp_s = min(path.brakes_at_s, LONGEST_RAMP_S)


@kernel
def advance(path: Path, step_s: float) -> tuple[float, float]:
    """Returns the share of the present leg that is done, and its rate."""
    path.time_s += step_s
    if path.time_s >= path.brakes_at_s + path.ramp_s:
        if not (path.direction and 0 <= path.next_pose + path.direction < path.poses):
            path.has_ended = True
            return 1.0, 0.0
        path.next_pose += path.direction
        for j in range(path.joints):
            path.from_rad[j] += path.span_rad[j]
        start_leg(path, path.pose_rad[path.next_pose], path.speed_rad_s)
    gained_s, gained = _ramp(path.time_s, path.ramp_s)
    lost_s, lost = _ramp(path.time_s - path.brakes_at_s, path.ramp_s)
    return (gained_s - lost_s) / path.brakes_at_s, (gained - lost) / path.brakes_at_s


@kernel
def _ramp(time_s: float, ramp_s: float) -> tuple[float, float]:
    """The integral of a speed that rises from 0 to 1 along half a cosine, and that speed."""
    rising_s = min(max(time_s, 0.0), ramp_s)
    angle = math.pi * rising_s / ramp_s
    return max(time_s, 0.0) - (rising_s + ramp_s / math.pi * math.sin(angle)) / 2, (1 - math.cos(angle)) / 2


@kernel
def _short_way(path: Path, j: int, angle_rad: float) -> float:
    turn_rad = path.turn_rad[j]
    return angle_rad - turn_rad * math.floor(angle_rad / turn_rad + 0.5) if turn_rad else angle_rad


@kernel
def _distance_squared(path: Path, start_rad: Floats, end_rad: Floats) -> float:
    along = length = offset = 0.0
    for j in range(path.joints):
        away_rad, leg_rad = _short_way(path, j, path.from_rad[j] - start_rad[j]), end_rad[j] - start_rad[j]
        along += away_rad * leg_rad
        length += leg_rad**2
        offset += away_rad**2
    share = min(max(along / length, 0.0), 1.0) if length > 0 else 0.0
    return offset - 2 * share * along + share * share * length
