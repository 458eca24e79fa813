"""Teaches the model with motion and torque of the same instant, both seen through one smoothing window.

Friction and ripple change within the window, so it is their features that are smoothed, not their arguments.
"""

import math

import numpy as np

from ...compiler import Boxed, Floats, Record, kernel
from ...kinematics.vectors import ZERO, add, clip, vector
from ...learning.covariance import add_drift
from ...learning.ekf import SKIP, ekf_update
from ...learning.network import linearise
from ...learning.score import add_to_score
from .head import per_axis, scalars, slot_at
from .model import (
    GRIP,
    LAG,
    LOAD,
    MODEL,
    RIPPLE_COS,
    RIPPLE_CYCLES,
    RIPPLE_SIN,
    ROTOR,
    SHAPE,
    VISCOUS,
    WEAR,
    WEARS,
    describe,
    mount_at,
    own,
    stiction_shape,
    wear_at,
    wear_shapes,
)
from .ripple import BLOCK_SAMPLES, PERIODOGRAM, STEP_CYCLES_PER_TURN, add_residual, take_peak

WEIGHTS = SHAPE.size
LONGEST_LAG_S = 0.025
ENOUGH_LESSONS = 150
DRIFT_SHARE, EARLY_DRIFT_SHARE, EARLY_LESSONS = 1e-8, 1e-4, 250.0
# Friction's sign is in doubt while a joint rests, and for a moment when it turns round. A window with more
# than a small share of such time teaches nothing, except at first, when there is no better.
RESTING_RAD_S, TURN_DOUBT_S = 0.012, 0.004
MOST_DOUBT, MOST_EARLY_DOUBT = 0.03, 0.3
LEAST_GRIP_SHARE = 0.05
GATE_SIGMAS = 3.0
SCORE_WINDOW = 1000.0
# Noise is this quantile of the squared residuals, which a sudden change of load moves only slowly.
NOISE_QUANTILE, NOISE_STEP = 0.75, 0.02
LEAST_NOISE_SHARE = 0.0005
# A running mean of e²/S above the threshold means that the load has changed.
SURPRISE_CAP, SURPRISE_GAIN, SURPRISE_THRESHOLD = 25.0, 0.03, 6.0
REOPEN_EVERY_S = 0.5

TRAINING = np.dtype(
    [
        ("model", MODEL),
        ("periodograms", PERIODOGRAM, (3,)),
        *scalars("centre stride half_window half_slope", "i8"),
        *scalars("reopened_at"),
        *per_axis("q v a torque load target resting unsure"),
        *per_axis("errors variances surprise mean_surprise noise lessons shift"),
        ("jacobian", "f8", (3, WEIGHTS)),
        *[(name, "f8", (WEIGHTS,)) for name in ("ceiling", "drift", "reopening", "before")],
        ("score", "f8", (3, 4)),
    ]
)


@kernel
def bounded_lag_s(head: Record, w: Floats) -> float:
    """Negative if samples are fresher than stated, which they cannot be by more than their stated age."""
    return max(clip(w[LAG], LONGEST_LAG_S), -head.delay_s)


@kernel
def _window(offset: int, half_width: int) -> float:
    return (1 - (offset / (half_width + 1)) ** 2) ** 3


@kernel
def _effort_at(slots: Boxed, j: int, instant: float) -> float:
    """A slot's effort lasts until the next slot, so it belongs half-way."""
    k = math.floor(instant - 0.5)
    share = instant - 0.5 - k
    return (1 - share) * slot_at(slots, k).effort[j] + share * slot_at(slots, k + 1).effort[j]


@kernel
def _slope(slots: Boxed, j: int, k: int, half_width: int) -> float:
    """Of the least-squares line through the positions around slot k, per tick."""
    total = 0.0
    for i in range(1, half_width + 1):
        total += i * (slot_at(slots, k + i).position[j] - slot_at(slots, k - i).position[j])
    return 3 * total / (half_width * (half_width + 1) * (2 * half_width + 1))


