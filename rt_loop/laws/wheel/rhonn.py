"""A recurrent high-order network with a neuron for each of seven states, and block control through it.

Neuron k predicts x_k⁺ = a_k x_k + w_k · z_k(x) + g_k v_k. Its z holds products of logistic functions of the
states. The fixed weight g_k takes in the next block: wheel speeds for the pose, current for a wheel speed,
voltage for a current. The fixed a_k is 1, or less for a current.
"""

import math
from typing import Annotated

import numpy as np

from ....config.drive import Drive
from ...compiler import Floats, kernel
from ...controller import Arrays
from ...kinematics.vectors import clip
from ...learning.covariance import add_drift, new_covariance, reset_covariance
from ...learning.ekf import NO_GATE, ekf_update, new_workspace
from ...state import Box, State
from .law import WheelLaw
from .situation import VOLTAGE, Situation, mean_over, shown

X, Y, HEADING, SPEED, CURRENT, ONE = 0, 1, 2, 3, 5, 7
NEURONS, TERMS = 7, 6
# Slow, since the pose block feeds what these neurons learn back into the speeds that they learn it from.
POSE_DRIFT, POSE_VARIANCE = 1e-7, 1e-4
LOOK_AHEAD_M = 0.1
POSE_GAIN_PER_S = 4.0


def _factors() -> np.ndarray:
    """The two states whose logistic functions make each term of each neuron."""
    pose = [(ONE, ONE), (X, ONE), (Y, ONE), (HEADING, ONE), (X, Y), (SPEED, SPEED + 1)]
    shared = [(ONE, ONE), (SPEED, ONE), (SPEED + 1, ONE), (SPEED, SPEED + 1)]
    speed = [*shared, (X, ONE), (Y, ONE)]
    current = [*shared, (CURRENT, ONE), (CURRENT + 1, ONE)]
    return np.array([pose] * 3 + [speed] * 2 + [current] * 2)


_FACTORS = _factors()
States = Annotated[Floats, NEURONS]
Weights = Annotated[Floats, NEURONS, TERMS]


class Network(State):
    speed_gain_rad_s2_a: float
    current_gain_a_s_v: float
    current_kept: float
    speed_error_kept: float
    effort_price: float
    speed_drift: float
    current_drift: float
    prior_variance: float
    slope: float
    captured_s: float
    w: Weights
    prior: Weights
    measured: States  # The last sample,
    error: States  # and its one-step prediction's error.
    # Scratch.
    x: States
    free: States
    z: Weights
    squashed: Annotated[Floats, NEURONS + 1]
    drift: Annotated[Floats, TERMS]
    one: Annotated[Floats, 1]
    surprise: Annotated[Floats, 1]


class RhonnLaw(WheelLaw):
    learns = True

    def __init__(self, situation: Box[Situation]) -> None:
        super().__init__(situation)
        self.network = Network.new()
        self.network["one"] = 1.0
        self._P = np.stack([new_covariance(np.zeros(TERMS))] * NEURONS)
        self._work = new_workspace(TERMS, 1)

    def configure(self, drive: Drive) -> None:
        for name, value in drive.rhonn:
            self.network[name] = value
        self.network["prior"] = drive.rhonn.prior_variance
        self.network["prior"][0, :SPEED] = POSE_VARIANCE
        if not self._P.any():
            self.forget()

    def engage(self) -> None:
        self.network["captured_s"] = -math.inf

    def step(self) -> None:
        _step(self.network, self._P, self._work, self.situation)

    def arrays(self) -> Arrays:
        return {"network": self.network, "covariance": self._P}

    def forget(self) -> None:
        _forget(self.network, self._P)

    def track_pose(self, pose: Floats, twist: Floats) -> None:
        _pose_block(self.network, self.situation, pose, twist)


@kernel
def _forget(network: Box[Network], P: Floats) -> None:
    net = network[0]
    for k in range(NEURONS):
        reset_covariance(P[k], net.prior[k])
        for term in range(TERMS):
            net.w[k, term] = 0.0


@kernel
def _free_response(net: Network) -> None:
    """free = a x + w · z(x): where each state goes without its block's input."""
    for k in range(NEURONS):
        # The logistic function, centred and scaled to unit slope.
        net.squashed[k] = 2 * math.tanh(net.slope * net.x[k] / 2) / net.slope
    net.squashed[ONE] = 1.0
    for k in range(NEURONS):
        net.free[k] = net.x[k] * (net.current_kept if k >= CURRENT else 1.0)
        for term in range(TERMS):
            first, second = _FACTORS[k, term, 0], _FACTORS[k, term, 1]
            product = net.squashed[first] * net.squashed[second]
            net.z[k, term] = product if second == ONE else net.slope * product
            net.free[k] += net.w[k, term] * net.z[k, term]


@kernel
def _advance(net: Network, s: Situation, start_s: float) -> None:
    """x becomes x⁺, under the voltages that acted from `start_s` on."""
    T, x = s.period_s, net.x
    _free_response(net)
    distance = T * s.radius_m * (x[SPEED] + x[SPEED + 1]) / 2
    x[X] = net.free[X] + distance * math.cos(x[HEADING])
    x[Y] = net.free[Y] + distance * math.sin(x[HEADING])
    x[HEADING] = net.free[HEADING] + T * s.radius_m * (x[SPEED] - x[SPEED + 1]) / (2 * s.half_track_m)
    for j in range(2):
        x[SPEED + j] = net.free[SPEED + j] + T * net.speed_gain_rad_s2_a * x[CURRENT + j]
        voltage = mean_over(s, VOLTAGE + j, start_s, start_s + T)
        x[CURRENT + j] = net.free[CURRENT + j] + T * net.current_gain_a_s_v * voltage


