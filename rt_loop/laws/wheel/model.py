"""A model of each wheel, whose state and weights one EKF estimates from the encoder alone.

With o the other wheel, δu the last change of voltage and S the mean sign of dry friction over the step:

    n = u + l δu - c ω - f S - d - k·φ        Δ = dt g (n + h nₒ)
    ω⁺ = ω + Δ        angle⁺ = angle + dt (ω + Δ/2)

The features φ are those of any body on two wheels: gravity on an even slope, and the forces of turning.
"""

import math

import numpy as np

from ...compiler import Boxed, Floats, Record, kernel
from ...kinematics.vectors import clip
from ...learning.covariance import cap_variances, propagate
from ...learning.ekf import ekf_update
from .situation import VOLTAGE, mean_over, shown

ANGLE, SPEED, LOAD, SLOPE_X, SLOPE_Y, SWING, CORIOLIS, LOG_GAIN, DRAG, FRICTION, COUPLING, LEAD = range(12)
# From GATED on, entries learn only under excitation. From WEIGHTS on, they describe the rover, not its place.
SIZE, GATED, WEIGHTS, FEATURES = 12, SLOPE_X, SWING, 4
START, PRIOR_SD, DRIFT, REOPENING, LOW, HIGH = np.array(
    [
        # Drift is per √s. Reopening is the drift added for each unit of the innovations' bias.
        (0.0, 1.0, 0.0, 0.0, -math.inf, math.inf),  # angle
        (0.0, 1.0, 0.02, 0.0, -math.inf, math.inf),  # ω
        (0.0, 2.0, 0.12, 3.0, -60.0, 60.0),  # d
        *[(0.0, 0.6, 0.02, 1.2, -9.0, 9.0)] * 2,  # k, of gravity
        *[(0.0, 0.4, 0.01, 0.0, -9.0, 9.0)] * 2,  # k, of turning
        (math.log(10), 0.5, 0.045, 1.0, 0.0, math.log(100)),  # ln g
        (1.0, 1.0, 0.004, 0.3, 0.1, 10.0),  # c
        (0.0, 0.8, 0.05, 0.5, 0.0, 6.0),  # f
        (0.0, 0.2, 0.015, 0.15, -0.5, 0.5),  # h
        (0.0, 0.3, 0.02, 0.0, -0.9, 1.0),  # l
    ]
).T.copy()
PRIOR = PRIOR_SD**2
MOTOR_REOPENING = 2.5
"""Of ln g, where friction and load change with it."""
# Weights learn only while the reference accelerates: steady running cannot tell them apart, and they wander.
EXCITATION_RAD_S2, EXCITATION_FILTER_S = 0.5, 0.2
# How much of a change in voltage has an effect that the model cannot time.
UNTIMED_SHARE = 0.45
GATE_SIGMAS = 4.0
# Clipped, so that one late sample does not pass for a change.
BIAS_FILTER_GAIN, BIAS_CLIP_SIGMAS = 0.32, 5.0
CHANGE_AGE_PERIODS = 1.3
FEATURE_SPEED_RAD_S = 10.0
# How uncertain the instant of a sample is taken to be: at first, at least and at most.
JITTER_S, LEAST_JITTER_S, MOST_JITTER_S = 1e-4, 5e-5, 1e-2
JITTER_GAIN = 0.02
# A pause is a step this long after the last, or more time without a sample than one lost packet costs.
LATE_STEP_PERIODS, LOST_PACKET_PERIODS = 1.5, 2.5
LONGEST_GAP_S = 1.0

