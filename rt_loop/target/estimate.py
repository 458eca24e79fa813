"""The target's position and velocity in the world, from sightings that may be late, unordered or wrong.

Each sighting reruns a bank of constant-velocity Kalman filters over the recent ones, sorted by capture. The
filters differ in their process noise, and each is weighted by how well it has predicted across the delay.

A sighting without range stands for the point `eye + range · ray`. The filters are linear, so they run on both
parts, and the range is the one with which they predict best: the parallax of the camera's own motion.
"""

import math
from typing import Annotated, TypeAlias

from ..compiler import Floats, kernel
from ..kinematics.vectors import ZERO, Vector, add, dot, store, vector
from ..state import Box, State

WINDOW, CLOSEST_S = 96, 0.015
"""So many sightings are kept, at least so far apart."""
MODELS, CALMEST_PER_S3, MODEL_RATIO = 12, 0.02, 4.0
"""Process noise over measurement noise. At 30 Hz these are bandwidths from 1 to 40 rad/s."""
START_SPEED_PER_S2 = 2e3
"""The variance of a new target's speed over that of a sighting."""
MEMORY_S = 5.0
PREFERENCE = 12
"""A filter's weight falls with this power of its squared error."""
RESPONSE_S = 0.03
"""The head takes about this long to act on news, so the filters must predict that much further."""
NEAREST_M, USUAL_M, FARTHEST_M, USUAL_WEIGHT_M2 = 0.5, 10.0, 1e3, 4e-4
GATE_SIGMAS, GATE_RAD, FIRST_GATE_RAD_S = 5.0, 0.005, 3.0
SPREAD_STEP = 1.25
RIVAL_SIGHTINGS, RIVAL_S = 3, 0.25
"""So many refused sightings that agree, over so long, are the target: it has jumped."""

Motion: TypeAlias = tuple[Vector, Vector]


class Sample(State):
    captured_s: float
    known_m: Annotated[Floats, 3]
    """The point; or the eye, if there is a `ray`."""
    ray: Annotated[Floats, 3]


class Model(State):
    known: Annotated[Floats, 2, 3]
    """Position and velocity at the newest sample, like `ray`."""
    ray: Annotated[Floats, 2, 3]
    # Fading sums of the products of the two parts' prediction errors, across the line of sight.
    known_known: float
    known_ray: float
    ray_ray: float


class Estimate(State):
    count: int
    samples: Annotated[Box[Sample], WINDOW]
    models: Annotated[Box[Model], MODELS]
    position_m: Annotated[Floats, 3]
    velocity_m_s: Annotated[Floats, 3]
    time_s: float
    range_m: float
    has_range: bool
    interval_s: float
    """The usual time between sightings; 0 until there are two."""
    spread_rad2: float
    """The median square of the angle by which sightings miss the estimate."""
    rivals: int
    rival_since_s: float
    rival_miss_rad: Annotated[Floats, 3]


@kernel
def forget(estimate: Estimate) -> None:
    estimate.count, estimate.rivals, estimate.interval_s = 0, 0, 0.0
    estimate.range_m, estimate.has_range = USUAL_M, False
    for model in estimate.models:
        model.known_known = model.known_ray = model.ray_ray = 0.0


@kernel
def position_at(estimate: Estimate, time_s: float) -> Vector:
    return add(vector(estimate.position_m), vector(estimate.velocity_m_s), time_s - estimate.time_s)


@kernel
def _across(v: Vector, sight: Vector) -> Vector:
    return add(v, sight, -dot(v, sight) / max(dot(sight, sight), 1e-12))


@kernel
def _miss_rad(estimate: Estimate, captured_s: float, eye_m: Vector, sight: Vector) -> Vector:
    expected = add(position_at(estimate, captured_s), eye_m, -1.0)
    seen = add(ZERO, sight, 1 / max(math.sqrt(dot(sight, sight)), 1e-6))
    return add(seen, expected, -1 / max(math.sqrt(dot(expected, expected)), 1e-6))


@kernel
def _passes_gate(estimate: Estimate, captured_s: float, miss: Vector) -> bool:
    """The gate widens with the square of the time since the last sighting, as an acceleration would."""
    gap_s, miss_rad2 = abs(captured_s - estimate.time_s), dot(miss, miss)
    if estimate.interval_s == 0.0:
        steps, gate_rad = 1.0, GATE_SIGMAS * GATE_RAD + FIRST_GATE_RAD_S * gap_s
        estimate.spread_rad2 = min(miss_rad2, gate_rad**2) + GATE_RAD**2
    else:
        steps = max(gap_s / estimate.interval_s, 1.0)
        gate_rad = GATE_SIGMAS * math.sqrt(estimate.spread_rad2) + GATE_RAD
    apart = add(miss, vector(estimate.rival_miss_rad), -1.0)
    is_rival = estimate.rivals > 0 and 16 * dot(apart, apart) < miss_rad2
    if not is_rival:
        factor = SPREAD_STEP if miss_rad2 > estimate.spread_rad2 else 1 / SPREAD_STEP
        estimate.spread_rad2 = max(factor * estimate.spread_rad2, (GATE_RAD / GATE_SIGMAS) ** 2 / 4)
        estimate.rivals, estimate.rival_since_s = 0, captured_s
        if miss_rad2 < (steps**2 * gate_rad) ** 2:
            return True
    estimate.rivals += 1
    store(estimate.rival_miss_rad, miss)
    if estimate.rivals >= RIVAL_SIGHTINGS and captured_s - estimate.rival_since_s >= RIVAL_S:
        forget(estimate)
    return estimate.count == 0


