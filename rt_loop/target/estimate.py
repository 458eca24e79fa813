"""The target's position and velocity in the world, from sightings that may be late, unordered or wrong.

Each sighting reruns a bank of constant-velocity Kalman filters over the recent ones, sorted by capture. The
filters differ in their process noise, and are mixed by how well they have predicted across the delay.

A sighting without range stands for the point `eye + range · ray`. The filters are linear, so they run on both
parts, and the range is the one with which they predict best: the parallax of the camera's own motion.

For a target that is known to be fixed, the filters have no velocity. Their noise is then the frame's drift.
"""

import math
from typing import Annotated, TypeAlias

from ..compiler import Floats, kernel
from ..kinematics.vectors import ZERO, Vector, add, dot, store, vector
from ..state import Box, State
from .mixture import MODELS, Mixture, clear_mixture, refine_weights, score_misses

WINDOW, CLOSEST_S = 96, 0.015
"""So many sightings are kept, at least so far apart."""
CALMEST_PER_S3, MODEL_RATIO = 0.02, 4.0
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
FIXED_GATE_RAD, FIXED_RIVAL_S = 0.2, 0.5
"""A fixed target's sightings are off by whatever the wheels have slipped."""
GATE_RANGE_SHARE = 0.25
"""A miss of this share of the range counts as much as the narrowest gate's angle."""
STATED_SPEED_PER_S2 = 10.0
"""The variance of a stated velocity over that of its position."""

Motion: TypeAlias = tuple[Vector, Vector]


class Sample(State):
    captured_s: float
    known_m: Annotated[Floats, 3]
    """The point; or the eye, if there is a `ray`."""
    ray: Annotated[Floats, 3]
    velocity_m_s: Annotated[Floats, 3]
    """0 unless the source stated one."""


class Model(State):
    known: Annotated[Floats, 2, 3]
    """Position and velocity at the newest sample, like `ray`."""
    ray: Annotated[Floats, 2, 3]
    # Fading sums of the products of the two parts' prediction errors, across the line of sight.
    known_known: float
    known_ray: float
    ray_ray: float


class Estimate(State):
    is_fixed: bool
    count: int
    samples: Annotated[Box[Sample], WINDOW]
    models: Annotated[Box[Model], MODELS]
    mixture: Mixture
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
def across(v: Vector, sight: Vector) -> Vector:
    return add(v, sight, -dot(v, sight) / max(dot(sight, sight), 1e-12))


@kernel
def _least_gate_rad(estimate: Estimate) -> float:
    return FIXED_GATE_RAD if estimate.is_fixed else GATE_RAD


@kernel
def _miss_rad(estimate: Estimate, captured_s: float, eye_m: Vector, sight: Vector, has_range: bool) -> Vector:
    expected = add(position_at(estimate, captured_s), eye_m, -1.0)
    seen_m, expected_m = (
        max(math.sqrt(dot(sight, sight)), 1e-6),
        max(math.sqrt(dot(expected, expected)), 1e-6),
    )
    further = math.log(seen_m / expected_m) if has_range and estimate.has_range else 0.0
    length = 1 + further * _least_gate_rad(estimate) / GATE_RANGE_SHARE
    return add(add(ZERO, sight, length / seen_m), expected, -1 / expected_m)


@kernel
def _passes_gate(estimate: Estimate, captured_s: float, miss: Vector) -> bool:
    """A moving target's gate widens with the square of the time unseen, as an acceleration would."""
    gap_s, miss_rad2 = abs(captured_s - estimate.time_s), dot(miss, miss)
    if estimate.interval_s == 0.0:
        steps, gate_rad = 1.0, GATE_SIGMAS * GATE_RAD + FIRST_GATE_RAD_S * gap_s
        estimate.spread_rad2 = min(miss_rad2, gate_rad**2) + GATE_RAD**2
    else:
        steps = 1.0 if estimate.is_fixed else max(gap_s / estimate.interval_s, 1.0)
        gate_rad = GATE_SIGMAS * math.sqrt(estimate.spread_rad2) + _least_gate_rad(estimate)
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
    rival_s = FIXED_RIVAL_S if estimate.is_fixed else RIVAL_S
    if estimate.rivals >= RIVAL_SIGHTINGS and captured_s - estimate.rival_since_s >= rival_s:
        forget(estimate)
    return estimate.count == 0