@kernel
def _smooth_joint(training: Record, head: Record, slots: Boxed, w: Floats, j: int, norm: float) -> None:
    """Fills joint j's motion, its own features and the target for the network's output."""
    row, first, dt = training.model.features[j], own(j), head.period_s
    lag_s, cycles = bounded_lag_s(head, w), w[first + RIPPLE_CYCLES]
    for p in range(first, first + WEAR):
        row[p] = 0.0
    q = v = a = torque = torque_rate = resting = turning = heading = 0.0
    for offset in range(-training.half_window, training.half_window + 1):
        k, weight = training.centre + offset, _window(offset, training.half_window) / norm
        before, here = slot_at(slots, k - 1).position[j], slot_at(slots, k).position[j]
        after = slot_at(slots, k + 1).position[j]
        q += weight * here
        v += weight * (after - before) / (2 * dt)
        a += weight * (after - 2 * here + before) / dt**2
        effort = _effort_at(slots, j, k - lag_s / dt)
        torque += weight * effort
        taper = _window(offset - 1, training.half_window) - _window(offset + 1, training.half_window)
        torque_rate += taper / norm * effort / (2 * dt)

        speed = _slope(slots, j, k, training.half_slope) / dt
        direction = clip(speed / RESTING_RAD_S, 1.0)
        resting += weight * (abs(direction) < 1.0)
        if offset > -training.half_window:
            turning += weight * abs(direction - heading) / 2
        heading = direction
        row[first + GRIP] += weight * direction * (1 + training.model.stiction[j] * stiction_shape(speed))
        row[first + LOAD] += weight * direction * abs(effort)
        x = here - training.model.ripple_centre[j]
        sin, cos = weight * math.sin(cycles * x), weight * math.cos(cycles * x)
        row[first + RIPPLE_SIN] += sin
        row[first + RIPPLE_COS] += cos
        row[first + RIPPLE_CYCLES] += x * (w[first + RIPPLE_SIN] * cos - w[first + RIPPLE_COS] * sin)
    row[first + ROTOR], row[first + VISCOUS], row[LAG] = a, v, torque_rate

    # Wear multiplies the grip, so it waits until that is known.
    grip = w[first + GRIP] * row[first + GRIP] if training.lessons[j] >= ENOUGH_LESSONS else 0.0
    shapes, wear = wear_shapes(q), wear_at(w, j, q)
    row[first + GRIP] *= wear
    for p in range(WEARS):
        row[first + WEAR + p] = grip * shapes[p]
    # Lag, wear and frequency are not linear. Their features are derivatives, which the network adds to its
    # output, so the target takes the same amounts.
    linearised = lag_s * torque_rate + grip * (wear - 1) + cycles * row[first + RIPPLE_CYCLES]
    training.q[j], training.v[j], training.a[j], training.resting[j] = q, v, a, resting
    training.unsure[j] = resting + turning * TURN_DOUBT_S / dt
    training.torque[j], training.target[j] = torque, torque + linearised
    training.load[j] = slot_at(slots, training.centre).load[j]


@kernel
def prepare_lesson(trainings: Boxed, heads: Boxed, slots: Boxed, w: Floats) -> bool:
    """Smooths the next window, if all of it has arrived."""
    training, head = trainings[0], heads[0]
    reach = training.half_window + training.half_slope
    newest = head.now + min(bounded_lag_s(head, w), -head.mount_lag_s) / head.period_s - 1
    for j in range(head.axes):
        newest = min(newest, head.sample_at[j])
    if newest - reach < max(training.centre + training.stride, head.trusted_from + reach + 1):
        return False
    training.centre = math.floor(newest) - reach
    norm = 0.0
    for offset in range(-training.half_window, training.half_window + 1):
        norm += _window(offset, training.half_window)
    for j in range(head.axes):
        _smooth_joint(training, head, slots, w, j, norm)
    rate = spin_up = force = ZERO
    for offset in range(-training.half_window, training.half_window + 1):
        then, weight = (
            mount_at(head, slots, float(training.centre + offset)),
            _window(offset, training.half_window) / norm,
        )
        rate, spin_up, force = (
            add(rate, then[0], weight),
            add(spin_up, then[1], weight),
            add(force, then[2], weight),
        )
    motion = rate, spin_up, force
    describe(training.model, head, w, motion, vector(training.q), vector(training.v), vector(training.a))
    return True