@kernel
def _recall(net: Network) -> None:
    for k in range(NEURONS):
        net.x[k] = net.measured[k]


@kernel
def _balance(net: Network, s: Situation) -> None:
    """Taking over on the move: sets the biases so that the present voltage sustains the present motion."""
    _recall(net)
    _advance(net, s, s.now_s - s.period_s)
    for j in range(2):
        net.w[SPEED + j, 0] += net.measured[SPEED + j] + s.period_s * s.slope[j] - net.x[SPEED + j]
        net.w[CURRENT + j, 0] += net.measured[CURRENT + j] - net.x[CURRENT + j]


@kernel
def _identify(net: Network, P: Floats, work: Floats, s: Situation) -> None:
    sample = shown(s)
    consecutive = abs(sample.captured_s - net.captured_s - s.period_s) < s.period_s / 2
    if consecutive:
        _recall(net)
        _advance(net, s, net.captured_s)
    for k in range(SPEED):
        net.measured[k] = sample.pose[k]
    for j in range(2):
        net.measured[SPEED + j], net.measured[CURRENT + j] = sample.speed_rad_s[j], sample.current_a[j]
    if net.captured_s == -math.inf and (s.effort_v[0] or s.effort_v[1]):
        _balance(net, s)
    net.captured_s = sample.captured_s
    s.variance = 0.0
    for k in range(NEURONS if consecutive else 0):
        net.error[k] = net.measured[k] - net.x[k]
        for term in range(TERMS):
            net.drift[term] = (
                POSE_DRIFT if k < SPEED else net.speed_drift if k < CURRENT else net.current_drift
            )
        add_drift(P[k], net.drift, net.prior[k])
        ekf_update(
            net.w[k], P[k], net.z[k : k + 1], net.error[k : k + 1], net.one, NO_GATE, net.surprise, work
        )
        for term in range(TERMS):
            s.variance = max(s.variance, P[k, term, term] / net.prior[k, term])
    for j in range(2):
        s.surprise_rad_s[j] = net.error[SPEED + j]


@kernel
def _step(network: Box[Network], P: Floats, work: Floats, situation: Box[Situation]) -> None:
    net, s = network[0], situation[0]
    T = s.period_s
    if s.fresh or net.captured_s == -math.inf:
        _identify(net, P, work, s)
    _recall(net)
    for k in range(round(min(s.now_s - net.captured_s, 1.0) / T)):
        _advance(net, s, net.captured_s + k * T)
    # The voltage chosen now first shows in the next current, so the speed block works one period ahead.
    _free_response(net)
    free_currents = (net.free[CURRENT], net.free[CURRENT + 1])
    _advance(net, s, s.now_s)
    _free_response(net)
    for j in range(2):
        # A speed state is the mean over the period before, and so is its reference.
        wanted = s.reference[j] + T * s.slope[j] / 2
        next_speed = wanted + T * s.slope[j] + net.speed_error_kept * (net.x[SPEED + j] - wanted)
        wanted_current = (next_speed - net.free[SPEED + j]) / (T * net.speed_gain_rad_s2_a)
        # u = -½ (R + ½ GᵀPG)⁻¹ GᵀP (F - x*), which for one input is the deadbeat voltage over 1 + 2R/(PG²).
        deadbeat_v = (wanted_current - free_currents[j]) / (T * net.current_gain_a_s_v)
        s.command_v[j] = clip(deadbeat_v / (1 + net.effort_price), s.limit_v)


@kernel
def _pose_block(network: Box[Network], situation: Box[Situation], wanted: Floats, twist: Floats) -> None:
    """Two wheels cannot set three states, so this steers a point that leads the axle."""
    net, s = network[0], situation[0]
    pose, lead = shown(s).pose, math.copysign(LOOK_AHEAD_M, twist[0])
    _recall(net)
    _free_response(net)
    cos, sin, wanted_cos, wanted_sin = (
        math.cos(pose[2]),
        math.sin(pose[2]),
        math.cos(wanted[2]),
        math.sin(wanted[2]),
    )
    # The point's wanted velocity, less what the network expects with the wheels still.
    vx = twist[0] * wanted_cos - lead * twist[1] * wanted_sin - (net.free[X] - net.x[X]) / s.period_s
    vy = twist[0] * wanted_sin + lead * twist[1] * wanted_cos - (net.free[Y] - net.x[Y]) / s.period_s
    vx += POSE_GAIN_PER_S * (wanted[0] - pose[0] + lead * (wanted_cos - cos))
    vy += POSE_GAIN_PER_S * (wanted[1] - pose[1] + lead * (wanted_sin - sin))
    twist[0] = cos * vx + sin * vy
    twist[1] = (cos * vy - sin * vx) / lead - (net.free[HEADING] - net.x[HEADING]) / s.period_s
