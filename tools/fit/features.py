"""Features for columns of unknown meaning, and the choice among them.

Any column may be a joint's speed, so each gets the shapes that friction takes. The training rows then say
which features matter; the rest are dropped.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...rt_loop.compiler import Floats, kernel

# In standard deviations of the column.
_COULOMB_WIDTHS = (0.03, 0.3)
# In standard deviations times rows. A spread of two decades covers the usual sampling rates.
_PRESLIDING_TRAVELS = (0.2, 2.0, 20.0)
_SPIKE_SHARE = 0.005
_RELEVANCE_ROUNDS = 25
_FIRST_VARIANCE = 0.1
_NEGLIGIBLE_VARIANCE = 1e-7
LEAST_NOISE_VARIANCE = 1e-8
_MOST_CORRELATION = 0.98


@dataclass(frozen=True)
class Scaling:
    mean: Floats
    deviation: Floats

    @staticmethod
    def of(rows: Floats) -> "Scaling":
        deviation = rows.std(axis=0)
        # Rounding gives a constant column a tiny deviation.
        varies = (np.ptp(rows, axis=0) > 0) & (deviation > 0)
        return Scaling(rows.mean(axis=0), np.where(varies, deviation, 1.0))

    def apply(self, rows: Floats) -> Floats:
        return (rows - self.mean) / self.deviation

    def undo(self, rows: Floats) -> Floats:
        return rows * self.deviation + self.mean


def without_spikes(rows: Floats) -> Floats:
    """Clips values that lie a whole range beyond the range of nearly all others: a sensor's glitches."""
    low, high = np.quantile(rows, [_SPIKE_SHARE, 1.0 - _SPIKE_SHARE], axis=0)
    margin = np.where(high > low, high - low, np.inf)
    return np.clip(rows, low - margin, high + margin)


def candidate_features(X: Floats, scaling: Scaling) -> Floats:
    """Each column itself, its smoothed sign, and its Dahl states. A row depends on no later row."""
    speeds = X / scaling.deviation
    coulomb = [np.tanh(speeds / width) for width in _COULOMB_WIDTHS]
    presliding = [_dahl_states(speeds, travel) for travel in _PRESLIDING_TRAVELS]
    return np.hstack([scaling.apply(X), *coulomb, *presliding])


@kernel
def _dahl_states(speeds: Floats, travel: float) -> Floats:
    """Friction that turns over within some travel after a reversal, and is remembered at rest."""
    states = np.empty_like(speeds)
    for column in range(speeds.shape[1]):
        state = 0.0
        for row in range(len(speeds)):
            speed = speeds[row, column]
            state += (np.sign(speed) - state) * -math.expm1(-abs(speed) / travel)
            states[row, column] = state
    return states


@dataclass(frozen=True)
class LinearModel:
    columns: np.ndarray  # the features kept
    weights: Floats
    variances: Floats  # the prior of each weight
    bias: float
    noise_variance: float


def relevant_features(features: Floats, targets: Floats) -> list[LinearModel]:
    """For each output, Bayesian linear regression with a prior per feature set by the evidence (MacKay)."""
    mean = features.mean(axis=0)
    centred = features - mean
    gram = centred.T @ centred
    models = []
    for target in targets.T:
        moments = centred.T @ target
        kept = np.arange(len(gram))
        variances, weights = np.full(len(gram), _FIRST_VARIANCE), np.zeros(len(gram))
        noise = inflated = _FIRST_VARIANCE
        for _ in range(_RELEVANCE_ROUNDS):
            posterior = np.linalg.inv(gram[np.ix_(kept, kept)] / inflated + np.diag(1.0 / variances[kept]))
            weights[kept] = posterior @ moments[kept] / inflated
            determined = np.maximum(1.0 - np.diag(posterior) / variances[kept], _NEGLIGIBLE_VARIANCE)
            variances[kept] = weights[kept] ** 2 / determined
            residual = target - target.mean() - centred @ weights
            freedom = max(len(target) - determined.sum(), 1.0)
            noise = max(float(residual @ residual / freedom), LEAST_NOISE_VARIANCE)
            inflated = noise * rows_per_independent_row(residual)
            weights[variances < _NEGLIGIBLE_VARIANCE] = 0.0
            kept = np.flatnonzero(variances >= _NEGLIGIBLE_VARIANCE)
        bias = float(target.mean() - mean @ weights)
        models.append(LinearModel(kept, weights[kept], variances[kept], bias, noise))
    return models


def rows_per_independent_row(residual: Floats) -> float:
    """Neighbouring rows of a run repeat each other's errors, so they count for less."""
    power = residual @ residual
    correlation = np.clip(residual[1:] @ residual[:-1] / power, 0.0, _MOST_CORRELATION) if power else 0.0
    return float((1.0 + correlation) / (1.0 - correlation))
