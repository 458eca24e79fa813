"""One EKF estimates the rover's motion, place and build, from the encoders and the voltages that acted.

It runs at the time of the newest sample, which is earlier than its stamp by the delay being estimated.
"""

import math
from typing import Annotated

import numpy as np

from ...compiler import Floats, kernel, vector_kernel
from ...kinematics.vectors import clip
from ...learning.covariance import cap_variances
from ...learning.ekf import ekf_update
from ...state import State
from .model import SUBSTEPS, advance, reading_rad, strength
from .situation import VOLTAGE, Pair, Situation, mean_over, shown
from .weights import (
    ANGLE,
    BACKLASH,
    BEYOND_GEARS,
    BODY_SPEED,
    BUILD,
    CHANGES,
    DELAY,
    DRAG,
    DRIFT,
    ENCODER,
    FRICTION,
    GAP,
    HIGH,
    LOAD,
    LOG_ROTOR,
    LOG_STRAIGHT,
    LOW,
    PLACE,
    PRIOR,
    SIZE,
    SPEED,
    WINDING,
)

# The build is learned only while the reference accelerates by this much, on average over this time. At any
# other time the motion is the loop's own answer to noise, which would teach it nonsense.
EXCITATION_RAD_S2, EXCITATION_S = 0.5, 0.2
# Torque that the model lacks, such as cogging: at first, at least and at most. It is found at this rate.
ROUGHNESS_V, LEAST_ROUGHNESS_V, MOST_ROUGHNESS_V, ROUGHNESS_PER_S = 0.35, 0.015, 2.0, 0.15
# Below this speed the torque is in doubt by so many times the dry friction: a motor may stick, or cog.
STICKING_RAD_S, STICKING_DOUBT = 0.3, 3.0
# The angle that such torque adds too quickly for the samples to show it as speed, in rad/√s.
RIPPLE_RAD = 0.0007
# How uncertain the instant of a sample is, at least, and the rate at which more is found.
LEAST_JITTER_S, JITTER_PER_S = 5e-5, 1.0
GATE_SIGMAS = 5.0
# A mean of the innovations over this time, beyond this many deviations, shows that the rover has changed.
# For each squared deviation more, what can change regains its prior variance at this rate.
BIAS_S, BIAS_SIGMAS, REOPENING_PER_S = 0.037, 1.8, 1.7
MISFIT_S = 5.0
# A pause is a step this long after the last, or more time without a sample than one lost packet costs.
LATE_STEP_PERIODS, LOST_PACKET_PERIODS = 1.5, 2.5
LONGEST_GAP_S = 1.0

Vector = Annotated[Floats, SIZE]


class Estimate(State):
    x: Vector  # At the newest sample.
    now: Vector  # As predicted for the present.
    time_s: float  # That sample's stamp.
    stepped_s: float
    resumed_s: float  # After the last pause.
    is_excited: bool
    excitation_rad_s2: Pair
    roughness_v: float
    jitter_s: float
    misfit: float  # Minus the log-likelihood of the recent samples.
    innovation: Pair  # The last, in standard deviations,
    bias: Pair  # and its running mean.
    # Scratch.
    voltages: Annotated[Floats, SUBSTEPS, 2]
    shifted: Annotated[Floats, SUBSTEPS, 2]
    moved: Vector
    F: Annotated[Floats, PLACE, SIZE]
    FP: Annotated[Floats, PLACE, SIZE]
    B: Annotated[Floats, 2, SIZE]
    errors: Pair
    noise: Pair
    surprise: Pair


@kernel
def engage(m: Estimate, P: Floats, s: Situation) -> None:
    """Starts the motion from the shown sample, with the load that explains the voltage now acting."""
    sample, x = shown(s), m.x
    m.time_s, m.stepped_s, m.resumed_s = sample.captured_s, s.now_s, sample.captured_s
    m.misfit = 0.0
    for row in range(SIZE):
        for column in range(ENCODER):
            P[row, column] = 0.0
    for k in range(ENCODER):
        x[k], P[k, k] = 0.0, PRIOR[k] if k >= PLACE else 0.0
    for j in range(2):
        angle, speed, u = sample.angle_rad[j], sample.speed_rad_s[j], s.effort_v[j]
        x[ANGLE + j] = angle - reading_rad(x, j, angle, m.B[j])
        x[SPEED + j] = x[BODY_SPEED + j] = speed
        x[WINDING + j] = u - x[DRAG + j] * speed
        known_v = x[FRICTION + j] * np.sign(speed) + s.slope[j] / math.exp(x[LOG_STRAIGHT])
        x[LOAD + j] = strength(x, j) * x[WINDING + j] - known_v if u else 0.0
        m.innovation[j] = m.bias[j] = m.excitation_rad_s2[j] = 0.0
        P[ANGLE + j, ANGLE + j] = s.resolution_rad**2 + 4 * PRIOR[ENCODER]
        P[SPEED + j, SPEED + j] = P[BODY_SPEED + j, BODY_SPEED + j] = (s.resolution_rad / s.period_s) ** 2
        P[GAP + j, GAP + j] = x[BACKLASH] ** 2


