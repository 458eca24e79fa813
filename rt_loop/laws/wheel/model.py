"""A model of each wheel, whose state and weights one EKF estimates from the encoder alone.

With o the other wheel, δu the last change of voltage and S the mean sign of dry friction over the step:

    n = u + l δu - c ω - f S - d        Δ = dt g (n + h nₒ)        ω⁺ = ω + Δ        angle⁺ = angle + dt (ω + Δ/2)
"""

import math

import numpy as np

from ...compiler import Boxed, Floats, Record, kernel
from ...learning.covariance import cap_variances, propagate
from ...learning.ekf import ekf_update
from .situation import VOLTAGE, clip, mean_over, shown

# The state, then the weights:  d     ln g      c     f         h         l
ANGLE, SPEED, LOAD, LOG_GAIN, DRAG, FRICTION, COUPLING, LEAD = range(8)
SIZE, WEIGHTS = 8, LOG_GAIN
START, PRIOR_SD, DRIFT, REOPENING, LOW, HIGH = np.array(
    [
        # Drift is per √s. Reopening is the drift added for each unit of the innovations' bias.
        (0.0, 1.0, 0.0, 0.0, -math.inf, math.inf),
        (0.0, 1.0, 0.04, 0.0, -math.inf, math.inf),
        (0.0, 2.0, 0.24, 3.0, -60.0, 60.0),
        (math.log(10), 0.5, 0.03, 1.1, 0.0, math.log(100)),
        (1.0, 1.0, 0.004, 0.2, 0.1, 10.0),
        (0.0, 0.5, 0.05, 1.0, 0.0, 6.0),
        (0.0, 0.2, 0.015, 0.04, -0.5, 0.5),
        (0.0, 0.3, 0.02, 0.0, -0.9, 1.0),
    ]
).T.copy()
PRIOR = PRIOR_SD**2
# Weights learn only while the reference accelerates: steady running cannot tell them apart, and they wander.
EXCITATION_RAD_S2, EXCITATION_FILTER_S = 0.5, 0.2
# How much of a change in voltage has an effect that the model cannot time.
UNTIMED_SHARE = 0.5
GATE_SIGMAS = 4.0
BIAS_FILTER_GAIN = 0.3
# How uncertain the instant of a sample is taken to be: at first, at least and at most.
JITTER_S, LEAST_JITTER_S, MOST_JITTER_S = 1e-4, 5e-5, 1e-2
JITTER_GAIN = 0.03
LONGEST_GAP_S = 1.0

# Per wheel: the last step's voltage and its change, S and n; the filtered slope; the last innovation in standard
# deviations and its running mean; the speed and voltage as predicted for the present.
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
    [("time_s", "f8"), ("jitter_s", "f8"), ("x", "f8", (2, SIZE)), ("prior", "f8", (SIZE,))]
    + [(name, "f8", (2,)) for name in _PAIRS]
    + [("F", "f8", (SIZE, SIZE)), ("FP", "f8", (SIZE, SIZE)), ("B", "f8", (1, SIZE))]
    + [(name, "f8", (1,)) for name in ("error", "noise", "surprise")]
)


@kernel
def engage(model: Boxed, P: Floats, situation: Boxed) -> None:
    """Starts the state from the shown sample, with the load that explains the voltage now acting."""
    m, s = model[0], situation[0]
    sample = shown(s)
    m.time_s = sample.captured_s
    for j in range(2):
        x, u = m.x[j], s.effort_v[j]
        x[ANGLE], x[SPEED] = sample.angle_rad[j], sample.speed_rad_s[j]
        known_v = x[DRAG] * x[SPEED] + x[FRICTION] * np.sign(x[SPEED]) + s.slope[j] / math.exp(x[LOG_GAIN])
        x[LOAD] = u - known_v if u else 0.0
        m.voltage_v[j], m.innovation[j], m.bias[j], m.excitation[j] = u, 0.0, 0.0, 0.0
        for row in range(SIZE):
            for column in range(WEIGHTS):
                P[j, row, column] = 0.0
        P[j, ANGLE, ANGLE], P[j, LOAD, LOAD] = s.resolution_rad**2, PRIOR[LOAD]
        P[j, SPEED, SPEED] = (s.resolution_rad / s.period_s) ** 2


@kernel
def estimate(m: Record, P: Floats, work: Floats, s: Record) -> None:
    """Takes in the shown sample if it is new, then predicts `speed_now` across its age."""
    for j in range(2):
        m.excitation[j] += (s.slope[j] - m.excitation[j]) * s.period_s / (s.period_s + EXCITATION_FILTER_S)
    gap_s = shown(s).captured_s - m.time_s
    if gap_s > 0:
        steps = _steps(s, gap_s)
        for step in range(steps):
            _time_update(m, P, s, m.time_s + step * gap_s / steps, gap_s / steps)
        m.time_s = shown(s).captured_s
        s.variance = 0.0
        for j in range(2):
            _measurement_update(m, P[j], work, s, j)
            s.surprise_rad_s[j] = m.error[0] / gap_s
    _predict(m, s)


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
    push_v = voltage_v + x[LEAD] * m.change_v[j] - x[DRAG] * speed - x[LOAD]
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
        for k in range(SPEED, SIZE):
            F[SPEED, k] *= learning if k >= WEIGHTS else 1.0
            F[ANGLE, k] = dt * F[SPEED, k] / 2
        F[ANGLE, SPEED] += dt
        F[SPEED, SPEED] += 1.0
        x[ANGLE] += dt * (x[SPEED] + change / 2)
        x[SPEED] += change
        propagate(P[j], F, m.FP)
        P[j, SPEED, SPEED] += (UNTIMED_SHARE * G * m.change_v[j]) ** 2
        # Innovations that keep one sign mean that the rover has changed, so the filter opens up again.
        alarm = max(0.0, m.bias[j] ** 2 - 1.0)
        for k in range(SIZE):
            P[j, k, k] += (
                dt * (DRIFT[k] ** 2 + alarm * REOPENING[k] ** 2) * (learning if k >= WEIGHTS else 1.0)
            )
        cap_variances(P[j], m.prior)


@kernel
def _measurement_update(m: Record, P: Floats, work: Floats, s: Record, j: int) -> None:
    x = m.x[j]
    timing_rad2 = (m.jitter_s * x[SPEED]) ** 2
    m.error[0], m.noise[0] = shown(s).angle_rad[j] - x[ANGLE], s.resolution_rad**2 / 12 + timing_rad2
    ekf_update(x, P, m.B, m.error, m.noise, GATE_SIGMAS, m.surprise, work)
    for k in range(SIZE):
        x[k] = min(max(x[k], LOW[k]), HIGH[k])
        if k >= WEIGHTS:
            s.variance = max(s.variance, P[k, k] / PRIOR[k])
    innovation = clip(math.copysign(math.sqrt(m.surprise[0]), m.error[0]), GATE_SIGMAS)
    m.bias[j] += BIAS_FILTER_GAIN * (innovation - m.bias[j])
    # Innovations that jump about, by contrast, mean samples taken at uneven times.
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
