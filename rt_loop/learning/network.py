"""The network that the laws and `gazed fit` share: y = Φ θ + V tanh(W x + b) + c.

Φ holds physical features, a row per output, whose weights θ the outputs share; it may have no columns.
x holds the inputs of the tanh layer, scaled to about ±1; there may be no tanh units.
All weights lie in one vector: θ, then (W, b) unit by unit, then (V, c) output by output.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..compiler import Floats, kernel, vector_kernel


@dataclass(frozen=True)
class Shape:
    features: int
    inputs: int
    hidden: int
    outputs: int

    @property
    def size(self) -> int:
        return self.features + self.hidden * (self.inputs + 1) + self.outputs * (self.hidden + 1)

    def split(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Views of θ, (W, b) and (V, c), with the biases in the last column. Works on variances too."""
        theta, first, second = np.split(
            weights, [self.features, self.size - self.outputs * (self.hidden + 1)]
        )
        return (
            theta,
            first.reshape(self.hidden, self.inputs + 1),
            second.reshape(self.outputs, self.hidden + 1),
        )

    def initial_weights(self, seed: int, spread: float = 1.0) -> Floats:
        """An output of zero, from random units whose sums deviate by `spread` for inputs of unit variance."""
        weights = np.zeros(self.size)
        _, first, _ = self.split(weights)
        first[:] = np.random.default_rng(seed).normal(0.0, spread / math.sqrt(self.inputs + 1), first.shape)
        return weights


@vector_kernel
def forward(w: Floats, features: Floats, x: Floats, units: Floats, y: Floats) -> None:
    """Writes the tanh units' values and the outputs y. The arrays' lengths give the network's shape."""
    linear, inputs, hidden = features.shape[1], len(x), len(units)
    at = linear
    for h in range(hidden):
        total = w[at + inputs]
        for i in range(inputs):
            total += w[at + i] * x[i]
        units[h] = math.tanh(total)
        at += inputs + 1
    for k in range(len(y)):
        total = w[at + hidden]
        for h in range(hidden):
            total += w[at + h] * units[h]
        for j in range(linear):
            total += w[j] * features[k, j]
        y[k] = total
        at += hidden + 1


@vector_kernel
def linearise(w: Floats, features: Floats, x: Floats, units: Floats, y: Floats, B: Floats) -> None:
    """`forward`, and the Jacobian B[k, i] = d y[k] / d w[i]."""
    forward(w, features, x, units, y)
    linear, inputs, hidden = features.shape[1], len(x), len(units)
    second_layer = linear + hidden * (inputs + 1)
    for k in range(len(y)):
        own = second_layer + k * (hidden + 1)
        for j in range(linear):
            B[k, j] = features[k, j]
        for j in range(second_layer, len(w)):
            B[k, j] = 0.0
        for h in range(hidden):
            at = linear + h * (inputs + 1)
            slope = w[own + h] * (1.0 - units[h] * units[h])
            for i in range(inputs):
                B[k, at + i] = slope * x[i]
            B[k, at + inputs] = slope
            B[k, own + h] = units[h]
        B[k, own + hidden] = 1.0


@kernel
def momentum_update(w: Floats, step: Floats, B: Floats, errors: Floats, rate: float, momentum: float) -> None:
    """Backpropagation: step = rate Bᵀe + momentum step, w += step. A non-finite sample is ignored."""
    magnitude = 0.0
    for k in range(len(errors)):
        for i in range(len(w)):
            magnitude += (B[k, i] * errors[k]) ** 2
    if not math.isfinite(magnitude):
        return
    for i in range(len(w)):
        descent = 0.0
        for k in range(len(errors)):
            descent += B[k, i] * errors[k]
        step[i] = rate * descent + momentum * step[i]
        w[i] += step[i]
