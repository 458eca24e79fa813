"""What every search for the scales of plain feedback shares."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from ....rt_loop.compiler import Floats
from ...evaluation.runner import Run
from ...sim.mechanism_world import MechanismWorld

SCALES = {"pid": ("kp_scale", "kd_scale", "ki_scale", "feedforward_scale"), "pd": ("kp_scale", "kd_scale")}
TRIALS, FIRST_STEP, WIDEST_SCALE = 36, math.log(1.4), 20.0
KNOCK_RAD_S, KNOCK_SHARE, KNOCK_S = 3.0, 0.3, 0.02
FASTEST_SHARE = 0.5
"""Line-of-sight error does not show an unstable roll, so a run that comes this near a speed limit is out."""


def best_scales(cost: Callable[[Floats], float], count: int, trials: int = TRIALS) -> tuple[Floats, float]:
    """The factors, from about 1 each, that make a positive `cost` least, and that cost."""
    simplex = np.vstack([np.zeros(count), FIRST_STEP * np.eye(count)])
    found = minimize(
        lambda x: math.log(cost(np.exp(x))),
        simplex[0],
        method="Nelder-Mead",
        options={"initial_simplex": simplex, "maxfev": trials, "xatol": 0.05, "fatol": 0.005},
    )
    return np.exp(found.x), math.exp(found.fun)


def knock(run: Run) -> None:
    """Strikes the head, since friction hides an instability until something big happens."""
    mechanism, world = run.rig.mechanism, run.world
    assert mechanism and isinstance(world, MechanismWorld)
    speed_rad_s = np.minimum(KNOCK_RAD_S, KNOCK_SHARE * np.array(mechanism.speed_limit_rad_s))
    world.plant.push_nm[mechanism.head] = (speed_rad_s * mechanism.inertia_kg_m2 / KNOCK_S)[mechanism.head]
    run.run_for(KNOCK_S)
    world.plant.push_nm[:] = 0.0
