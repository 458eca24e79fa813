"""From the look-at solution, which may jump, to a reference that the head can follow.

The reference moves with the solution's own speed, so it does not lag. Any gap closes through a critically
damped filter, so noise in the solution's position reaches the motors only below that filter's bandwidth.
"""

import math
from typing import Annotated

import numpy as np

from ...config.mechanism import Mechanism
from ..compiler import Floats, kernel
from ..joints.path import pace
from ..kinematics.vectors import clip
from ..laws.gaze.head import SPEED_LIMIT_SHARE, Head, Slot, slot_at
from ..state import Box, State
from .course import CAUGHT_UP_RAD, Course
from .solution import Solution, limit_margin_rad

TOP_ACCELERATION_RAD_S2 = 60.0
SLEW_BRAKING_RAD_S2 = 4.0
"""A slew may gather speed twice as fast as it brakes."""
HASTE = 3.0
"""Unwinding beats a slew by this many times the drift, so it takes about a quarter of each turn."""
HASTE_BRAKING_S = 0.225
LIMIT_BRAKING_RAD_S2 = 15.0
CLOSING_S = 0.03
STRAY_MARGINS, STRAY_MEMORY_S = 1.5, 4.0
"""The reference goes no nearer to a limit than this many times the joint's recent peak error."""
NEARING_DELAYS = 2.0
"""A late head nears a limit so slowly that its samples could still stop it."""


class Reference(State):
    """The reference itself is in the head's record, where the laws read it."""

    course: Course
    followed_to: int
    """The last tick that has a reference."""
    delay_s: float
    margin_rad: float
    """What the solution already keeps from each limit."""
    stray_rad: Annotated[Floats, 3]
    """The recent peak of each joint's error."""
    slew_rad_s: float
    """The operator's. The law may allow less, in the head's `slew_speed`."""
    top_speed_rad_s: Annotated[Floats, 3]
    closing_rad_s: Annotated[Floats, 3]
    """The speed on top of the course's."""
    gap_rad: float
    """How far the farthest joint's reference is from the solution."""


def new_reference(mechanism: Mechanism, delay_s: float) -> Box[Reference]:
    references, speed_limits = Reference.new(), np.array(mechanism.speed_limit_rad_s[mechanism.head])
    references[0].top_speed_rad_s[: mechanism.head_axes] = SPEED_LIMIT_SHARE * speed_limits
    references[0].delay_s, references[0].margin_rad = delay_s, limit_margin_rad(delay_s)
    return references


@kernel
def _stopping_speed(distance_rad: float, deceleration: float, time_constant_s: float) -> float:
    """The signed speed from which to close a distance: braking at first, then exponentially."""
    knee = deceleration * time_constant_s
    return math.copysign(math.sqrt(2 * deceleration * abs(distance_rad) + knee**2) - knee, distance_rad)


@kernel
def _step(reference: Reference, solution: Solution, head: Head, j: int, ago_s: float) -> None:
    """One period of joint j, to the instant `ago_s` before the course's."""
    optics, dt, q, v = solution.optics, head.period_s, head.reference[j], head.reference_speed[j]
    closing_s = max(CLOSING_S, 4 * dt)
    course = reference.course
    carried = course.speed_rad_s[j]
    gap_rad = course.angles_rad[j] - carried * ago_s - q - (v + carried) * dt / 2
    slew = min(reference.slew_rad_s, head.slew_speed)
    haste = min(HASTE * solution.unwinding_rad_s, head.slew_speed - slew)
    braking = SLEW_BRAKING_RAD_S2 + haste / HASTE_BRAKING_S
    closing = clip(_stopping_speed(gap_rad, braking, closing_s), solution.unwinding_rad_s + slew + haste)
    closing *= pace(math.copysign(1.0, closing) * head.error[j])
    closing_up = clip((closing - reference.closing_rad_s[j]) / (closing_s / 4), 2 * braking)
    reference.closing_rad_s[j] += closing_up * dt

    wanted = carried + reference.closing_rad_s[j]
    nearing_s = closing_s + NEARING_DELAYS * reference.delay_s
    short_rad = max(STRAY_MARGINS * reference.stray_rad[j] - reference.margin_rad, 0.0)
    above_rad, below_rad = optics.high_rad[j] - short_rad - q, optics.low_rad[j] + short_rad - q
    fastest = max(_stopping_speed(above_rad, LIMIT_BRAKING_RAD_S2, nearing_s), 0.0)
    slowest = min(_stopping_speed(below_rad, LIMIT_BRAKING_RAD_S2, nearing_s), 0.0)
    allowed = clip(min(max(wanted, slowest), fastest), reference.top_speed_rad_s[j])
    a = clip((allowed - v) / dt, TOP_ACCELERATION_RAD_S2)
    head.reference[j], head.reference_speed[j] = q + (v + a * dt / 2) * dt, v + a * dt
    # The difference of two speeds has all their noise, so the law gets it only where a bound sets the speed.
    if allowed == wanted and abs(a) < TOP_ACCELERATION_RAD_S2:
        a = clip(course.acceleration_rad_s2[j] + closing_up, TOP_ACCELERATION_RAD_S2)
    head.reference_acceleration[j] = a


@kernel
def follow(reference: Reference, solution: Solution, head: Head, slots: Box[Slot]) -> None:
    """Moves the reference on to this tick, and compares the newest samples with that of their time."""
    dt = head.period_s
    for k in range(max(reference.followed_to, head.now - len(slots)) + 1, head.now + 1):
        slot = slot_at(slots, k)
        for j in range(head.axes):
            _step(reference, solution, head, j, (head.now - k) * dt)
            slot.reference[j], slot.reference_speed[j] = head.reference[j], head.reference_speed[j]
            slot.reference_acceleration[j] = head.reference_acceleration[j]
    reference.followed_to, reference.gap_rad = head.now, 0.0
    for j in range(head.axes):
        reference.gap_rad = max(reference.gap_rad, abs(solution.angles_rad[j] - head.reference[j]))
        if head.is_fresh[j]:
            k = min(math.floor(head.sample_at[j]), head.now)
            then = slot_at(slots, k)
            then_rad = then.reference[j] + then.reference_speed[j] * (head.sample_at[j] - k) * dt
            head.error[j] = then_rad - head.sample[j]
        reference.stray_rad[j] = max(reference.stray_rad[j] * (1 - dt / STRAY_MEMORY_S), abs(head.error[j]))
    if reference.gap_rad < CAUGHT_UP_RAD:
        solution.unwinding_rad_s = 0.0
