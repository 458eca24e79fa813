"""The weights, summing to 1, with which several predictors together would lately have missed least.

Some may be negative. A quick filter's lead over a slow one is a measure of acceleration, so a mixture of
constant-velocity filters can predict a curve or a gait better than any one of them.
"""

import math
from typing import Annotated

from ..compiler import Floats, kernel
from ..kinematics.vectors import dot, vector
from ..state import State

MODELS, MEMORY_S = 12, 10.0
PRIOR_SIGHTINGS = 10.0
"""The weights are drawn to the prior ones as by so many sightings."""


class Mixture(State):
    count: int
    """MODELS. Loops over the constant would be unrolled, which takes seconds to compile in every caller."""
    weights: Annotated[Floats, MODELS]
    misses_m: Annotated[Floats, MODELS, 3]
    """Of each predictor, at the newest sighting."""
    usual_m2: float
    products: Annotated[Floats, MODELS, MODELS]
    """Fading sums of the misses' products, each in units of the usual miss at its time."""
    system: Annotated[Floats, MODELS, MODELS + 2]
    """Scratch space."""


@kernel
def clear_mixture(mixture: Mixture) -> None:
    mixture.count, mixture.usual_m2 = MODELS, 0.0
    for i in range(MODELS):
        for j in range(MODELS):
            mixture.products[i, j] = 0.0


@kernel
def score_misses(mixture: Mixture, best: int, elapsed_s: float) -> None:
    """Adds `misses_m`. One at which even the `best` predictor was far off counts for less."""
    misses_m, fading = mixture.misses_m, math.exp(-elapsed_s / MEMORY_S)
    best_m2 = dot(vector(misses_m[best]), vector(misses_m[best]))
    mixture.usual_m2 += (best_m2 - mixture.usual_m2) * (1 - fading**4 if mixture.usual_m2 else 1.0)
    # No predictor's miss counts as more than a thousand usual ones, which keeps the system well conditioned.
    scale_m2 = mixture.usual_m2 + best_m2 + 1e-12
    for i in range(mixture.count):
        scale_m2 = max(scale_m2, 1e-6 * dot(vector(misses_m[i]), vector(misses_m[i])))
    for i in range(mixture.count):
        for j in range(mixture.count):
            product_m2 = dot(vector(misses_m[i]), vector(misses_m[j]))
            mixture.products[i, j] = fading * mixture.products[i, j] + product_m2 / scale_m2


@kernel
def refine_weights(mixture: Mixture) -> None:
    """From the prior w₀ in `weights`: w = A⁻¹(λw₀ + μ1) with A = products + λI, by Gauss-Jordan."""
    A, weights = mixture.system, mixture.weights
    for i in range(mixture.count):
        for j in range(mixture.count):
            A[i, j] = mixture.products[i, j] + PRIOR_SIGHTINGS * (i == j)
        A[i, MODELS], A[i, MODELS + 1] = PRIOR_SIGHTINGS * weights[i], 1.0
    for k in range(mixture.count):
        for i in range(mixture.count):
            share = A[i, k] / A[k, k] if i != k else 0.0
            for j in range(k, mixture.count + 2):
                A[i, j] -= share * A[k, j]
    drawn = spare = 0.0
    for i in range(mixture.count):
        drawn, spare = drawn + A[i, MODELS] / A[i, i], spare + A[i, MODELS + 1] / A[i, i]
    for i in range(mixture.count):
        weights[i] = (A[i, MODELS] + A[i, MODELS + 1] * (1 - drawn) / spare) / A[i, i]
