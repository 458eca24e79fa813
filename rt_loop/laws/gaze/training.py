"""Teaches the model with the observer's errors: a recursive prediction-error method.

Each error is set against what earlier samples and torques predicted, so noise that goes round the loop
cannot explain it. A joint teaches only while it travels: hunting over a count or two teaches nothing.
"""

import math
from typing import Annotated

from ...compiler import Floats, kernel
from ...kinematics.vectors import clip
from ...learning.covariance import add_drift, bound_weight
from ...learning.ekf import SKIP, ekf_update
from ...learning.score import add_to_score
from ...state import Box, State
from .cogging import Periodogram, add_residual, adopt_peak
from .constants import (
    CHANGE_PER_S,
    CREEP_RAD_S,
    DAMPING,
    DETAIL_SHARE,
    DRIFT_PER_S,
    GATE_SIGMAS,
    LARGEST_DELAY_ERROR_S,
    LEARNING_S,
    LOAD_SHARE,
    RECENT_S,
    TRAINING_HZ,
    WIGGLE_RAD_S,
)
from .dynamics import PerWeight
from .head import Head, PerAxis, Slot
from .model import (
    BACKLASH,
    COMPLIANCE,
    COULOMB,
    DELAY,
    PER_WAVE,
    VISCOUS,
    WEIGHTS,
    own,
)
from .observer import Observer, forget_weight

SCORE_WINDOW = 10 * TRAINING_HZ
CLIPPED_MEAN = 0.74
"""Of a Gaussian's square over its variance, clipped at 2."""


class Training(State):
    taught_at: int
    trained_s: PerAxis
    """How long a joint has moved while it taught, since it was new or last surprised."""
    pace_rad_s: PerAxis
    travel_rad_s: PerAxis
    """How fast a joint has lately been wanted to move, and how fast its encoder shows that it did."""
    noise_nm2: PerAxis
    rattle_nm2: PerAxis
    surprise: PerAxis
    """The recent squared error, over the noise."""
    periodograms: Annotated[Box[Periodogram], 3]
    ceiling: Annotated[Floats, WEIGHTS]
    score: Annotated[Floats, 3, 4]
    # The last lesson.
    effort_nm: PerAxis
    errors_nm: PerAxis
    variances: PerAxis
    jacobian: PerWeight
    scratch: Annotated[Floats, WEIGHTS]
    outliers: PerAxis


@kernel
def _gather(
    training: Training, observer: Observer, head: Head, slot: Slot, wiggle_rad_s: Floats, interval_s: float
) -> None:
    """An error counts as the steady torque that would cause it."""
    training.variances[:] = SKIP
    for j in range(head.axes):
        pace_rad_s = abs(slot.reference_speed[j]) + wiggle_rad_s[j]
        pace_rad_s = max(pace_rad_s, abs(observer.observed.v[j]))
        training.pace_rad_s[j] += (pace_rad_s - training.pace_rad_s[j]) * interval_s / (interval_s + RECENT_S)
        travel_rad_s = abs(head.sample_speed[j]) - training.travel_rad_s[j]
        training.travel_rad_s[j] += travel_rad_s * interval_s / (interval_s + RECENT_S / 2)
        stiffness = observer.model.mass_matrix[j, j] * observer.gains[j].observer_rad_s ** 2
        scale = -stiffness / max(observer.samples[j], 1.0)
        training.effort_nm[j], training.errors_nm[j] = slot.effort_nm[j], scale * observer.innovation_rad[j]
        # Many weights could explain why a new joint does not move, and all but friction would be wrong.
        moving = min(2 * training.travel_rad_s[j] / max(wiggle_rad_s[j], WIGGLE_RAD_S), 1.0)
        freedom = 1.0 if observer.responses[j].resonance_rad_s else moving**2
        for p in range(WEIGHTS):
            share = 1.0 if p == own(j) + COULOMB else freedom
            training.jacobian[j, p] = share * scale * observer.sample_by_weights[j, p]
            observer.sample_by_weights[j, p] = 0.0
        if observer.samples[j] and training.pace_rad_s[j] > CREEP_RAD_S / 2:
            # An error lasts for several lessons, which together tell no more than one.
            lasts_s = DAMPING / observer.gains[j].observer_rad_s
            # The more a joint rings or rattles, the less it teaches.
            training.rattle_nm2[j] = stiffness**2 * observer.responses[j].noise.mean_square
            training.variances[j] = (training.noise_nm2[j] + training.rattle_nm2[j]) * max(
                lasts_s / interval_s, 1.0
            )
        observer.samples[j] = observer.innovation_rad[j] = 0.0


@kernel
def _keep_physical(head: Head, w: Floats, P: Floats) -> None:
    # Samples cannot be fresher than stated by more than their stated age.
    bound_weight(w, P, DELAY, -min(head.delay_s, LARGEST_DELAY_ERROR_S), LARGEST_DELAY_ERROR_S)
    for j in range(head.axes):
        for p in (VISCOUS, COULOMB, BACKLASH, COMPLIANCE):
            bound_weight(w, P, own(j) + p, 0.0, math.inf)
    for j in range(head.axes):
        w[own(j) + COMPLIANCE] = max(w[own(j) + COMPLIANCE], 0.0)


