"""Off-line training of the laws' network: by the EKF, in a batch, or by backpropagation with momentum."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...rt_loop.compiler import Floats, kernel
from ...rt_loop.learning.covariance import new_covariance
from ...rt_loop.learning.ekf import NO_GATE, ekf_update, new_workspace
from ...rt_loop.learning.network import Shape, forward, linearise, momentum_update

_CHUNK_ROWS = 512  # bounds the memory of a batch's Jacobian
_FIRST_DAMPING = 1e-3
_DAMPING_FACTOR = 5.0
_DAMPING_TRIES = 10
_LEAST_VARIANCE = 1e-6
# Features, inputs and targets, then room for the units and the Jacobian of one row.
_Rows: TypeAlias = tuple[Floats, Floats, Floats, Floats, Floats]


@dataclass(frozen=True)
class Samples:
    features: Floats  # row, output, feature
    inputs: Floats  # row, input
    targets: Floats  # row, output

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Samples":
        return Samples(self.features[rows], self.inputs[rows], self.targets[rows])

    def shape(self, hidden: int) -> Shape:
        return Shape(self.features.shape[2], self.inputs.shape[1], hidden, self.targets.shape[1])


def predict(shape: Shape, weights: Floats, samples: Samples) -> Floats:
    outputs = np.empty_like(samples.targets)
    _forward_rows(weights, samples.features, samples.inputs, np.zeros(shape.hidden), outputs)
    return outputs


class EkfTrainer:
    """Takes in one row at a time, as the laws do. `variances` is the prior about `weights`."""

    def __init__(self, shape: Shape, weights: Floats, variances: Floats) -> None:
        self.shape, self.weights = shape, weights.copy()
        self._covariance = new_covariance(variances)

    def train(self, samples: Samples, noise_variance: float | Floats) -> None:
        """One pass, in the order given. The noise is one number, or one for each target."""
        shape = self.shape
        R, work = np.full(samples.targets.shape, noise_variance), new_workspace(shape.size, shape.outputs)
        _ekf_rows(self.weights, self._covariance, R, work, _rows(shape, samples))


class BatchTrainer:
    """Levenberg-Marquardt on the EKF's own cost: squared errors plus distance from the prior."""

    def __init__(self, shape: Shape, weights: Floats, variances: Floats, iterations: int = 5) -> None:
        self.shape, self.weights = shape, weights.copy()
        self._prior, self._deviations = weights.copy(), np.sqrt(variances)
        self._iterations, self._damping = iterations, _FIRST_DAMPING
        self._curvature = np.zeros((shape.size, shape.size))

    def revise_prior(self, groups: NDArray[np.intp]) -> None:
        """Centres the prior on zero, with the variance that the evidence gives each group (MacKay).

        Weights that the data have no use for then shrink away. Those in group -1 keep their variance.
        """
        left = np.diag(np.linalg.inv(self._curvature + np.eye(self.shape.size)))
        revised, determined = groups >= 0, np.maximum(1.0 - left, _LEAST_VARIANCE)
        squares, counts = (
            np.bincount(groups + 1, each)[groups + 1] for each in (self.weights**2, determined)
        )
        self._deviations[revised] = np.sqrt(np.clip(squares / counts, _LEAST_VARIANCE, 1.0))[revised]
        self._prior[:] = 0.0

    def train(self, samples: Samples, noise_variance: float | Floats) -> None:
        trust = np.full(samples.targets.shape, noise_variance) ** -0.5
        deviations, identity = self._deviations, np.eye(self.shape.size)

        def distance(weights: Floats) -> Floats:
            # In prior deviations, the unit of every step here. A weight without variance stays put.
            return (weights - self._prior) / np.where(deviations > 0, deviations, 1.0)

        def cost(weights: Floats) -> float:
            errors = trust * (samples.targets - predict(self.shape, weights, samples))
            return float(np.sum(errors**2) + np.sum(distance(weights) ** 2))

        best = cost(self.weights)
        for _ in range(self._iterations):
            curvature, descent = self._normal_equations(samples, trust)
            self._curvature = curvature
            descent -= distance(self.weights)
            for _ in range(_DAMPING_TRIES):
                damped = curvature + identity * (1.0 + self._damping * curvature.diagonal().max())
                trial = self.weights + deviations * np.linalg.solve(damped, descent)
                if (trial_cost := cost(trial)) < best:
                    self.weights, best = trial, trial_cost
                    self._damping /= _DAMPING_FACTOR
                    break
                self._damping *= _DAMPING_FACTOR
            else:
                self._damping = _FIRST_DAMPING
                return

    def _normal_equations(self, samples: Samples, trust: Floats) -> tuple[Floats, Floats]:
        shape, deviations = self.shape, self._deviations
        curvature, descent = np.zeros((shape.size, shape.size)), np.zeros(shape.size)
        for start in range(0, len(samples), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            chunk = samples[rows]
            outputs, B = np.empty_like(chunk.targets), np.empty((len(chunk), shape.outputs, shape.size))
            _linearise_rows(self.weights, chunk.features, chunk.inputs, np.zeros(shape.hidden), outputs, B)
            B *= trust[rows, :, None]
            B = B.reshape(-1, shape.size)
            curvature += B.T @ B
            descent += B.T @ (trust[rows] * (chunk.targets - outputs)).ravel()
        return curvature * np.outer(deviations, deviations), descent * deviations


TRAINERS = {"ekf": EkfTrainer, "batch": BatchTrainer}


def train_with_momentum(
    shape: Shape, weights: Floats, samples: Samples, rate: float, momentum: float
) -> Floats:
    """One pass, in the order given."""
    trained = weights.copy()
    _momentum_rows(trained, np.zeros(shape.size), rate, momentum, _rows(shape, samples))
    return trained


def _rows(shape: Shape, samples: Samples) -> _Rows:
    B = np.zeros((shape.outputs, shape.size))
    return samples.features, samples.inputs, samples.targets, np.zeros(shape.hidden), B


@kernel
def _forward_rows(w: Floats, features: Floats, x: Floats, units: Floats, y: Floats) -> None:
    for row in range(len(y)):
        forward(w, features[row], x[row], units, y[row])


@kernel
def _linearise_rows(w: Floats, features: Floats, x: Floats, units: Floats, y: Floats, B: Floats) -> None:
    for row in range(len(y)):
        linearise(w, features[row], x[row], units, y[row], B[row])


@kernel
def _turn_into_errors(y: Floats, targets: Floats, row: int) -> None:
    for k in range(len(y)):
        y[k] = targets[row, k] - y[k]


@kernel
def _ekf_rows(w: Floats, P: Floats, R: Floats, work: Floats, rows: _Rows) -> None:
    features, x, targets, units, B = rows
    errors, surprise = np.zeros(len(B)), np.zeros(len(B))
    for row in range(len(targets)):
        linearise(w, features[row], x[row], units, errors, B)
        _turn_into_errors(errors, targets, row)
        ekf_update(w, P, B, errors, R[row], NO_GATE, surprise, work)


@kernel
def _momentum_rows(w: Floats, step: Floats, rate: float, momentum: float, rows: _Rows) -> None:
    features, x, targets, units, B = rows
    errors = np.zeros(len(B))
    for row in range(len(targets)):
        linearise(w, features[row], x[row], units, errors, B)
        _turn_into_errors(errors, targets, row)
        momentum_update(w, step, B, errors, rate, momentum)