@kernel
def _insert(estimate: Estimate, captured_s: float, known_m: Vector, ray: Vector) -> None:
    samples, n = estimate.samples, estimate.count
    if n and captured_s > estimate.time_s:
        # A gap counts for little, so that one occlusion does not pass for a slow source.
        gap_s, usual_s = captured_s - estimate.time_s, estimate.interval_s
        estimate.interval_s = usual_s + 0.2 * (min(gap_s, 3 * usual_s) - usual_s) if usual_s else gap_s
        if n > 1 and samples[n - 1].captured_s - samples[n - 2].captured_s < CLOSEST_S:
            n -= 1
    if n == WINDOW:
        n -= 1
        for i in range(n):
            samples[i] = samples[i + 1]
    estimate.count = n + 1
    while n and samples[n - 1].captured_s > captured_s:
        samples[n] = samples[n - 1]
        n -= 1
    samples[n].captured_s = captured_s
    store(samples[n].known_m, known_m)
    store(samples[n].ray, ray)
    estimate.time_s = samples[estimate.count - 1].captured_s


@kernel
def _corrected(motion: Motion, seen: Floats, dt: float, gain: float, speed_gain: float) -> Motion:
    expected = add(motion[0], motion[1], dt)
    e = add(vector(seen), expected, -1.0)
    return add(expected, e, gain), add(motion[1], e, speed_gain)


@kernel
def _run(estimate: Estimate, model: Model, q: float, scored_s: float, horizon_s: float) -> Motion:
    """Filters the window. Returns what both parts predicted for `scored_s`, from `horizon_s` before."""
    first = estimate.samples[0]
    known, ray, time_s = (vector(first.known_m), ZERO), (vector(first.ray), ZERO), first.captured_s
    pp, pv, vv, predicted = 1.0, 0.0, START_SPEED_PER_S2, (known[0], ray[0])
    for sample in estimate.samples[1 : estimate.count]:
        dt, time_s = sample.captured_s - time_s, sample.captured_s
        pp, pv, vv = pp + dt * (2 * pv + dt * (vv + q * dt / 3)), pv + dt * (vv + q * dt / 2), vv + q * dt
        gain, speed_gain = pp / (pp + 1), pv / (pp + 1)
        pp, pv, vv = gain, speed_gain, vv - speed_gain * pv
        known = _corrected(known, sample.known_m, dt, gain, speed_gain)
        ray = _corrected(ray, sample.ray, dt, gain, speed_gain)
        if time_s <= scored_s - horizon_s:
            predicted = add(known[0], known[1], scored_s - time_s), add(ray[0], ray[1], scored_s - time_s)
    for i in range(2):
        store(model.known[i], known[i])
        store(model.ray[i], ray[i])
    return predicted


@kernel
def _cost(model: Model, range_m: float) -> float:
    return max(model.known_known + range_m * (2 * model.known_ray + range_m * model.ray_ray), 0.0) + 1e-12


@kernel
def _blend(estimate: Estimate) -> None:
    least, range_m = math.inf, estimate.range_m
    for model in estimate.models:
        least = min(least, _cost(model, range_m))
    total, known_known, known_ray, known, ray = 0.0, 0.0, 0.0, (ZERO, ZERO), (ZERO, ZERO)
    for model in estimate.models:
        weight = (least / _cost(model, range_m)) ** PREFERENCE
        total += weight
        known_known, known_ray = (
            known_known + weight * model.known_known,
            known_ray + weight * model.known_ray,
        )
        known = add(known[0], vector(model.known[0]), weight), add(known[1], vector(model.known[1]), weight)
        ray = add(ray[0], vector(model.ray[0]), weight), add(ray[1], vector(model.ray[1]), weight)
    if not estimate.has_range:
        nearness = (USUAL_WEIGHT_M2 / USUAL_M - known_ray / total) / (USUAL_WEIGHT_M2 + known_known / total)
        range_m = estimate.range_m = 1 / min(max(nearness, 1 / FARTHEST_M), 1 / NEAREST_M)
    store(estimate.position_m, add(ZERO, add(known[0], ray[0], range_m), 1 / total))
    store(estimate.velocity_m_s, add(ZERO, add(known[1], ray[1], range_m), 1 / total))


@kernel
def take_sighting(
    estimate: Estimate, captured_s: float, now_s: float, eye_m: Vector, sight: Vector, has_range: bool
) -> bool:
    """`sight` leads from the eye to the target, or is a unit ray. Says whether it was believed."""
    if estimate.count and not _passes_gate(
        estimate, captured_s, _miss_rad(estimate, captured_s, eye_m, sight)
    ):
        return False
    if has_range:
        estimate.range_m, estimate.has_range = math.sqrt(dot(sight, sight)), True
    known_m, ray = (add(eye_m, sight, 1.0), ZERO) if has_range else (eye_m, sight)
    fading = math.exp(-max(captured_s - estimate.time_s, 0.0) / MEMORY_S)
    _insert(estimate, captured_s, known_m, ray)
    horizon_s = now_s - captured_s + RESPONSE_S
    is_scored = estimate.count > 3 and estimate.samples[2].captured_s <= captured_s - horizon_s
    for k in range(MODELS):
        model = estimate.models[k]
        predicted = _run(estimate, model, CALMEST_PER_S3 * MODEL_RATIO**k, captured_s, horizon_s)
        if is_scored:
            a, b = (
                _across(add(predicted[0], known_m, -1.0), sight),
                _across(add(predicted[1], ray, -1.0), sight),
            )
            model.known_known = fading * model.known_known + dot(a, a)
            model.known_ray = fading * model.known_ray + dot(a, b)
            model.ray_ray = fading * model.ray_ray + dot(b, b)
    _blend(estimate)
    return True