# Per wheel: the last step's voltage and its change, S and n; the filtered slope; the last innovation in
# standard deviations and its running mean; the speed and voltage as predicted for the present.
_PAIRS = (
    "voltage_v",
    "change_v",
    "sign",
    "net_v",
    "excitation",
    "innovation",
    "bias",
    "speed_now",
    "voltage_now",
)
MODEL = np.dtype(
    [(name, "f8") for name in ("time_s", "stepped_s", "resumed_s", "jitter_s")]
    + [("x", "f8", (2, SIZE)), ("prior", "f8", (SIZE,)), ("jump", "f8", (SIZE,))]
    + [(name, "f8", (2,)) for name in _PAIRS]
    + [("features", "f8", (FEATURES,)), ("sensitivity", "f8", (2, SIZE))]
    + [("F", "f8", (SIZE, SIZE)), ("FP", "f8", (SIZE, SIZE)), ("B", "f8", (1, SIZE))]
    + [(name, "f8", (1,)) for name in ("error", "noise", "surprise")]
)


@kernel
def engage(model: Boxed, P: Floats, situation: Boxed) -> None:
    """Starts the state from the shown sample, with the load that explains the voltage now acting."""
    m, s = model[0], situation[0]
    sample = shown(s)
    m.time_s, m.stepped_s, m.resumed_s = sample.captured_s, s.now_s, sample.captured_s
    for j in range(2):
        x, u = m.x[j], s.effort_v[j]
        x[ANGLE], x[SPEED] = sample.angle_rad[j], sample.speed_rad_s[j]
        known_v = x[DRAG] * x[SPEED] + x[FRICTION] * np.sign(x[SPEED]) + s.slope[j] / math.exp(x[LOG_GAIN])
        x[LOAD], x[SLOPE_X], x[SLOPE_Y] = u - known_v if u else 0.0, 0.0, 0.0
        m.voltage_v[j], m.innovation[j], m.bias[j], m.excitation[j] = u, 0.0, 0.0, 0.0
        for row in range(SIZE):
            for column in range(WEIGHTS):
                P[j, row, column] = 0.0
        for k in range(LOAD, WEIGHTS):
            P[j, k, k] = PRIOR[k]
        P[j, ANGLE, ANGLE] = s.resolution_rad**2
        P[j, SPEED, SPEED] = (s.resolution_rad / s.period_s) ** 2


@kernel
def estimate(m: Record, P: Floats, work: Floats, s: Record) -> None:
    """Takes in the shown sample if it is new, then predicts `speed_now` across its age."""
    for j in range(2):
        m.excitation[j] += (s.slope[j] - m.excitation[j]) * s.period_s / (s.period_s + EXCITATION_FILTER_S)
    heading, phi = shown(s).pose[2], m.features
    right, left = s.reference[0] / FEATURE_SPEED_RAD_S, s.reference[1] / FEATURE_SPEED_RAD_S
    phi[0], phi[1], phi[2], phi[3] = (
        math.cos(heading),
        math.sin(heading),
        (right - left) ** 2,
        right**2 - left**2,
    )
    if s.now_s - m.stepped_s > LATE_STEP_PERIODS * s.period_s:
        m.resumed_s = s.now_s
    gap_s = shown(s).captured_s - m.time_s
    if gap_s > 0:
        steps, speeds = _steps(s, gap_s), (m.x[0, SPEED], m.x[1, SPEED])
        for step in range(steps):
            _time_update(m, P, s, m.time_s + step * gap_s / steps, gap_s / steps)
        pause_s = max(gap_s, s.now_s - m.stepped_s) - s.period_s
        if m.time_s < m.resumed_s or pause_s > LOST_PACKET_PERIODS * s.period_s:
            _doubt_timing(m, P, pause_s, speeds)
        m.time_s = shown(s).captured_s
        s.variance = 0.0
        for j in range(2):
            _measurement_update(m, P[j], work, s, j)
            s.surprise_rad_s[j] = m.error[0] / gap_s
    m.stepped_s = s.now_s
    _predict(m, s)


@kernel
def load_v(m: Record, j: int) -> float:
    """d + k·φ"""
    total = m.x[j, LOAD]
    for k in range(FEATURES):
        total += m.x[j, SLOPE_X + k] * m.features[k]
    return total


@kernel
def _steps(s: Record, span_s: float) -> int:
    return max(1, round(min(span_s, LONGEST_GAP_S) / s.period_s))


