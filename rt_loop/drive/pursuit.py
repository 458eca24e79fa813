"""Follows plain x, y waypoints by pure pursuit, as fast as the limits and the corners allow.

The rover steers for a point that leads it along the path. Where that point is far to one side, it turns on
the spot.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ...config.errors import Refusal
from ...config.rig import Rig
from ..compiler import Boxed, Floats, kernel
from ..controller import Arrays
from ..laws.wheel.situation import Pair, Situation, shown
from ..state import Box, State
from ..tick import Phase
from .sources import MAX_PATH_S, MAX_WAYPOINTS, fastest_wheel_m_s

# The lead is this much at rest, and grows by the way covered in the steering's response time.
LEAD_M, RESPONSE_S, RESPONSE_PER_DELAY = 0.08, 0.3, 3.0
# Plans use this share of the limits on acceleration and turn rate, and leave the rest for corrections.
PLANNED_SHARE = 0.6
# A bend is measured over this much of the path to either side, which evens out a grid's steps.
BEND_M = 0.25
# A corner of θ is cut by about θ / 5 of the lead, so this holds it to 3 cm, down to the least speed.
LEAD_M_RAD, LEAST_M_S = 0.15, 0.1
TURN_FIRST_RAD = 0.7
# A path that passes this near, within its first metre, is joined at a slant, not at its start.
JOIN_WITHIN_M, JOIN_OVER_M, JOIN_SLANT = 0.5, 1.0, 2.0
ARRIVED_M, NEAR_END_M, CREEP_M_S = 0.003, 0.03, 0.01
_X, _Y, _ALONG, _SPEED = range(4)


class Route(State):
    count: int
    leg: int  # That the leading point is on.
    lead_along_m: float
    top_m_s: float
    acceleration_m_s2: float
    turn_acceleration_rad_s2: float
    response_s: float
    remaining_m: float
    twist: Pair
    points: Annotated[Floats, MAX_WAYPOINTS + 2, 4]  # x, y, the way so far, and the speed allowed there.


class Pursuit:
    def __init__(self, ticks: Boxed, situation: Box[Situation]) -> None:
        self._route, self._situation, self._odometry = Route.new(), situation, ticks["odometry"][0]
        self._route["count"] = 2
        self.twist: Floats = self._route["twist"][0]

    def start(self, waypoints: Floats, rig: Rig) -> None:
        drive, s = rig.drive, self._situation[0]
        top_m_s = min(drive.speed_limit_m_s, fastest_wheel_m_s(rig))
        path = _measured(np.vstack([self._odometry[:2], _joined(_measured(waypoints), self._odometry)]))
        if path[-1, _ALONG] > top_m_s * MAX_PATH_S:
            raise Refusal(f"The path takes more than {MAX_PATH_S:g} s. Send it in parts, in metres.")
        path = path if len(path) > 1 else np.vstack([path, path])
        route = self._route[0]
        route.top_m_s, route.acceleration_m_s2 = top_m_s, PLANNED_SHARE * drive.acceleration_m_s2
        route.turn_acceleration_rad_s2 = PLANNED_SHARE * drive.turn_acceleration_rad_s2
        route.response_s = RESPONSE_S + RESPONSE_PER_DELAY * (s.link_delay_s + s.inject_s)
        route.count, route.leg, route.lead_along_m = len(path), 0, 0.0
        speeds_m_s = _speeds_m_s(path, route, PLANNED_SHARE * drive.turn_limit_rad_s)
        route.points[: len(path)] = np.column_stack([path, speeds_m_s])

    def step(self) -> Phase:
        return Phase.FOLLOWING if _pursue(self._route, self._situation) else Phase.BRAKING

    def remaining_m(self) -> float:
        return self._route[0].remaining_m

    def arrays(self) -> Arrays:
        return {"route": self._route}


def _measured(points: Floats) -> Floats:
    """Rows of x, y and the way so far, without repeats."""
    steps_m = np.append(0.0, np.hypot(*np.diff(points, axis=0).T))
    return np.column_stack([points, np.cumsum(steps_m)])[np.append(True, steps_m[1:] > 0)]


def _at(path: Floats, along_m: Floats) -> NDArray[np.complex128]:
    """Places on the path, as x + iy."""
    return np.interp(along_m, path[:, _ALONG], path[:, _X] + 1j * path[:, _Y])


def _joined(path: Floats, pose: Floats) -> Floats:
    """The x and y of the path, from where the rover will meet it."""
    along_m = np.linspace(0.0, min(JOIN_OVER_M, path[-1, _ALONG]), 101)
    offsets = (_at(path, along_m) - complex(pose[0], pose[1])) * np.exp(-1j * pose[2])
    away_m = np.abs(offsets)
    nearest = int(np.argmax(np.diff(away_m, append=math.inf) >= 0))
    if away_m[nearest] > JOIN_WITHIN_M or nearest == len(along_m) - 1:
        return path[:, :2]
    ahead = max(math.cos(np.angle(offsets[nearest + 1] - offsets[nearest])), 0.0)
    meet_m = along_m[nearest] + JOIN_SLANT * away_m[nearest] * ahead
    meeting = _at(path, np.array([meet_m]))[0]
    return np.vstack([(meeting.real, meeting.imag), path[path[:, _ALONG] > meet_m, :2]])


def _speeds_m_s(path: Floats, route: Route, turn_rad_s: float) -> Floats:
    """At each point: slow enough for its own bend, and to brake for every later one."""
    along_m = path[:, _ALONG]
    before, here, after = (_at(path, along_m + shift_m) for shift_m in (-BEND_M, 0.0, BEND_M))
    bend_rad = np.maximum(np.abs(np.angle((after - here) * np.conj(here - before))), 1e-6)
    bend_rad[[0, -1]] = 1e-6
    cutting_m_s = np.maximum((LEAD_M_RAD / bend_rad - LEAD_M) / route.response_s, LEAST_M_S)
    allowed_m_s = np.minimum(cutting_m_s, turn_rad_s * BEND_M / bend_rad).clip(max=route.top_m_s)
    gained = 2 * route.acceleration_m_s2 * along_m
    return np.sqrt((np.minimum.accumulate((allowed_m_s**2 + gained)[::-1])[::-1] - gained).clip(0))


@kernel
def _lead(route: Route, pose: Floats, lead_m: float) -> tuple[float, float]:
    """Moves the leading point on until it is `lead_m` from the rover, and returns its x and y from there."""
    while True:
        a, b = route.points[route.leg], route.points[route.leg + 1]
        length_m = max(b[_ALONG] - a[_ALONG], 1e-12)
        cos, sin = (b[_X] - a[_X]) / length_m, (b[_Y] - a[_Y]) / length_m
        gone_m = route.lead_along_m - a[_ALONG]
        x_m, y_m = a[_X] + gone_m * cos - pose[0], a[_Y] + gone_m * sin - pose[1]
        inside_m2, ahead_m = lead_m**2 - x_m**2 - y_m**2, x_m * cos + y_m * sin
        step_m = math.sqrt(ahead_m**2 + inside_m2) - ahead_m if inside_m2 > 0 else 0.0
        if gone_m + step_m <= length_m or route.leg == route.count - 2:
            step_m = min(step_m, length_m - gone_m)
            route.lead_along_m += step_m
            return x_m + step_m * cos, y_m + step_m * sin
        route.leg, route.lead_along_m = route.leg + 1, b[_ALONG]


@kernel
def _allowed_m_s(route: Route, rover_along_m: float) -> float:
    """By the next point beyond the leading one, and all from there back to the rover."""
    allowed_m_s = route.top_m_s
    for k in range(route.leg + 1, -1, -1):
        along_m, speed_m_s = route.points[k, _ALONG], route.points[k, _SPEED]
        gap_m = max(along_m - route.lead_along_m, rover_along_m - along_m, 0.0)
        allowed_m_s = min(allowed_m_s, math.sqrt(speed_m_s**2 + 2 * route.acceleration_m_s2 * gap_m))
        if along_m < rover_along_m:
            break
    return allowed_m_s


@kernel
def _arriving(distance: float, deceleration: float, response_s: float) -> float:
    """The speed from which to stop in `distance`, along a line or round."""
    return min(math.sqrt(2 * deceleration * distance), distance / response_s)


@kernel
def _pursue(boxed: Box[Route], situation: Box[Situation]) -> bool:
    """Sets the twist, and says whether the path goes on."""
    route, s = boxed[0], situation[0]
    pose, speed_m_s = shown(s).pose, s.radius_m * abs(s.reference[0] + s.reference[1]) / 2
    x_m, y_m = _lead(route, pose, LEAD_M + speed_m_s * route.response_s)
    cos, sin, range_m = math.cos(pose[2]), math.sin(pose[2]), math.hypot(x_m, y_m)
    ahead_m, bearing_rad = x_m * cos + y_m * sin, math.atan2(y_m * cos - x_m * sin, x_m * cos + y_m * sin)
    route.remaining_m = route.points[route.count - 1, _ALONG] - route.lead_along_m + range_m
    if route.remaining_m < NEAR_END_M:
        # Too near to steer for.
        route.remaining_m, bearing_rad = max(ahead_m, 0.0), 0.0
    stopping_m_s = _arriving(route.remaining_m, route.acceleration_m_s2, route.response_s) + CREEP_M_S
    allowed_m_s = min(_allowed_m_s(route, route.lead_along_m - range_m), stopping_m_s)
    route.twist[0] = allowed_m_s * max(1 - (bearing_rad / TURN_FIRST_RAD) ** 2, 0.0)
    # The arc through the leading point, or a turn on the spot towards it.
    response_s = min(route.response_s, max(range_m, LEAD_M) / (2 * speed_m_s + 1e-9))
    turn_rad_s = _arriving(abs(bearing_rad), route.turn_acceleration_rad_s2, response_s)
    route.twist[1] = math.copysign(turn_rad_s, bearing_rad)
    return route.remaining_m > ARRIVED_M
