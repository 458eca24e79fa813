"""The inverse optimal law on a learned model of the wheels.

For x⁺ = F + G u it is u = -½ (R + ½ GᵀPG)⁻¹ GᵀP (F - x*⁺): the deadbeat input over 1 + 2R / (P G²).
Here it acts on the deviation from feedforward, so it leaves no offset, and R follows the learned G.
"""

import math

import numpy as np

from ....config.drive import Drive
from ...compiler import Boxed, Floats, kernel, new_record
from ...controller import Arrays
from ...kinematics.vectors import clip
from ...learning.covariance import new_covariance
from ...learning.ekf import new_workspace
from . import model
from .law import WheelLaw
from .model import COUPLING, DRAG, FRICTION, LEAD, LOG_GAIN, SIZE, WEIGHTS, estimate, load_v

# Saved weights are trusted more than the prior. If the rover has changed since, the filter reopens.
ADOPTED_VARIANCE_SHARE = 0.1
# A motor that lags gets its voltage early, by the trend of the voltage: inverting the lag itself would ring.
TREND_FILTER_GAIN = 0.15
# Added to the price of effort while the motor's lag is unknown: a quick loop rings on a slow motor.
CAUTION = 3.0
STANDSTILL_RAD_S = 1e-3

_LAW = np.dtype([("effort_price", "f8"), ("trend_v", "f8", (2,)), ("push_v", "f8", (2,))])


class InverseOptimalLaw(WheelLaw):
    learns = True

    def __init__(self, situation: Boxed) -> None:
        super().__init__(situation)
        self._law, self._model = new_record(_LAW), new_record(model.MODEL)
        self._model["B"][0, 0, model.ANGLE] = 1.0
        self._model["prior"] = model.PRIOR
        self._identity, self._prior_covariance = np.eye(SIZE), new_covariance(model.PRIOR)
        self._P = np.stack([self._prior_covariance] * 2)
        self._work = new_workspace(SIZE, 1)
        self.weights = self._model["x"][0, :, WEIGHTS:]
        self.forget()

    def configure(self, drive: Drive) -> None:
        self._law["effort_price"] = drive.effort_price

    def engage(self) -> None:
        self._law["trend_v"] = 0.0
        model.engage(self._model, self._P, self.situation)

    def step(self) -> None:
        _step(self._law, self._model, self._P, self._work, self.situation)

    def arrays(self) -> Arrays:
        return {"law": self._law, "model": self._model, "covariance": self._P}

    def forget(self) -> None:
        self._model["x"], self._model["F"], self._model["jitter_s"] = (
            model.START,
            self._identity,
            model.JITTER_S,
        )
        self._P[:] = self._prior_covariance

    def adopt(self, weights: Floats) -> None:
        if not ((model.LOW[WEIGHTS:] <= weights) & (weights <= model.HIGH[WEIGHTS:])).all():
            raise ValueError("a wheel's weights are out of range")
        self.weights[:] = weights
        self._P[:] = ADOPTED_VARIANCE_SHARE * self._prior_covariance


@kernel
def _step(boxed: Boxed, boxed_model: Boxed, P: Floats, work: Floats, situation: Boxed) -> None:
    law, m, s = boxed[0], boxed_model[0], situation[0]
    T = s.period_s
    estimate(m, P, work, s)
    for j in range(2):
        G = T * math.exp(m.x[j, LOG_GAIN])
        free_error = (1 - G * m.x[j, DRAG]) * (m.speed_now[j] - s.reference[j])
        price = law.effort_price + CAUTION * (P[j, LEAD, LEAD] / m.prior[LEAD]) ** 2
        law.push_v[j] = (T * s.slope[j] - free_error / (1 + price)) / G
    for j in range(2):
        x, now, then = m.x[j], s.reference[j], s.reference[j] + T * s.slope[j]
        net_v = (law.push_v[j] - x[COUPLING] * law.push_v[1 - j]) / (1 - m.x[0, COUPLING] * m.x[1, COUPLING])
        mean_sign = (now + then) / (abs(now) + abs(then) + STANDSTILL_RAD_S)
        u = net_v + x[DRAG] * now + x[FRICTION] * mean_sign + load_v(m, j)
        law.trend_v[j] += TREND_FILTER_GAIN * (m.change_v[j] - law.trend_v[j])
        if x[LEAD] > 0:
            u = (u + x[LEAD] * m.voltage_now[j]) / (1 + x[LEAD])
        else:
            u -= x[LEAD] * law.trend_v[j]
        s.command_v[j] = clip(u, s.limit_v)