@kernel
def _seek_ripple(training: Record, w: Floats, P: Floats, j: int) -> None:
    """Moves the ripple model to any stronger ripple that is left in the residuals."""
    periodogram, first = training.periodograms[j], own(j)
    residual = clip(training.errors[j], GATE_SIGMAS * math.sqrt(training.noise[j]))
    add_residual(periodogram, training.q[j], residual, training.noise[j] / training.variances[j])
    if periodogram.samples < BLOCK_SAMPLES:
        return
    amplitude, cycles, centre_rad = take_peak(periodogram)
    if amplitude <= math.hypot(w[first + RIPPLE_SIN], w[first + RIPPLE_COS]):
        return
    training.model.ripple_centre[j] = centre_rad
    w[first + RIPPLE_SIN], w[first + RIPPLE_COS], w[first + RIPPLE_CYCLES] = 0.0, 0.0, cycles
    for p in range(first + RIPPLE_SIN, first + RIPPLE_CYCLES + 1):
        for other in range(WEIGHTS):
            P[max(p, other), min(p, other)] = 0.0
        P[p, p] = training.ceiling[p] = (
            STEP_CYCLES_PER_TURN if p == first + RIPPLE_CYCLES else amplitude
        ) ** 2


@kernel
def take_lesson(trainings: Boxed, heads: Boxed, w: Floats, P: Floats, work: Floats) -> None:
    """One filter update. `shift` is what it added to the model's torque."""
    training, head = trainings[0], heads[0]
    model, B = training.model, training.jacobian[:]
    linearise(w, model.features[:], model.inputs[:], model.units[:], model.output[:], B)
    for j in range(3):
        training.errors[j] = training.target[j] - model.output[j]
        # Where the torque is mostly friction, this feature is the target itself and would explain any error.
        if abs(training.load[j]) < w[own(j) + GRIP]:
            B[j, own(j) + LOAD] = 0.0
        # A joint at rest feels any friction between plus and minus its grip.
        unknown = training.unsure[j] * max(w[own(j) + GRIP], LEAST_GRIP_SHARE * head.torque_unit[j])
        doubt = MOST_DOUBT if training.lessons[j] >= ENOUGH_LESSONS else MOST_EARLY_DOUBT
        moving = j < head.axes and training.unsure[j] <= doubt
        training.variances[j] = training.noise[j] + unknown**2 if moving else SKIP
    for p in range(WEIGHTS):
        training.before[p] = w[p]
    if ekf_update(
        w, P, B, training.errors[:], training.variances[:], GATE_SIGMAS, training.surprise[:], work
    ):
        # The first lessons come from wild motion and a wrong lag, so they are made to fade sooner.
        fewest = min(training.lessons[0], training.lessons[1])
        share = DRIFT_SHARE + EARLY_DRIFT_SHARE * math.exp(-fewest / EARLY_LESSONS)
        for p in range(WEIGHTS):
            training.drift[p] = share * training.ceiling[p]
        add_drift(P, training.drift[:], training.ceiling[:])
    for j in range(head.axes):
        shift = 0.0
        for p in range(WEIGHTS):
            shift += B[j, p] * (w[p] - training.before[p])
        training.shift[j] = shift
        if training.variances[j] == SKIP:
            continue
        e = training.errors[j]
        training.lessons[j] += 1
        add_to_score(training.score[:], j, training.torque[j], e, SCORE_WINDOW)
        _seek_ripple(training, w, P, j)
        step = NOISE_STEP * (NOISE_QUANTILE - (e * e < training.variances[j]))
        least = (LEAST_NOISE_SHARE * head.torque_unit[j]) ** 2
        training.noise[j] = max(training.noise[j] * (1 + step), least)
        surprise = min(training.surprise[j], SURPRISE_CAP)
        training.mean_surprise[j] += SURPRISE_GAIN * (surprise - training.mean_surprise[j])
        is_due = (head.now - training.reopened_at) * head.period_s > REOPEN_EVERY_S
        if training.mean_surprise[j] > SURPRISE_THRESHOLD and is_due:
            training.reopened_at = head.now
            add_drift(P, training.reopening[:], training.ceiling[:])