@kernel
def _friction_sign(speed: float, push_v: float, G: float, friction_v: float) -> float:
    """Friction opposes the motion until the wheel stops, and from then on as much of the push as it can."""
    at_rest = clip(push_v / friction_v, 1.0) if friction_v > 0 else np.sign(push_v)
    moving = np.sign(speed)
    change = G * (push_v - friction_v * moving)
    if (speed + change) * moving > 0:
        return moving
    share_moving = -speed / change if speed else 0.0
    return share_moving * moving + (1 - share_moving) * at_rest


@kernel
def _set_net_voltage(m: Record, j: int, speed: float, voltage_v: float, last_v: float, dt: float) -> None:
    x = m.x[j]
    m.change_v[j] = voltage_v - last_v
    push_v = voltage_v + x[LEAD] * m.change_v[j] - x[DRAG] * speed - load_v(m, j)
    m.sign[j] = _friction_sign(speed, push_v, dt * math.exp(x[LOG_GAIN]), x[FRICTION])
    m.net_v[j] = push_v - x[FRICTION] * m.sign[j]


@kernel
def _speed_change(m: Record, j: int, dt: float) -> float:
    return dt * math.exp(m.x[j, LOG_GAIN]) * (m.net_v[j] + m.x[j, COUPLING] * m.net_v[1 - j])


@kernel
def _time_update(m: Record, P: Floats, s: Record, start_s: float, dt: float) -> None:
    for j in range(2):
        voltage_v = mean_over(s, VOLTAGE + j, start_s, start_s + dt)
        _set_net_voltage(m, j, m.x[j, SPEED], voltage_v, m.voltage_v[j], dt)
        m.voltage_v[j] = voltage_v
    for j in range(2):
        x, F = m.x[j], m.F
        G, change = dt * math.exp(x[LOG_GAIN]), _speed_change(m, j, dt)
        learning = 1.0 if abs(m.excitation[j]) > EXCITATION_RAD_S2 else 0.0
        # The Jacobian of Δ, with S and nₒ held constant.
        F[SPEED, SPEED], F[SPEED, LOAD] = -G * x[DRAG], -G
        F[SPEED, LOG_GAIN], F[SPEED, DRAG], F[SPEED, FRICTION] = change, -G * x[SPEED], -G * m.sign[j]
        F[SPEED, COUPLING], F[SPEED, LEAD] = G * m.net_v[1 - j], G * m.change_v[j]
        for k in range(FEATURES):
            F[SPEED, SLOPE_X + k] = -G * m.features[k]
        for k in range(SPEED, SIZE):
            F[SPEED, k] *= learning if k >= GATED else 1.0
            F[ANGLE, k] = dt * F[SPEED, k] / 2
        F[ANGLE, SPEED] += dt
        F[SPEED, SPEED] += 1.0
        x[ANGLE] += dt * (x[SPEED] + change / 2)
        x[SPEED] += change
        propagate(P[j], F, m.FP)
        P[j, SPEED, SPEED] += (UNTIMED_SHARE * G * m.change_v[j]) ** 2
        for k in range(SIZE):
            P[j, k, k] += dt * DRIFT[k] ** 2 * (learning if k >= GATED else 1.0)
            m.sensitivity[j, k] = F[SPEED, k]
        cap_variances(P[j], m.prior)


@kernel
def _doubt_timing(m: Record, P: Floats, pause_s: float, speeds_before: tuple[float, float]) -> None:
    """A sample may have been taken, and a voltage have begun to act, at either end of a pause.

    What that does to angle and speed is put down to them, so that it teaches the weights nothing.
    """
    for j in range(2):
        speed, before = m.x[j, SPEED], speeds_before[j]
        P[j, ANGLE, ANGLE] += (pause_s * max(abs(speed), abs(before))) ** 2
        P[j, SPEED, SPEED] += (speed - before) ** 2


