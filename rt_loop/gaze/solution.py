"""Follows the look-at solution from tick to tick, and swings round to another that sees better.

While the solution misses or slants, each tick also descends from a fresh seed. A round of these decides
whether the target is out of reach.
"""

import math
from typing import Annotated

from ...config.rig import Rig
from ..body.attitude import seen_after
from ..compiler import Floats, kernel
from ..kinematics.look_at import (
    AIM_FIRST,
    CONVERGED_RAD,
    HORIZON_FIRST,
    Image,
    Moving,
    is_clear_of,
    look_at,
    look_rates,
    norm,
    wrapped,
)
from ..kinematics.optics import Optics, new_optics
from ..kinematics.vectors import ZERO, Vector, add, angle_between, store, vector
from ..state import Box, State

# The aim keeps clear of the position limits by more as late feedback lets the head stray further.
LIMIT_MARGIN_RAD = 0.04
LIMIT_MARGIN_RAD_PER_S = 0.4
REACHED_RAD = 0.002
LEVEL_RAD = 0.1
JUMP_RAD = 0.05
"""A target that moves this much more in a tick than its speed explains is a new one."""
STEPS = 6
SEED_STEPS = 12
SEEDS_PER_AXIS = 10
SEED_EVERY_S = 0.002
SWING_ROUND_RAD_S = 0.005
"""Swinging round loses the target for a while, so the miss must first add up to this."""
DRIFT_S = 1.0
LOOK_AHEAD_S = 0.5
"""Other solutions are judged where a drifting target will be, since getting there takes time."""
# Seeds rank by miss, then slant, then distance.
SLANT_COST, DISTANCE_COST = 5e-4, 2e-5
# Multiples of these, modulo 1, fill a cube evenly: the powers of 1/x, where x⁴ = x + 1.
_SPREAD = (0.8191725133961645, 0.6710436067037893, 0.5497004779019703)


class Candidate(State):
    angles_rad: Annotated[Floats, 3]
    miss_rad: float
    slant_rad: float
    cost: float


class Search(State):
    image: Image
    seeds: int
    """So far, in all rounds."""
    tried: int
    """In this round."""
    least_miss_rad: float
    """Of the present solution, were it to give up the horizon."""
    staying: Candidate
    best: Candidate
    missed_rad_s: float
    """The miss, summed over time. It is infinite for a new target, to which the head must slew anyway."""


class Solution(State):
    optics: Optics
    image: Image
    search: Search
    angles_rad: Annotated[Floats, 3]
    speed_rad_s: Annotated[Floats, 3]
    acceleration_rad_s2: Annotated[Floats, 3]
    target_m: Annotated[Floats, 3]
    spin_rad_s: float
    """How fast the target turns about the mount."""
    drift_rad_s: Annotated[Floats, 3]
    """The lasting part of that turning."""
    unwinding_rad_s: float
    """The drift that forced the swing round now under way, or 0."""
    is_new: bool
    """The target has jumped on this tick."""
    is_decided: bool
    """No swing round is under consideration."""
    is_out_of_reach: bool
    keeps_level: bool
    """A level horizon is given up only if a search finds no other way to reach the target."""


def head_delay_s(rig: Rig) -> float:
    assert rig.mechanism
    return max(rig.link_delays_s()[rig.mechanism.head]) + rig.loop.inject_delay_ms / 1e3


def limit_margin_rad(delay_s: float) -> float:
    return LIMIT_MARGIN_RAD + LIMIT_MARGIN_RAD_PER_S * delay_s


def new_solution(rig: Rig) -> Box[Solution]:
    assert rig.mechanism
    solutions = Solution.new()
    solutions["optics"] = new_optics(rig.mechanism, limit_margin_rad(head_delay_s(rig)))
    return solutions


@kernel
def start_afresh(solution: Solution) -> None:
    """Forgets what was found out about the last target."""
    solution.search.tried, solution.search.missed_rad_s = 0, math.inf
    solution.is_decided = solution.is_out_of_reach = solution.keeps_level = False
    solution.unwinding_rad_s = 0.0


@kernel
def _nearest_turn(optics: Optics, angles_rad: Floats, near: Vector) -> None:
    for j in range(optics.axes):
        angle_rad = wrapped(angles_rad[j], near[j])
        if optics.low_rad[j] <= angle_rad <= optics.high_rad[j]:
            angles_rad[j] = angle_rad


@kernel
def _seed(solution: Solution, j: int) -> float:
    """Within the limits, and within a turn of the solution."""
    low = max(solution.optics.low_rad[j], solution.angles_rad[j] - math.tau)
    high = min(solution.optics.high_rad[j], solution.angles_rad[j] + math.tau)
    return low + (high - low) * (solution.search.seeds * _SPREAD[j] % 1.0)