@kernel
def _insert(
    estimate: Estimate, captured_s: float, known_m: Vector, ray: Vector, velocity_m_s: Vector
) -> None:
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
    store(samples[n].velocity_m_s, velocity_m_s)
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
    pp, pv, vv, predicted = 1.0, 0.0, 0.0 if estimate.is_fixed else START_SPEED_PER_S2, (known[0], ray[0])
    if vector(first.velocity_m_s) != ZERO:
        known, vv = (known[0], vector(first.velocity_m_s)), STATED_SPEED_PER_S2
    for sample in estimate.samples[1 : estimate.count]:
        dt, time_s = sample.captured_s - time_s, sample.captured_s
        if estimate.is_fixed:
            pp += math.sqrt(q * dt**3)  # The same bandwidth.
        else:
            pp, pv, vv = pp + dt * (2 * pv + dt * (vv + q * dt / 3)), pv + dt * (vv + q * dt / 2), vv + q * dt
        gain, speed_gain = pp / (pp + 1), pv / (pp + 1)
        pp, pv, vv = gain, speed_gain, vv - speed_gain * pv
        known = _corrected(known, sample.known_m, dt, gain, speed_gain)
        ray = _corrected(ray, sample.ray, dt, gain, speed_gain)
        if vector(sample.velocity_m_s) != ZERO:
            e = add(add(vector(sample.velocity_m_s), known[1], -1.0), ray[1], -estimate.range_m)
            gain, speed_gain = pv / (vv + STATED_SPEED_PER_S2), vv / (vv + STATED_SPEED_PER_S2)
            known = add(known[0], e, gain), add(known[1], e, speed_gain)
            pp, pv, vv = pp - gain * pv, pv - gain * vv, vv - speed_gain * vv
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
def _best(estimate: Estimate) -> int:
    models, best = estimate.models, 0
    for k in range(estimate.mixture.count):
        best = k if _cost(models[k], estimate.range_m) < _cost(models[best], estimate.range_m) else best
    return best


@kernel
def _weigh(estimate: Estimate) -> None:
    """Weights each filter by its own record, and finds the range with which they would have done best."""
    models, weights, range_m = estimate.models, estimate.mixture.weights, estimate.range_m
    least, total, known_known, known_ray = _cost(models[_best(estimate)], range_m), 0.0, 0.0, 0.0
    for k in range(estimate.mixture.count):
        weights[k] = (least / _cost(models[k], range_m)) ** PREFERENCE
        total += weights[k]
    for k in range(estimate.mixture.count):
        weights[k] /= total
        known_known += weights[k] * models[k].known_known
        known_ray += weights[k] * models[k].known_ray
    if not estimate.has_range:
        nearness = (USUAL_WEIGHT_M2 / USUAL_M - known_ray) / (USUAL_WEIGHT_M2 + known_known)
        estimate.range_m = 1 / min(max(nearness, 1 / FARTHEST_M), 1 / NEAREST_M)


@kernel
def _blended(estimate: Estimate, row: int) -> Vector:
    total = ZERO
    for k in range(estimate.mixture.count):
        model = estimate.models[k]
        own = add(vector(model.known[row]), vector(model.ray[row]), estimate.range_m)
        total = add(total, own, estimate.mixture.weights[k])
    return total


@kernel
def take_sighting(
    estimate: Estimate,
    captured_s: float,
    now_s: float,
    eye_m: Vector,
    sight: Vector,
    has_range: bool,
    velocity_m_s: Vector,
) -> bool:
    """`sight` leads from the eye to the target, or is a unit ray. A velocity of 0 is none. True if used."""
    if estimate.count and not _passes_gate(
        estimate, captured_s, _miss_rad(estimate, captured_s, eye_m, sight, has_range)
    ):
        return False
    if estimate.count == 0:
        clear_mixture(estimate.mixture)
    if has_range:
        estimate.range_m, estimate.has_range = math.sqrt(dot(sight, sight)), True
    known_m, ray = (add(eye_m, sight, 1.0), ZERO) if has_range else (eye_m, sight)
    elapsed_s = max(captured_s - estimate.time_s, 0.0)
    fading = math.exp(-elapsed_s / MEMORY_S)
    _insert(estimate, captured_s, known_m, ray, velocity_m_s)
    horizon_s = now_s - captured_s + RESPONSE_S
    is_scored = estimate.count > 3 and estimate.samples[2].captured_s <= captured_s - horizon_s
    for k in range(estimate.mixture.count):
        model = estimate.models[k]
        predicted = _run(estimate, model, CALMEST_PER_S3 * MODEL_RATIO**k, captured_s, horizon_s)
        if is_scored:
            a, b = (
                across(add(predicted[0], known_m, -1.0), sight),
                across(add(predicted[1], ray, -1.0), sight),
            )
            model.known_known = fading * model.known_known + dot(a, a)
            model.known_ray = fading * model.known_ray + dot(a, b)
            model.ray_ray = fading * model.ray_ray + dot(b, b)
            store(estimate.mixture.misses_m[k], add(a, b, estimate.range_m))
    _weigh(estimate)
    if not estimate.is_fixed:
        if is_scored:
            score_misses(estimate.mixture, _best(estimate), elapsed_s)
        refine_weights(estimate.mixture)
    store(estimate.position_m, _blended(estimate, 0))
    store(estimate.velocity_m_s, _blended(estimate, 1))
    return True
