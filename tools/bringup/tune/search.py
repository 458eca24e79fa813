"""What every search for the scales of plain feedback shares."""

from collections.abc import Callable

import numpy as np

from ....rt_loop.compiler import Floats
from ...evaluation.runner import Run
from ...sim.mechanism_world import MechanismWorld

SCALES = {"pid": ("kp_scale", "kd_scale", "ki_scale", "feedforward_scale"), "pd": ("kp_scale", "kd_scale")}
TRIALS, WIDEST_SCALE, WIDEST_STRIDES, SHORTEST_STRIDE = 36, 20.0, 3, 1 / 32
FIRST_FACTOR = WIDEST_SCALE ** (1 / WIDEST_STRIDES)
KNOCK_RAD_S, KNOCK_SHARE, KNOCK_S = 3.0, 0.3, 0.02
FASTEST_SHARE = 0.5
"""Line-of-sight error does not show an unstable roll, so a run that comes this near a speed limit is out."""


def best_scales(cost: Callable[[Floats], float], count: int, trials: int = TRIALS) -> tuple[Floats, float]:
    """The factors, from 1 each, that make `cost` least, and that cost.

    A compass search. Its steps begin long, since a joint that sticks hardly answers a small change of gain.
    """
    tried: dict[tuple[float, ...], float] = {(0.0,) * count: cost(np.ones(count))}
    best, stride = next(iter(tried)), 1.0  # In powers of FIRST_FACTOR.
    while len(tried) < trials and stride >= SHORTEST_STRIDE:
        start = best
        for axis in np.eye(count):
            for point in map(tuple, best + np.outer((stride, -stride), axis)):
                if point not in tried and len(tried) < trials and max(map(abs, point)) <= WIDEST_STRIDES:
                    tried[point] = cost(FIRST_FACTOR ** np.array(point))
                    if tried[point] < tried[best]:
                        best = point
                        break
        stride /= 2 if best == start else 1
    return FIRST_FACTOR ** np.array(best), tried[best]


def knock(run: Run) -> None:
    """Strikes the head, since friction hides an instability until something big happens."""
    mechanism, world = run.rig.mechanism, run.world
    assert mechanism and isinstance(world, MechanismWorld)
    speed_rad_s = np.minimum(KNOCK_RAD_S, KNOCK_SHARE * np.array(mechanism.speed_limit_rad_s))
    world.plant.push_nm[mechanism.head] = (speed_rad_s * mechanism.inertia_kg_m2 / KNOCK_S)[mechanism.head]
    run.run_for(KNOCK_S)
    world.plant.push_nm[:] = 0.0
