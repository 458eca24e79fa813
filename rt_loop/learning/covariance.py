"""The covariance P of an extended Kalman filter, and what happens to it between measurements.

Only the lower triangle counts: read and write P[i, j] with j <= i. That makes P symmetric by construction
and halves the memory that an update passes over. The array is padded, so it is larger than the filter.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..compiler import Floats, kernel
from .lanes import LANES, new_padded


def new_covariance(variances: ArrayLike) -> Floats:
    """A diagonal P. A weight with no variance and no drift never changes."""
    diagonal = np.asarray(variances, dtype=np.float64)
    P = new_padded(-(-len(diagonal) // LANES) * LANES, len(diagonal))
    P[: len(diagonal), : len(diagonal)] = np.diag(diagonal)
    return P


def full_covariance(P: Floats, size: int) -> Floats:
    """A copy with both triangles and no padding. Not for the tick."""
    lower = np.tril(P[:size, :size])
    return lower + np.tril(lower, -1).T


@kernel
def reset_covariance(P: Floats, variances: Floats) -> None:
    for i in range(len(variances)):
        for j in range(i):
            P[i, j] = 0.0
        P[i, i] = variances[i]


@kernel
def drop_correlations(P: Floats, size: int) -> None:
    """Makes P positive again, should rounding have spoilt it."""
    for i in range(size):
        for j in range(i):
            P[i, j] = 0.0
        P[i, i] = abs(P[i, i])


@kernel
def add_drift(P: Floats, drift: Floats, ceiling: Floats) -> None:
    """P += diag(drift), each variance up to its ceiling. A large drift re-opens a filter that has settled."""
    for i in range(len(drift)):
        if drift[i] > 0.0 and P[i, i] < ceiling[i]:
            P[i, i] = min(P[i, i] + drift[i], ceiling[i])


@kernel
def cap_variances(P: Floats, ceiling: Floats) -> None:
    """Scales the row and column of each variance above its ceiling, which keeps P positive."""
    size = len(ceiling)
    for i in range(size):
        if P[i, i] > ceiling[i]:
            scale = math.sqrt(ceiling[i] / P[i, i])
            for j in range(i):
                P[i, j] *= scale
            for j in range(i + 1, size):
                P[j, i] *= scale
            P[i, i] = ceiling[i]


@kernel
def propagate(P: Floats, F: Floats, FP: Floats) -> None:
    """P = F P Fᵀ, for small filters with dynamics. FP is scratch of F's shape. A non-finite F is ignored."""
    size = len(F)
    magnitude = 0.0
    for i in range(size):
        for j in range(size):
            total = 0.0
            for k in range(size):
                total += F[i, k] * P[max(k, j), min(k, j)]
            FP[i, j] = total
            magnitude += total * total + F[i, j] * F[i, j]
    if not math.isfinite(magnitude):
        return
    for i in range(size):
        for j in range(i + 1):
            total = 0.0
            for k in range(size):
                total += FP[i, k] * F[j, k]
            P[i, j] = total


@kernel
def bound_weight(w: Floats, P: Floats, p: int, low: float, high: float) -> None:
    """Brings w[p] within bounds, and the weights that are correlated with it along. Clipping it alone
    would leave them to make up for it, again and again."""
    excess = w[p] - min(max(w[p], low), high)
    if excess != 0.0 and P[p, p] > 0.0:
        for i in range(len(w)):
            w[i] -= excess * P[max(i, p), min(i, p)] / P[p, p]
