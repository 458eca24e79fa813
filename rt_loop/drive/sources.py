"""Where the wanted speed and turn rate come from: one source for each kind of goal."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from ...config.errors import Refusal
from ...config.rig import Rig
from ..compiler import Boxed, Floats, kernel
from ..controller import Arrays
from ..goals import Drive, Follow
from ..laws.wheel.situation import Situation, shown
from ..state import Box
from ..tick import Phase

MAX_GOAL_S = 60.0
MAX_WAYPOINTS = 4096
MAX_PATH_S = 3600.0
# Goals leave this much of the wheels' speed limit, which is a fault, unused.
SPEED_HEADROOM = 0.1
# How far a path's start may be from the rover, and one of its legs from an arc.
START_TOLERANCE_M, START_TOLERANCE_RAD = 0.1, 0.5
SIDEWAYS_TOLERANCE_M, SIDEWAYS_TOLERANCE_SHARE = 0.005, 0.1
SETTLE_S = 1.0
# A path's speed is averaged over this long, or it would step at every waypoint.
SMOOTHING_S = 0.1
_HEADING, _DISTANCE, _FORWARDS = 3, 4, 5


class Source(Protocol):
    twist: Floats
    """Speed and turn rate wanted a wheel period from now. The controller limits them and their change."""

    def step(self) -> Phase:
        """Once a wheel period while its goal stands. BRAKING ends the goal; any other phase is reported."""
        ...

    def remaining_m(self) -> float:
        """How much further it will go forwards, at most."""
        ...

    def arrays(self) -> Arrays: ...


def fastest_wheel_m_s(rig: Rig) -> float:
    assert rig.chassis is not None
    return (1 - SPEED_HEADROOM) * rig.chassis.speed_limit_rad_s * rig.chassis.wheel_radius_m


def require_within_limits(rig: Rig, speed_m_s: float, turn_rad_s: float, rim_m_s: float) -> None:
    for value, limit, unit, key in (
        (speed_m_s, rig.drive.speed_limit_m_s, "m/s", "drive.speed_limit_m_s"),
        (turn_rad_s, rig.drive.turn_limit_rad_s, "rad/s", "drive.turn_limit_rad_s"),
        (rim_m_s, fastest_wheel_m_s(rig), "m/s at a wheel", "chassis.speed_limit_rad_s"),
    ):
        if not abs(value) <= limit * (1 + 1e-9):
            raise Refusal(f"{value:g} {unit} is beyond the limit of {limit:g}. Ask for less, or raise {key}.")


class Cruise:
    """A steady speed and turn rate that expire."""

    def __init__(self, ticks: Boxed) -> None:
        self.twist = np.zeros(2)
        self._until_s = np.zeros(1)
        self._now_s = ticks["time_s"]

    def start(self, goal: Drive, rig: Rig) -> None:
        assert rig.chassis is not None
        rim_m_s = abs(goal.speed_m_s) + rig.chassis.half_track_m * abs(goal.turn_rad_s)
        require_within_limits(rig, goal.speed_m_s, goal.turn_rad_s, rim_m_s)
        if not 0 < goal.lasts_s <= MAX_GOAL_S:
            raise Refusal(f"A drive goal lasts above 0 and up to {MAX_GOAL_S:g} s. Renew it to go on longer.")
        self.twist[0], self.twist[1] = goal.speed_m_s, goal.turn_rad_s
        self._until_s[0] = self._now_s[0] + goal.lasts_s

    def step(self) -> Phase:
        return Phase.DRIVING if self._now_s[0] <= self._until_s[0] else Phase.BRAKING

    def remaining_m(self) -> float:
        return math.inf

    def arrays(self) -> Arrays:
        return {"twist": self.twist, "until_s": self._until_s}


class Follower:
    """A timed path of arcs in the odometry frame. `track` turns the pose error into a corrected twist."""

    def __init__(
        self, ticks: Boxed, situation: Box[Situation], track: Callable[[Floats, Floats], None]
    ) -> None:
        self.twist, self._pose = np.zeros(2), np.zeros(3)
        self._path = np.zeros((MAX_WAYPOINTS + 1, 6))
        self._count = np.full(1, 2)
        self._now_s, self._odometry = ticks["time_s"], ticks["odometry"][0]
        self._situation, self._track = situation, track

    def start(self, waypoints: Floats, rig: Rig) -> None:
        path = _timed_path(waypoints, self._odometry, rig)
        path[:, 0] += self._now_s[0]
        self._path[: len(path)], self._count[0] = path, len(path)

    def step(self) -> Phase:
        goes_on = _look_up(self._path, self._count[0], self._situation, self._pose, self.twist)
        self._track(self._pose, self.twist)
        return Phase.FOLLOWING if goes_on else Phase.BRAKING

    def remaining_m(self) -> float:
        return _remaining_m(self._path, self._count[0], self._now_s[0])

    def arrays(self) -> Arrays:
        return {"twist": self.twist, "pose": self._pose, "path": self._path, "count": self._count}


def checked_waypoints(goal: Follow) -> Floats:
    if len(goal.waypoints) > MAX_WAYPOINTS or set(map(len, goal.waypoints)) not in ({2}, {4}):
        raise Refusal(
            f"A path has 1 to {MAX_WAYPOINTS} waypoints: each an x and y, or each a time, x, y and heading."
        )
    waypoints = np.array(goal.waypoints, dtype=np.float64)
    if not (np.abs(waypoints) < 1e9).all():
        raise Refusal("A waypoint holds a value that is not a finite number of sensible size.")
    return waypoints


def _timed_path(waypoints: Floats, pose: Floats, rig: Rig) -> Floats:
    """Rows of time, x, y, unwrapped heading, signed distance and distance forwards, from time 0."""
    assert rig.chassis is not None
    path = np.vstack([(0.0, *pose), waypoints])
    path[:, 3] = np.unwrap(path[:, 3])
    if path[1, 0] == 0:
        _, dx, dy, turn = path[1] - path[0]
        if math.hypot(dx, dy) > START_TOLERANCE_M or abs(turn) > START_TOLERANCE_RAD:
            x, y, heading = pose
            raise Refusal(
                f"The path starts away from the rover. Start it at {x:.3f}, {y:.3f}, {heading:.3f}, "
                "or give only x and y."
            )
        path = path[1:]
    dt, dx, dy, turn = np.diff(path, axis=0).T
    if not (len(dt) and (dt > 0).all() and path[-1, 0] <= MAX_PATH_S):
        raise Refusal(f"The times of a path must rise, from 0 or later, and end within {MAX_PATH_S:g} s.")
    heading, chord = path[:-1, 3] + turn / 2, np.hypot(dx, dy)
    sideways = np.abs(dy * np.cos(heading) - dx * np.sin(heading)) - SIDEWAYS_TOLERANCE_SHARE * chord
    if sideways.max() > SIDEWAYS_TOLERANCE_M:
        raise Refusal(
            f"The leg that ends at {path[sideways.argmax() + 1, 0]:g} s would move the rover sideways. "
            "Each leg is a line or an arc: correct its headings, or add waypoints."
        )
    arcs = (dx * np.cos(heading) + dy * np.sin(heading)) / np.sinc(turn / math.tau)
    speeds, turns = np.abs(arcs) / dt, np.abs(turn) / dt
    require_within_limits(rig, speeds.max(), turns.max(), (speeds + rig.chassis.half_track_m * turns).max())
    return np.column_stack([path, *(np.append(0.0, np.cumsum(way)) for way in (arcs, arcs.clip(0)))])


@kernel
def _leg_at(path: Floats, count: int, time_s: float) -> int:
    low, high = 0, count - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if path[middle, 0] <= time_s else (low, middle)
    return low


@kernel
def _value_at(path: Floats, count: int, column: int, time_s: float) -> float:
    leg = _leg_at(path, count, time_s)
    a, b = path[leg], path[leg + 1]
    return a[column] + (b[column] - a[column]) * min(max((time_s - a[0]) / (b[0] - a[0]), 0.0), 1.0)


@kernel
def _remaining_m(path: Floats, count: int, time_s: float) -> float:
    return path[count - 1, _FORWARDS] - _value_at(path, count, _FORWARDS, time_s)


@kernel
def _chord_over_arc(turn_rad: float) -> float:
    return math.sin(turn_rad / 2) / (turn_rad / 2) if turn_rad else 1.0


@kernel
def _look_up(path: Floats, count: int, situation: Box[Situation], pose: Floats, twist: Floats) -> bool:
    """The path's pose when the shown sample was taken, and its twist a period from now."""
    s = situation[0]
    sampled_s, ahead_s, end_s = shown(s).captured_s, s.now_s + s.period_s, path[count - 1, 0]
    leg = _leg_at(path, count, sampled_s)
    a, b = path[leg], path[leg + 1]
    share, turn = min(max((sampled_s - a[0]) / (b[0] - a[0]), 0.0), 1.0), b[3] - a[3]
    # Along an arc, the chord so far is the whole chord shortened and turned back.
    scale, back = share * _chord_over_arc(share * turn) / _chord_over_arc(turn), (share - 1) * turn / 2
    pose[0] = a[1] + scale * ((b[1] - a[1]) * math.cos(back) - (b[2] - a[2]) * math.sin(back))
    pose[1] = a[2] + scale * ((b[1] - a[1]) * math.sin(back) + (b[2] - a[2]) * math.cos(back))
    pose[2] = a[3] + share * turn

    for k, column in enumerate((_DISTANCE, _HEADING)):
        after = _value_at(path, count, column, ahead_s + SMOOTHING_S / 2)
        twist[k] = (after - _value_at(path, count, column, ahead_s - SMOOTHING_S / 2)) / SMOOTHING_S
    return s.now_s < end_s + SETTLE_S
