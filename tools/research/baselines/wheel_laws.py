"""Two wheel laws from the literature, to compare the shipped ones with."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from ....rt_loop.compiler import Floats, kernel
from ....rt_loop.controller import Arrays
from ....rt_loop.kinematics.vectors import clip
from ....rt_loop.laws.wheel.law import WheelLaw
from ....rt_loop.laws.wheel.pi import FRICTION_WIDTH_RAD_S
from ....rt_loop.laws.wheel.situation import Pair, Situation, shown, speed_error
from ....rt_loop.state import Box, State

UNITS = 12
INPUTS = 4
# Bring the networks' inputs to about one.
SPEED_RAD_S, ACCELERATION_RAD_S2, CURRENT_A = 10.0, 20.0, 3.0


class Twisting(State):
    root: float
    sign: float
    kp: float
    ki: float
    speed: float
    smoothing: float
    error: Pair
    integral_v: Pair


class Backstepping(State):
    speed_gain: float
    current_gain: float
    speed_rate: float
    current_rate: float
    leak: float
    smoothing: float
    error: Pair
    x: Annotated[Floats, INPUTS]
    hidden: Annotated[Floats, 2, UNITS, INPUTS]
    w: Annotated[Floats, 2, 2, UNITS]


class _Baseline(WheelLaw):
    def __init__(self, situation: Box[Situation], state: Box[Any], gains: Mapping[str, float]) -> None:
        super().__init__(situation)
        self._state = state
        for name, gain in gains.items():
            self._state[name] = gain

    def engage(self) -> None:
        self._state["error"] = 0.0

    def arrays(self) -> Arrays:
        return {"state": self._state}


class SuperTwisting(_Baseline):
    """Second-order sliding mode, with linear terms and feedforward of the wanted speed."""

    def __init__(self, situation: Box[Situation], gains: Mapping[str, float]) -> None:
        super().__init__(situation, Twisting.new(), gains)

    def step(self) -> None:
        _twist(self._state, self.situation)


class NeuralBackstepping(_Baseline):
    """Speed sets a wanted current, and current a voltage. Each step has a gradient-trained tanh network."""

    def __init__(self, situation: Box[Situation], gains: Mapping[str, float]) -> None:
        super().__init__(situation, Backstepping.new(), gains)
        self._state["hidden"] = np.random.default_rng(0).normal(size=(2, UNITS, INPUTS)) / math.sqrt(INPUTS)

    def step(self) -> None:
        _backstep(self._state, self.situation)


@kernel
def _twist(state: Box[Twisting], situation: Box[Situation]) -> None:
    c, s = state[0], situation[0]
    for j in range(2):
        c.error[j] += (speed_error(s, j) - c.error[j]) / (1 + c.smoothing)
        e = c.error[j]
        u = c.root * math.sqrt(abs(e)) * np.sign(e) + c.kp * e + c.integral_v[j] + c.speed * s.reference[j]
        if abs(u) < s.limit_v or u * e < 0:
            c.integral_v[j] += s.period_s * (c.sign * np.sign(e) + c.ki * e)
        s.command_v[j] = clip(u, s.limit_v)


@kernel
def _adapt(hidden: Floats, w: Floats, x: Floats, step: float, leak: float) -> float:
    """The network's output, after a gradient step of its output weights."""
    output = 0.0
    for unit in range(UNITS):
        total = 0.0
        for i in range(INPUTS):
            total += hidden[unit, i] * x[i]
        w[unit] += step * math.tanh(total) - leak * w[unit]
        output += w[unit] * math.tanh(total)
    return output


@kernel
def _backstep(state: Box[Backstepping], situation: Box[Situation]) -> None:
    c, s = state[0], situation[0]
    T = s.period_s
    for j in range(2):
        c.error[j] += (speed_error(s, j) - c.error[j]) / (1 + c.smoothing)
        learning = T if abs(s.command_v[j]) < s.limit_v else 0.0
        c.x[0], c.x[1], c.x[2] = 1.0, s.reference[j] / SPEED_RAD_S, s.slope[j] / ACCELERATION_RAD_S2
        c.x[3] = math.tanh(s.reference[j] / FRICTION_WIDTH_RAD_S)
        wanted_a = c.speed_gain * c.error[j]
        wanted_a += _adapt(c.hidden[0], c.w[j, 0], c.x, learning * c.speed_rate * c.error[j], T * c.leak)
        current_error = wanted_a - shown(s).current_a[j]
        c.x[3] = wanted_a / CURRENT_A
        u = c.current_gain * current_error
        u += _adapt(c.hidden[1], c.w[j, 1], c.x, learning * c.current_rate * current_error, T * c.leak)
        s.command_v[j] = clip(u, s.limit_v)