@kernel
def _offer(solution: Solution, kept: Candidate, target: Vector, up: Vector, seed: Vector) -> None:
    """Descends from `seed`, and keeps the result if it is the best so far."""
    image, present = solution.search.image, vector(solution.angles_rad)
    q = look_at(solution.optics, image, target, up, seed, AIM_FIRST, SEED_STEPS)
    slant_rad, distance_rad = abs(image.residual[2]), norm(add(q, present, -1.0))
    cost = max(image.miss_rad, REACHED_RAD / 2) + SLANT_COST * slant_rad + DISTANCE_COST * distance_rad
    if cost < kept.cost:
        store(kept.angles_rad, q)
        kept.miss_rad, kept.slant_rad, kept.cost = image.miss_rad, slant_rad, cost


@kernel
def _decide(solution: Solution, drift: Vector) -> None:
    search = solution.search
    best, staying = search.best, search.staying
    reaches, is_new = best.miss_rad <= REACHED_RAD, search.missed_rad_s == math.inf
    if staying.miss_rad > REACHED_RAD:
        is_better = reaches or (is_new and best.miss_rad < staying.miss_rad - JUMP_RAD)
    else:
        is_slanted = staying.slant_rad > LEVEL_RAD
        is_better = reaches and is_slanted and best.slant_rad < staying.slant_rad / 2
    solution.is_out_of_reach = search.least_miss_rad > REACHED_RAD and not (is_better and reaches)
    solution.is_decided = not is_better
    if not is_better and staying.miss_rad <= REACHED_RAD < staying.slant_rad:
        solution.keeps_level = False
    if is_better and search.missed_rad_s > SWING_ROUND_RAD_S:
        store(solution.angles_rad, vector(best.angles_rad))
        solution.unwinding_rad_s = 0.0 if is_new else norm(drift)
    elif is_better:
        return
    search.missed_rad_s = min(search.missed_rad_s, SWING_ROUND_RAD_S)


@kernel
def _search(solution: Solution, target: Vector, up: Vector, drift: Vector) -> None:
    """One descent of the round."""
    search, present = solution.search, vector(solution.angles_rad)
    turn = add(ZERO, drift, -LOOK_AHEAD_S)
    later, later_up = seen_after(target, turn), seen_after(up, turn)
    if search.tried == 0:
        look_at(solution.optics, search.image, target, up, present, AIM_FIRST, SEED_STEPS)
        search.least_miss_rad = search.image.miss_rad
        search.staying.cost = search.best.cost = search.best.miss_rad = math.inf
    elif search.tried == 1:
        _offer(solution, search.staying, later, later_up, present)
    else:
        search.seeds += 1
        seed = _seed(solution, 0), _seed(solution, 1), _seed(solution, 2)
        _offer(solution, search.best, later, later_up, seed)
    search.tried += 1
    if search.tried > SEEDS_PER_AXIS * solution.optics.axes:
        search.tried = 0
        _decide(solution, drift)


@kernel
def _lasting(solution: Solution, spin: Vector, dt: float) -> Vector:
    """The drift, as far as the present turning still bears it out."""
    drift = solution.drift_rad_s
    for i in range(3):
        drift[i] += (spin[i] - drift[i]) * dt / (DRIFT_S + dt)
    return (
        min(max(spin[0], min(drift[0], 0.0)), max(drift[0], 0.0)),
        min(max(spin[1], min(drift[1], 0.0)), max(drift[1], 0.0)),
        min(max(spin[2], min(drift[2], 0.0)), max(drift[2], 0.0)),
    )


@kernel
def solve(solution: Solution, target: Moving, up: Moving, spin: Vector, near: Vector, dt: float) -> None:
    """Moves on by dt. The target turns about the mount at `spin`, and the head is about at `near`."""
    optics, image, search = solution.optics, solution.image, solution.search
    solution.spin_rad_s, drift = norm(spin), _lasting(solution, spin, dt)
    solution.is_new = (
        angle_between(target[0], vector(solution.target_m)) > JUMP_RAD + solution.spin_rad_s * dt
    )
    if solution.is_new:
        start_afresh(solution)
    store(solution.target_m, target[0])

    _nearest_turn(optics, solution.angles_rad, near)
    guess = add(vector(solution.angles_rad), vector(solution.speed_rad_s), dt)
    weight = HORIZON_FIRST if solution.keeps_level or solution.is_out_of_reach else AIM_FIRST
    store(solution.angles_rad, look_at(optics, image, target[0], up[0], guess, weight, STEPS))
    speed, acceleration = look_rates(optics, image, target, up)
    store(solution.speed_rad_s, speed)
    store(solution.acceleration_rad_s2, acceleration)

    slant_rad = abs(image.residual[2])
    if max(image.miss_rad, slant_rad) < CONVERGED_RAD or slant_rad > LEVEL_RAD:
        solution.keeps_level = slant_rad < LEVEL_RAD
    fault_rad = max(image.miss_rad, slant_rad * REACHED_RAD / LEVEL_RAD)
    if fault_rad <= REACHED_RAD or not is_clear_of(optics, target[0]):
        search.tried, search.missed_rad_s = 0, 0.0
        solution.is_decided, solution.is_out_of_reach = True, not image.miss_rad <= REACHED_RAD
        return
    search.missed_rad_s += fault_rad * dt
    for _ in range(min(max(round(dt / SEED_EVERY_S), 1), SEEDS_PER_AXIS)):
        _search(solution, target[0], up[0], drift)
