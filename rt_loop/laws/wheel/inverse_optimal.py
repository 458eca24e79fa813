"""The inverse optimal law on a learned model of the rover.

For x⁺ = F + G u it is u = -½ (R + ½ GᵀPG)⁻¹ GᵀP (F - x*⁺): the deadbeat input over 1 + 2R / (P G²).
Here it acts on the deviation from feedforward, so it leaves no offset, and R follows the learned G. Its step
is the time in which a voltage is sure to have acted.

A filter can settle on a wrong model that fits fairly well. So a rival runs beside it from another first
guess, and takes over if it predicts clearly better. The rival of saved weights is a fresh start.
"""

import math

import numpy as np

from ....config.drive import Drive
from ...compiler import Floats, kernel
from ...controller import Arrays
from ...kinematics.vectors import clip
from ...learning.covariance import new_covariance
from ...learning.ekf import new_workspace
from ...state import Box, State
from .estimator import LEAST_JITTER_S, ROUGHNESS_V, Estimate, engage, estimate, predict
from .law import WheelLaw
from .model import coasting_rad_s2, slip_rad_s_v, strength
from .situation import Pair, Situation
from .weights import (
    BACKLASH,
    BODY_SPEED,
    BUILD,
    DELAY,
    DRAG,
    FRICTION,
    HIGH,
    LOAD,
    LOG_LAG,
    LOG_ROTOR,
    LOG_STRAIGHT,
    LOG_TURNING,
    LOW,
    PLACE,
    PRIOR,
    SIZE,
    TYPICAL,
)

# Saved weights are trusted more than the prior. If the rover has changed since, the filter reopens.
ADOPTED_VARIANCE_SHARE = 0.1
# A payload comes and goes, and a firmly wrong inertia would teach a wrong delay.
ADOPTED_INERTIA_SHARE = 0.5
# A log-likelihood ratio.
CLEARLY_BETTER = 20.0
# The rival's first guess has no backlash, and a current as slow as this.
SLOW_LAG_S = 0.005
LEADER, RIVAL, SPARE = range(3)
# A voltage has surely acted after a period, and this many lags of the current and deviations of the delay.
SURE_LAGS = 2.5
# The motor crosses the backlash while the planned torque passes through this, and starts this early.
CROSSING_V, CROSSING_LEAD_S = 0.07, 0.008
# Friction changes sides within this speed.
PRESLIDING_RAD_S = 0.025
# Slow motion cannot tell a delay from inertia, so a faint tone is added for as long as the delay is in doubt.
TONE_HZ, TONE_V_PER_S = 17.5, 60.0


class Steering(State):
    effort_price: float
    planned_v: Pair  # The torque that the gears should pass on.
    side: Pair  # Where in the backlash that puts the motor, from -1 to 1.


class InverseOptimalLaw(WheelLaw):
    learns = True

    def __init__(self, situation: Box[Situation]) -> None:
        super().__init__(situation)
        self._steering, self._estimate = Steering.new(), Estimate.new(3)
        self._prior = new_covariance(np.append(np.zeros(PLACE), PRIOR[PLACE:]))
        self._P = np.stack([self._prior] * 3)
        self._work = new_workspace(SIZE, 2)
        self.weights: Floats = self._estimate["x"][LEADER, BUILD:]
        self.forget()

    def configure(self, drive: Drive) -> None:
        self._steering["effort_price"] = drive.effort_price

    def engage(self) -> None:
        self._steering["planned_v"] = self._steering["side"] = 0.0
        _engage(self._estimate, self._P, self.situation)

    def step(self) -> None:
        if _step(self._steering, self._estimate, self._P, self._work, self.situation):
            for to, source in ((SPARE, LEADER), (LEADER, RIVAL), (RIVAL, SPARE)):
                self._estimate[to], self._P[to] = self._estimate[source], self._P[source]

    def arrays(self) -> Arrays:
        return {"steering": self._steering, "estimate": self._estimate, "covariance": self._P}

    def forget(self) -> None:
        both = self._estimate
        both["x"], both["roughness_v"], both["jitter_s"] = TYPICAL, ROUGHNESS_V, LEAST_JITTER_S
        both[RIVAL].x[BACKLASH], both[RIVAL].x[LOG_LAG] = 0.0, math.log(SLOW_LAG_S)
        self._P[:] = self._prior

    def adopt(self, weights: Floats) -> None:
        if not ((LOW[BUILD:] <= weights) & (weights <= HIGH[BUILD:])).all():
            raise ValueError("a wheel's weights are out of range")
        self.forget()
        self.weights[:], self._estimate[RIVAL].x[:] = weights, TYPICAL
        # A link's delay may differ from one start to the next, and what was never learned is still in doubt.
        for k in range(BUILD, SIZE):
            if k != DELAY and weights[k - BUILD] != TYPICAL[k]:
                is_inertia = k in (LOG_STRAIGHT, LOG_TURNING)
                self._P[LEADER, k, k] *= ADOPTED_INERTIA_SHARE if is_inertia else ADOPTED_VARIANCE_SHARE


