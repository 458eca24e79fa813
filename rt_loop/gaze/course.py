"""What the reference steers for: the solution, unless that whirls about a keyhole.

A target that passes close to a joint's axis asks that joint for a speed without bound. The joint then falls
behind, and the others do the best that they can from where it really is.
"""

from typing import Annotated

from ..compiler import Floats, kernel
from ..kinematics.look_at import AIM_FIRST, Image, Moving, look_at, look_rates
from ..kinematics.optics import Optics
from ..kinematics.vectors import Vector, store, vector
from ..state import State
from .solution import STEPS, Solution

# A joint whirls when it is faster than this plus so many times the target's own turning.
WHIRL_RAD_S, WHIRL_GAIN = 0.5, 2.0
CAUGHT_UP_RAD = 0.01


class Course(State):
    angles_rad: Annotated[Floats, 3]
    speed_rad_s: Annotated[Floats, 3]
    acceleration_rad_s2: Annotated[Floats, 3]
    is_behind: bool
    behind: int
    """The joint that has fallen behind."""
    optics: Optics
    """With that joint's limits closed on it."""
    image: Image


@kernel
def _calm(course: Course, most_rad_s: float) -> int:
    """The faster a joint whirls, the less it goes along. Returns the first that does, or -1."""
    first = -1
    for j in range(2, -1, -1):
        if abs(course.speed_rad_s[j]) > most_rad_s:
            course.speed_rad_s[j], course.acceleration_rad_s2[j] = most_rad_s**2 / course.speed_rad_s[j], 0.0
            first = j
    return first


@kernel
def _take(course: Course, angles: Vector, speed: Vector, acceleration: Vector) -> None:
    store(course.angles_rad, angles)
    store(course.speed_rad_s, speed)
    store(course.acceleration_rad_s2, acceleration)


@kernel
def hold_course(course: Course, solution: Solution) -> None:
    _take(
        course,
        vector(solution.angles_rad),
        vector(solution.speed_rad_s),
        vector(solution.acceleration_rad_s2),
    )


@kernel
def set_course(course: Course, solution: Solution, target: Moving, up: Moving, near: Vector) -> None:
    """The head is about at `near`."""
    hold_course(course, solution)
    if solution.is_out_of_reach:
        _calm(course, solution.spin_rad_s)
        course.is_behind = False
        return
    most_rad_s = WHIRL_RAD_S + WHIRL_GAIN * solution.spin_rad_s
    whirling = _calm(course, most_rad_s)
    if whirling >= 0 and not course.is_behind:
        course.behind = whirling
    j, optics = course.behind, course.optics
    is_far = abs(course.angles_rad[j] - near[j]) > CAUGHT_UP_RAD
    course.is_behind = (course.is_behind or whirling >= 0) and is_far and not solution.is_new
    if course.is_behind:
        own = course.angles_rad[j], course.speed_rad_s[j], course.acceleration_rad_s2[j]
        store(optics.low_rad, vector(solution.optics.low_rad))
        store(optics.high_rad, vector(solution.optics.high_rad))
        optics.low_rad[j] = optics.high_rad[j] = near[j]
        q = look_at(optics, course.image, target[0], up[0], near, AIM_FIRST, STEPS)
        speed, acceleration = look_rates(optics, course.image, target, up)
        _take(course, q, speed, acceleration)
        _calm(course, most_rad_s)
        course.angles_rad[j], course.speed_rad_s[j], course.acceleration_rad_s2[j] = own