@kernel
def estimate(m: Estimate, P: Floats, work: Floats, s: Situation) -> None:
    """Takes in the shown sample if it is new."""
    for j in range(2):
        m.excitation_rad_s2[j] += (s.slope[j] - m.excitation_rad_s2[j]) / (1 + EXCITATION_S / s.period_s)
    m.is_excited = max(abs(m.excitation_rad_s2[0]), abs(m.excitation_rad_s2[1])) > EXCITATION_RAD_S2
    if s.now_s - m.stepped_s > LATE_STEP_PERIODS * s.period_s:
        m.resumed_s = s.now_s
    gap_s = shown(s).captured_s - m.time_s
    if gap_s > 0:
        steps, speeds = _steps(s, gap_s), (m.x[SPEED], m.x[SPEED + 1])
        for step in range(steps):
            _time_update(m, P, s, m.time_s + step * gap_s / steps, gap_s / steps)
        pause_s = max(gap_s, s.now_s - m.stepped_s) - s.period_s
        if m.time_s < m.resumed_s or pause_s > LOST_PACKET_PERIODS * s.period_s:
            _doubt_timing(m, P, pause_s, speeds)
        m.time_s = shown(s).captured_s
        _measurement_update(m, P, work, s)
        for j in range(2):
            s.surprise_rad_s[j] = m.errors[j] / gap_s
    m.stepped_s = s.now_s


@kernel
def _steps(s: Situation, span_s: float) -> int:
    return max(1, round(min(span_s, LONGEST_GAP_S) / s.period_s))


@kernel
def _recall(voltages: Floats, s: Situation, start_s: float, span_s: float) -> None:
    dt = span_s / SUBSTEPS
    for step in range(SUBSTEPS):
        for j in range(2):
            voltages[step, j] = mean_over(s, VOLTAGE + j, start_s + step * dt, start_s + (step + 1) * dt)


@kernel
def _is_learning(m: Estimate, k: int) -> bool:
    return k < BUILD or m.is_excited


@kernel
def _time_update(m: Estimate, P: Floats, s: Situation, start_s: float, dt: float) -> None:
    x = m.x
    _recall(m.voltages, s, start_s - x[DELAY], dt)
    for k in range(SIZE):
        _differentiate(m, k, math.sqrt(P[k, k]), s, start_s, dt)
    advance(x, s, m.voltages, dt)
    _propagate(P, m.F, m.FP)
    for j in range(2):
        sticking_v = STICKING_DOUBT * x[FRICTION + j] / (1 + (x[SPEED + j] / STICKING_RAD_S) ** 2)
        P[SPEED + j, SPEED + j] += (
            dt * s.period_s * (math.exp(x[LOG_ROTOR]) * (m.roughness_v + sticking_v)) ** 2
        )
        P[ANGLE + j, ANGLE + j] += dt * RIPPLE_RAD**2
    for k in range(PLACE, SIZE):
        P[k, k] += dt * DRIFT[k] ** 2 * _is_learning(m, k)
    cap_variances(P, PRIOR)


@kernel
def _differentiate(m: Estimate, k: int, sd: float, s: Situation, start_s: float, dt: float) -> None:
    """Column k of F, across a deviation to either side: a tangent misses the edges of friction and gap."""
    is_idle = k < SPEED or k == BEYOND_GEARS or ENCODER <= k < BUILD or not (_is_learning(m, k) and sd > 1e-9)
    for i in range(PLACE):
        m.F[i, k] = 1.0 if is_idle and i == k else 0.0
    if is_idle:
        return
    for step in (sd, -sd):
        for i in range(SIZE):
            m.moved[i] = m.x[i]
        m.moved[k] = max(m.x[k] + step, LOW[k])
        if k == DELAY:
            _recall(m.shifted, s, start_s - m.moved[DELAY], dt)
        advance(m.moved, s, m.shifted if k == DELAY else m.voltages, dt)
        for i in range(PLACE):
            m.F[i, k] += (m.moved[i] - m.x[i]) / (2 * step)