@kernel
def _shift_estimate(observer: Observer, head: Head, w: Floats, before: Floats) -> None:
    """To what it would have been with the new weights: it had made up for what they now explain."""
    x, by = observer.observed, observer.by_weights
    for j in range(head.axes):
        q = v = friction_nm = disturbance_nm = 0.0
        for p in range(WEIGHTS):
            step = w[p] - before[p]
            q += by.q[j, p] * step
            v += by.v[j, p] * step
            friction_nm += by.friction_nm[j, p] * step
            disturbance_nm += by.disturbance_nm[j, p] * step
        x.q[j] += q + x.v[j] * (w[DELAY] - before[DELAY])
        x.v[j] += v
        x.friction_nm[j] += friction_nm
        x.disturbance_nm[j] += disturbance_nm


@kernel
def _seek_cogging(training: Training, observer: Observer, w: Floats, P: Floats, j: int) -> None:
    x, periodogram = observer.observed, training.periodograms[j]
    lag_s = DAMPING / observer.gains[j].observer_rad_s + 0.5 / TRAINING_HZ
    residual_nm = clip(training.errors_nm[j], GATE_SIGMAS * math.sqrt(training.noise_nm2[j]))
    add_residual(periodogram, x.q[j] - lag_s * x.v[j], residual_nm)
    if periodogram.samples >= 2 * LEARNING_S * TRAINING_HZ:
        wave = adopt_peak(periodogram, observer.model, w, P, training.ceiling[:], j)
        for p in range(wave, wave + PER_WAVE * (wave > 0)):
            forget_weight(observer.by_weights, p)


@kernel
def _friction_nm(head: Head, w: Floats, j: int) -> float:
    """The scale by which a joint's errors are judged."""
    return max(w[own(j) + COULOMB], LOAD_SHARE * head.torque_limit_nm[j] / 2)


@kernel
def _judge(training: Training, is_swept: bool, head: Head, w: Floats, j: int, interval_s: float) -> None:
    """Follows the size of the usual error, and notices a run of far larger ones."""
    squared, noise = training.errors_nm[j] ** 2, training.noise_nm2[j]
    # No model knows a joint's breakaway better than this, however well it fits between two.
    doubt_nm = DETAIL_SHARE * _friction_nm(head, w, j)
    noise *= 1 + (min(squared / noise, 2.0) - CLIPPED_MEAN) * 2 * interval_s / LEARNING_S
    training.noise_nm2[j] = max(noise, (DETAIL_SHARE * doubt_nm) ** 2)
    surprise = min(squared / (noise + training.rattle_nm2[j] + doubt_nm**2), GATE_SIGMAS**3)
    training.surprise[j] += (surprise - training.surprise[j]) * interval_s / RECENT_S
    if is_swept and training.surprise[j] > GATE_SIGMAS:
        # The machine has changed, or saved weights no longer fit it: the model must earn its trust anew.
        training.trained_s[j] = min(training.trained_s[j], LEARNING_S) * (1 - interval_s / RECENT_S) ** 2


@kernel
def take_lesson(
    training: Training,
    observer: Observer,
    head: Head,
    slot: Slot,
    wiggle_rad_s: Floats,
    w: Floats,
    P: Floats,
    work: Floats,
) -> bool:
    """One filter update, on the errors since the last. Says whether any joint taught."""
    interval_s = min((head.now - training.taught_at) * head.period_s, RECENT_S)
    _gather(training, observer, head, slot, wiggle_rad_s, interval_s)
    before, errors_nm = training.scratch[:], training.errors_nm[:]
    for p in range(WEIGHTS):
        before[p] = w[p]
    B, R = training.jacobian[:], training.variances[:]
    if not ekf_update(w, P, B, errors_nm, R, GATE_SIGMAS, training.outliers[:], work):
        return False
    _keep_physical(head, w, P)
    _shift_estimate(observer, head, w, before)
    doubt = 0.0
    for j in range(head.axes):
        if R[j] == SKIP:
            continue
        add_to_score(training.score[:], j, training.effort_nm[j], errors_nm[j], SCORE_WINDOW)
        training.trained_s[j] += interval_s * min(training.travel_rad_s[j] / training.pace_rad_s[j], 1.0)
        _judge(training, observer.responses[j].resonance_rad_s > 0, head, w, j, interval_s)
        # First lessons are linearised about a poor model, so they fade sooner. So do any that leave errors
        # as large as the friction.
        misfit = training.noise_nm2[j] / _friction_nm(head, w, j) ** 2
        doubt = max(doubt, math.exp(-training.trained_s[j] / LEARNING_S), min(misfit, 1.0) ** 2)
        _seek_cogging(training, observer, w, P, j)
    share = DRIFT_PER_S + CHANGE_PER_S * doubt
    drift = training.scratch[:]
    for p in range(WEIGHTS):
        drift[p] = interval_s * share * training.ceiling[p]
    drift[DELAY] += interval_s * CHANGE_PER_S * training.ceiling[DELAY]  # A link may always be changing.
    add_drift(P, drift, training.ceiling[:])
    return True
