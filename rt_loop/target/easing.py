"""Eases the steps that each sighting makes in the estimate.

A head takes up a target's velocity at once, but slews to a new position gently. So a small step is handed
to it as a pulse of velocity, through two lags: one alone would make the motors buzz.
"""

import math
from typing import Annotated

from ..compiler import Floats, kernel
from ..kinematics.vectors import ZERO, Vector, add, dot, store, vector
from ..state import State
from .estimate import across

LAG_S, LARGEST_RAD = 0.01, 0.01


class Easing(State):
    waiting_m: Annotated[Floats, 3]
    passing_m: Annotated[Floats, 3]


@kernel
def add_step(easing: Easing, step_m: Vector, sight_m: Vector) -> None:
    """A large one is left to the slew."""
    step_m = across(step_m, sight_m)
    if dot(step_m, step_m) < LARGEST_RAD**2 * dot(sight_m, sight_m):
        store(easing.waiting_m, add(vector(easing.waiting_m), step_m, 1.0))


@kernel
def ease(easing: Easing, dt: float) -> tuple[Vector, Vector]:
    """Moves on by `dt`. Returns what is left of the steps, and the velocity at which it is being made up."""
    lags, waiting_m = max(dt, 0.0) / LAG_S, vector(easing.waiting_m)
    passing_m = add(ZERO, add(vector(easing.passing_m), waiting_m, lags), math.exp(-lags))
    waiting_m = add(ZERO, waiting_m, math.exp(-lags))
    store(easing.waiting_m, waiting_m)
    store(easing.passing_m, passing_m)
    return add(waiting_m, passing_m, 1.0), add(ZERO, passing_m, 1 / LAG_S)