@vector_kernel
def _propagate(P: Floats, F: Floats, FP: Floats) -> None:
    """P = F P Fᵀ, where F holds only the motion's rows: the others are those of the identity."""
    rows, size = F.shape
    for j in range(size):
        for k in range(j):
            P[k, j] = P[j, k]
    for i in range(rows):
        for j in range(size):
            FP[i, j] = _dot(F[i], P[j])
    for i in range(rows):
        for j in range(rows, size):
            P[j, i] = FP[i, j]
        for j in range(i + 1):
            P[i, j] = _dot(F[j], FP[i])


@vector_kernel
def _dot(short: Floats, long: Floats) -> float:
    total = 0.0
    for k in range(len(short)):
        total += short[k] * long[k]
    return total


@kernel
def _doubt_timing(m: Estimate, P: Floats, pause_s: float, speeds_before: tuple[float, float]) -> None:
    """A sample may have been taken, and a voltage have begun to act, at either end of a pause.

    What that does to angle and speed is put down to them, so that it teaches the weights nothing.
    """
    for j in range(2):
        speed, before = m.x[SPEED + j], speeds_before[j]
        P[ANGLE + j, ANGLE + j] += (pause_s * max(abs(speed), abs(before))) ** 2
        for k in (SPEED + j, BODY_SPEED + j):
            P[k, k] += (speed - before) ** 2


@kernel
def _measurement_update(m: Estimate, P: Floats, work: Floats, s: Situation) -> None:
    x = m.x
    for j in range(2):
        angle_rad = shown(s).angle_rad[j]
        m.errors[j] = angle_rad - reading_rad(x, j, angle_rad, m.B[j])
        m.noise[j] = s.resolution_rad**2 / 12 + (m.jitter_s * x[SPEED + j]) ** 2
        sd_rad = math.sqrt(_variance_along(P, m.B[j]) + m.noise[j])
        _size_up_noise(m, s, j, clip(m.errors[j] / sd_rad, GATE_SIGMAS))
        m.misfit += m.innovation[j] ** 2 / 2 + math.log(sd_rad) - m.misfit * s.period_s / MISFIT_S
    alarm = REOPENING_PER_S * s.period_s * (max(m.bias[0] ** 2, m.bias[1] ** 2) - BIAS_SIGMAS**2)
    for k in range(PLACE, SIZE):
        if alarm > 0 and CHANGES[k] and _is_learning(m, k):
            P[k, k] = min(P[k, k] + alarm * PRIOR[k], PRIOR[k])
    ekf_update(x, P, m.B, m.errors, m.noise, GATE_SIGMAS, m.surprise, work)
    s.variance = 0.0
    for k in range(PLACE, SIZE):
        x[k] = min(max(x[k], LOW[k]), HIGH[k])
        s.variance = max(s.variance, P[k, k] / PRIOR[k] if k >= BUILD else 0.0)
    x[DELAY] = max(x[DELAY], -s.link_delay_s)
    s.found_delay_s = s.link_delay_s + x[DELAY]


@kernel
def _variance_along(P: Floats, b: Floats) -> float:
    variance = 0.0
    for i in range(SIZE):
        for j in range(i + 1 if b[i] else 0):
            variance += b[i] * b[j] * P[i, j] * (1 if i == j else 2)
    return variance


@kernel
def _size_up_noise(m: Estimate, s: Situation, j: int, innovation: float) -> None:
    """Innovations that keep their sign mean rough torque. Those that jump about mean uneven sampling."""
    gain = 1 / (1 + BIAS_S / s.period_s)
    m.bias[j] += gain * (innovation - m.bias[j])
    # Each is 1 on average while the filter's noise is right. One change of the rover is no roughness.
    slow, fast = min(m.bias[j] ** 2 * (2 - gain) / gain, GATE_SIGMAS), (innovation - m.innovation[j]) ** 2 / 2
    roughness_v = m.roughness_v * math.exp(ROUGHNESS_PER_S * s.period_s * (slow - 1))
    m.roughness_v = min(max(roughness_v, LEAST_ROUGHNESS_V), MOST_ROUGHNESS_V)
    share = (m.jitter_s * m.x[SPEED + j]) ** 2 / m.noise[j]
    jitter_s = m.jitter_s * math.exp(JITTER_PER_S * s.period_s * (fast - 1) * share)
    m.jitter_s, m.innovation[j] = min(max(jitter_s, LEAST_JITTER_S), s.period_s), innovation


@kernel
def predict(m: Estimate, s: Situation) -> None:
    """Carries `now` across the age of the newest sample."""
    for k in range(SIZE):
        m.now[k] = m.x[k]
    start_s = m.time_s - m.x[DELAY]
    steps = _steps(s, s.now_s - start_s)
    dt = (s.now_s - start_s) / steps
    for step in range(steps if dt > 0 else 0):
        _recall(m.voltages, s, start_s + step * dt, dt)
        advance(m.now, s, m.voltages, dt)
