"""The measurement update of an extended Kalman filter: the one that every law learns with.

With B the Jacobian: S = B P Bᵀ + R, K = P Bᵀ S⁻¹, w += K e, P -= K B P. R is diagonal, so the outputs are
taken in one after the other, which gives the same result and inverts no matrix.
"""

import math

import numpy as np

from ..compiler import Floats, vector_kernel

NO_GATE = math.inf
SKIP = math.inf  # as an output's noise variance
# No measurement removes more of a variance than this leaves, so that rounding cannot make it negative.
_LEAST_NOISE_SHARE = 1e-10


def new_workspace(weights: int, outputs: int) -> Floats:
    """Scratch for `ekf_update`. It carries nothing from one call to the next."""
    return np.zeros((outputs + 1, weights))


@vector_kernel
def ekf_update(
    w: Floats, P: Floats, B: Floats, errors: Floats, R: Floats, gate: float, surprise: Floats, work: Floats
) -> int:
    """Updates w and P in place, and returns how many outputs were used.

    Per output k: B[k] is d output / d w, errors[k] is measured less predicted, R[k] the noise variance.
    An output is skipped if any of them is not finite. surprise[k] receives e²/S, or 0 if skipped. An error
    beyond `gate` standard deviations moves the weights no further than one of `gate` would.
    """
    size, outputs = len(w), len(errors)
    step = outputs
    used = 0
    for i in range(size):
        work[step, i] = 0.0
    for k in range(outputs):
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += P[max(i, j), min(i, j)] * B[k, j]
            work[k, i] = total
        spread, e = 0.0, errors[k]
        for i in range(size):
            spread += B[k, i] * work[k, i]
            e -= B[k, i] * work[step, i]
        S = spread + max(R[k], _LEAST_NOISE_SHARE * spread)
        surprise[k] = 0.0
        if not (spread >= 0.0 and S > 0.0 and math.isfinite(S + R[k] + e * e / S)):
            continue
        surprise[k] = e * e / S
        S *= max(1.0, math.sqrt(surprise[k]) / gate)
        for i in range(size):
            work[step, i] += work[k, i] * e / S
            for j in range(i + 1):
                P[i, j] -= work[k, i] * work[k, j] / S
        used += 1
    for i in range(size):
        w[i] += work[step, i]
    return used