@kernel
def _reopen(m: Record, P: Floats, s: Record, j: int) -> None:
    """Innovations that keep one sign mean that the rover changed a moment ago: allows for such a jump."""
    innovation = clip(m.error[0] / math.sqrt(P[ANGLE, ANGLE] + m.noise[0]), BIAS_CLIP_SIGMAS)
    m.bias[j] += BIAS_FILTER_GAIN * (innovation - m.bias[j])
    alarm_s = s.period_s * (m.bias[j] ** 2 - 1.0)
    if alarm_s <= 0.0:
        return
    if m.sensitivity[j, LOG_GAIN]:
        # A weaker motor has less gain, and needs as much more voltage for the same friction and load.
        for k in range(LOAD, SIZE):
            m.jump[k] = -m.x[j, k] if k < LOG_GAIN or k == FRICTION else 0.0
        m.jump[LOG_GAIN] = 1.0
        _allow_jump(m, P, s, j, LOG_GAIN, alarm_s * MOTOR_REOPENING**2)
    for entry in range(LOAD, SIZE):
        if m.sensitivity[j, entry]:
            for k in range(LOAD, SIZE):
                m.jump[k] = 1.0 if k == entry else 0.0
            _allow_jump(m, P, s, j, entry, alarm_s * REOPENING[entry] ** 2)


@kernel
def _allow_jump(m: Record, P: Floats, s: Record, j: int, entry: int, variance: float) -> None:
    """Adds variance along `jump`, up to `entry`'s prior, with what the jump has done to speed and angle."""
    variance, jump = min(variance, max(PRIOR[entry] - P[entry, entry], 0.0)), m.jump
    jump[SPEED] = 0.0
    for k in range(LOAD, SIZE):
        jump[SPEED] += CHANGE_AGE_PERIODS * m.sensitivity[j, k] * jump[k]
    jump[ANGLE] = CHANGE_AGE_PERIODS * s.period_s * jump[SPEED] / 2
    for row in range(SIZE):
        for column in range(row + 1):
            P[row, column] += variance * jump[row] * jump[column]


@kernel
def _measurement_update(m: Record, P: Floats, work: Floats, s: Record, j: int) -> None:
    x = m.x[j]
    timing_rad2 = (m.jitter_s * x[SPEED]) ** 2
    m.error[0], m.noise[0] = shown(s).angle_rad[j] - x[ANGLE], s.resolution_rad**2 / 12 + timing_rad2
    _reopen(m, P, s, j)
    ekf_update(x, P, m.B, m.error, m.noise, GATE_SIGMAS, m.surprise, work)
    for k in range(SIZE):
        x[k] = min(max(x[k], LOW[k]), HIGH[k])
        if k >= WEIGHTS:
            s.variance = max(s.variance, P[k, k] / PRIOR[k])
    innovation = clip(math.copysign(math.sqrt(m.surprise[0]), m.error[0]), GATE_SIGMAS)
    # Innovations that jump about mean samples taken at uneven times.
    excess = (innovation - m.innovation[j]) ** 2 / 2 - 1.0
    jitter_s = m.jitter_s * math.exp(JITTER_GAIN * excess * timing_rad2 / m.noise[0] / 2)
    m.jitter_s, m.innovation[j] = min(max(jitter_s, LEAST_JITTER_S), MOST_JITTER_S), innovation


@kernel
def _predict(m: Record, s: Record) -> None:
    for j in range(2):
        m.speed_now[j], m.voltage_now[j] = m.x[j, SPEED], m.voltage_v[j]
    steps = _steps(s, s.now_s - m.time_s)
    dt = (s.now_s - m.time_s) / steps
    for step in range(steps):
        for j in range(2):
            voltage_v = mean_over(s, VOLTAGE + j, m.time_s + step * dt, m.time_s + (step + 1) * dt)
            _set_net_voltage(m, j, m.speed_now[j], voltage_v, m.voltage_now[j], dt)
            m.voltage_now[j] = voltage_v
        for j in range(2):
            m.speed_now[j] += _speed_change(m, j, dt)