@kernel
def _engage(estimates: Box[Estimate], P: Floats, situation: Box[Situation]) -> None:
    for k in (LEADER, RIVAL):
        engage(estimates[k], P[k], situation[0])


@kernel
def _step(
    steering: Box[Steering], estimates: Box[Estimate], P: Floats, work: Floats, situation: Box[Situation]
) -> bool:
    """Says whether the rival should lead from now on."""
    m, s = estimates[LEADER], situation[0]
    # The leader comes last, so that the situation holds its report.
    for k in (RIVAL, LEADER):
        estimate(estimates[k], P[k], work, s)
    predict(m, s)
    _steer(steering[0], m, math.sqrt(P[LEADER, DELAY, DELAY]), s)
    return estimates[RIVAL].misfit < m.misfit - CLEARLY_BETTER


@kernel
def _steer(c: Steering, m: Estimate, doubt_s: float, s: Situation) -> None:
    T, x = s.period_s, m.now
    straight, turning, rotor = math.exp(x[LOG_STRAIGHT]), math.exp(x[LOG_TURNING]), math.exp(x[LOG_ROTOR])
    body, lag_s = (straight + turning) / 2, math.exp(x[LOG_LAG])
    G = (T + SURE_LAGS * (lag_s + doubt_s)) * body * rotor / (body + rotor)
    common, difference = coasting_rad_s2(x, s, s.reference[0], s.reference[1])
    common_v = ((s.slope[0] + s.slope[1]) / 2 - common) / straight
    difference_v = ((s.slope[0] - s.slope[1]) / 2 - difference) / turning
    for j in range(2):
        now, then = s.reference[j], s.reference[j] + T * s.slope[j]
        slip = slip_rad_s_v(x, s, now)
        feedback_v = (now - slip * c.planned_v[j] - x[BODY_SPEED + j]) / (slip + (1 + c.effort_price) * G)
        # A wheel first slips ahead of the body, so the torque for a new slope builds up gradually.
        needed_v = common_v + (difference_v if j == 0 else -difference_v)
        rising_v_s = (needed_v - c.planned_v[j]) / (T + slip / body)
        c.planned_v[j] += T * rising_v_s
        side = clip((c.planned_v[j] + CROSSING_LEAD_S * rising_v_s) / CROSSING_V, 1.0)
        motor_rad_s = (now + then) / 2 + x[BACKLASH] * (side - c.side[j]) / T
        c.side[j] = side
        friction_v = x[FRICTION + j] * (now + then) / (abs(now) + abs(then) + PRESLIDING_RAD_S)
        torque_v = c.planned_v[j] + feedback_v + s.slope[j] / rotor + friction_v + x[LOAD + j]
        u = (torque_v + lag_s * rising_v_s) / strength(x, j) + x[DRAG + j] * motor_rad_s
        if m.is_excited:
            # Out of phase, so that the body both moves and turns.
            u += TONE_V_PER_S * doubt_s * math.sin(math.tau * (TONE_HZ * s.now_s + j / 4))
        s.command_v[j] = clip(u, s.limit_v)
