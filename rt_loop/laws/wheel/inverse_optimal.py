"""The inverse optimal law on a wheel model that an EKF learns."""

import math

import numpy as np

from ....config.drive import Drive
from ...compiler import Boxed, Floats, Record, kernel, new_record
from ...controller import Arrays
from ...learning.covariance import cap_variances, new_covariance, propagate, reset_covariance
from ...learning.ekf import NO_GATE, ekf_update, new_workspace
from .law import WheelLaw
from .situation import VOLTAGE, clip, mean_over, shown

ANGLE, SPEED, LOG_GAIN, DRAG, FRICTION, LOAD, COUPLING = range(7)
SIZE = 7
_START = np.array([0, 0, math.log(10), 1, 0, 0, 0])
_PRIOR = np.array([1, 1, 0.5, 1, 0.5, 2, 0.2]) ** 2
_DRIFT = np.array([0, 0.15, 0.15, 0.02, 0.02, 0.3, 0.01]) ** 2
_LOW = np.array([-math.inf, -math.inf, 0, 0.1, 0, -60, -0.5])
_HIGH = np.array([math.inf, math.inf, math.log(100), 10, 4, 60, 0.5])
WIDTH = 0.2

_FILTER = np.dtype(
    [(name, "f8") for name in ("effort_price", "time_s")]
    + [(name, "f8", (2,)) for name in ("last_v", "excitation", "speed", "net_v")]
    + [("x", "f8", (2, SIZE)), ("F", "f8", (SIZE, SIZE)), ("FP", "f8", (SIZE, SIZE)), ("B", "f8", (1, SIZE))]
    + [(name, "f8", (1,)) for name in ("error", "noise", "surprise")]
    + [("prior", "f8", (SIZE,))]
)


class InverseOptimalLaw(WheelLaw):
    learns = True

    def __init__(self, situation: Boxed) -> None:
        super().__init__(situation)
        self._filter = new_record(_FILTER)
        self._filter["B"][0, 0, ANGLE] = 1.0
        self._filter["prior"] = _PRIOR
        self._P = np.stack([new_covariance(_PRIOR)] * 2)
        self._work = new_workspace(SIZE, 1)
        self.weights = self._filter["x"][0, :, LOG_GAIN:]
        self.forget()

    def configure(self, drive: Drive) -> None:
        self._filter["effort_price"] = drive.effort_price

    def engage(self) -> None:
        _engage(self._filter, self._P, self.situation)

    def step(self) -> None:
        _step(self._filter, self._P, self._work, self.situation)

    def arrays(self) -> Arrays:
        return {"filter": self._filter, "covariance": self._P}

    def forget(self) -> None:
        self._filter["x"] = _START

    def adopt(self, weights: Floats) -> None:
        self.weights[:] = weights


@kernel
def _engage(boxed: Boxed, P: Floats, situation: Boxed) -> None:
    f, s = boxed[0], situation[0]
    sample = shown(s)
    f.time_s = sample.captured_s
    for j in range(2):
        f.x[j, ANGLE], f.x[j, SPEED] = sample.angle_rad[j], sample.speed_rad_s[j]
        reset_covariance(P[j], f.prior)
        P[j, 0, 0] = s.resolution_rad**2
        P[j, 1, 1] = 0.01


@kernel
def _net(f: Record, s: Record, j: int, w: float, t: float, dt: float) -> float:
    x = f.x[j]
    return mean_over(s, VOLTAGE + j, t, t + dt) - x[DRAG] * w - x[FRICTION] * math.tanh(w / WIDTH) - x[LOAD]


@kernel
def _step(boxed: Boxed, P: Floats, work: Floats, situation: Boxed) -> None:
    f, s = boxed[0], situation[0]
    T, sample = s.period_s, shown(s)
    for j in range(2):
        f.excitation[j] += T / 0.2 * (s.slope[j] - f.excitation[j])
    if sample.captured_s > f.time_s:
        n = max(1, round((sample.captured_s - f.time_s) / T))
        dt = (sample.captured_s - f.time_s) / n
        for _ in range(n):
            for j in range(2):
                f.net_v[j] = _net(f, s, j, f.x[j, SPEED], f.time_s, dt)
            for j in range(2):
                x, F = f.x[j], f.F
                G = dt * math.exp(x[LOG_GAIN])
                D = G * (f.net_v[j] + x[COUPLING] * f.net_v[1 - j])
                on = 1.0 if abs(x[SPEED]) > 0.3 and abs(f.excitation[j]) > 0.5 else 0.0
                F[1, 1], F[1, 2], F[1, 3] = -G * x[DRAG], on * D, -on * G * x[SPEED]
                F[1, 4], F[1, 5], F[1, 6] = -on * G * math.tanh(x[SPEED] / WIDTH), -G, on * G * f.net_v[1 - j]
                for k in range(1, SIZE):
                    F[0, k] = dt / 2 * F[1, k]
                    if k > 1:
                        F[k, k] = 1.0
                F[0, 0] = 1.0
                F[0, 1] += dt
                F[1, 1] += 1
                x[ANGLE] += dt * (x[SPEED] + D / 2)
                x[SPEED] += D
                propagate(P[j], F, f.FP)
                u = mean_over(s, VOLTAGE + j, f.time_s, f.time_s + dt)
                P[j, 1, 1] += (0.5 * G * (u - f.last_v[j])) ** 2
                f.last_v[j] = u
                for k in range(SIZE):
                    P[j, k, k] += dt * _DRIFT[k] * (1.0 if k in (SPEED, LOAD) else on)
                cap_variances(P[j], f.prior)
            f.time_s += dt
        f.time_s = sample.captured_s
        for j in range(2):
            x = f.x[j]
            f.error[0] = sample.angle_rad[j] - x[ANGLE]
            f.noise[0] = s.resolution_rad**2 / 12 + (1e-4 * x[SPEED]) ** 2
            ekf_update(x, P[j], f.B, f.error, f.noise, NO_GATE, f.surprise, work)
            for k in range(SIZE):
                x[k] = min(max(x[k], _LOW[k]), _HIGH[k])
    n = max(1, round(min(s.now_s - f.time_s, 1.0) / T))
    dt = (s.now_s - f.time_s) / n
    f.speed[0], f.speed[1] = f.x[0, SPEED], f.x[1, SPEED]
    for k in range(n):
        for j in range(2):
            f.net_v[j] = _net(f, s, j, f.speed[j], f.time_s + k * dt, dt)
        for j in range(2):
            f.speed[j] += dt * math.exp(f.x[j, LOG_GAIN]) * (f.net_v[j] + f.x[j, COUPLING] * f.net_v[1 - j])
    for j in range(2):
        g = math.exp(f.x[j, LOG_GAIN])
        f.net_v[j] = (
            s.slope[j]
            - (1 - T * g * f.x[j, DRAG]) * (f.speed[j] - s.reference[j]) / (T * (1 + f.effort_price))
        ) / g
    for j in range(2):
        x = f.x[j]
        u = (f.net_v[j] - x[COUPLING] * f.net_v[1 - j]) / (1 - f.x[0, COUPLING] * f.x[1, COUPLING])
        u += (
            x[DRAG] * s.reference[j]
            + x[FRICTION] * math.tanh((s.reference[j] + T * s.slope[j] / 2) / WIDTH)
            + x[LOAD]
        )
        s.command_v[j] = clip(u, s.limit_v)
