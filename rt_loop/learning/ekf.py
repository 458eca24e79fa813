"""The measurement update of an extended Kalman filter: the one that every law learns with.

With B the Jacobian: S = B P Bᵀ + R, K = P Bᵀ S⁻¹, w += K e, P -= K B P. R is diagonal, so the outputs are
taken in one after the other, which gives the same result and inverts no matrix.
"""

import math

from ..compiler import Floats, vector_kernel
from .covariance import drop_correlations
from .lanes import LANES, load, new_padded, padded, repeat, store, total
from .triangle import GROUP, SPARE_ROWS, downdate, multiply

NO_GATE = math.inf
SKIP = math.inf  # as an output's noise variance
# No measurement removes more of a variance than this leaves, so that rounding cannot make it negative.
_LEAST_NOISE_SHARE = 1e-10


def new_workspace(weights: int, outputs: int) -> Floats:
    """Scratch for `ekf_update`. It carries nothing from one call to the next."""
    return new_padded(2 * math.ceil(outputs / GROUP) * GROUP + 1 + SPARE_ROWS, weights)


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
    # Rows of work: the rows b of B; each P bᵀ, which becomes g = P bᵀ / √S; the step in w; scratch.
    slots = (outputs + GROUP - 1) // GROUP * GROUP
    step, spare = 2 * slots, 2 * slots + 1
    width = padded(size)
    if len(P) < width or len(work) < spare + SPARE_ROWS or min(P.shape[1], work.shape[1]) < width + LANES:
        raise ValueError("P and work must come from new_covariance and new_workspace")
    for k in range(outputs):
        store(work, k, size, repeat(0.0))
        for i in range(size):
            work[k, i] = B[k, i]
    for k in range(0, slots, GROUP):
        multiply(P, size, work, k, slots + k, spare)
    for row in range(slots + outputs, step + 1):
        _clear(work, size, row)

    used, positive = 0, True
    for k in range(outputs):
        g = slots + k
        # Allow for the outputs before this one, which P and w do not show yet.
        for earlier in range(slots, g):
            _add(work, size, g, -_dot(work, size, k, earlier), earlier)
        e = errors[k] - _dot(work, size, k, step)
        spread = _dot(work, size, k, g)
        S = spread + max(R[k], _LEAST_NOISE_SHARE * spread)
        positive &= not -math.inf < spread < 0.0
        # Not math.isfinite, which Numba compiles to x - x and reordering then folds away.
        if not (spread >= 0.0 and S > 0.0 and S + R[k] + e * e / S < math.inf):
            surprise[k] = 0.0
            _clear(work, size, g)
            continue
        surprise[k] = e * e / S
        S *= max(1.0, math.sqrt(surprise[k]) / gate)
        _add(work, size, step, e / S, g)
        for j in range(0, size, LANES):
            store(work, g, j, load(work, g, j) * repeat(1.0 / math.sqrt(S)))
        used += 1

    for k in range(0, slots if used else 0, GROUP):
        downdate(P, size, work, slots + k)
    for i in range(size):
        w[i] += work[step, i]
        positive &= P[i, i] >= 0.0
    if not positive:
        drop_correlations(P, size)
    return used


@vector_kernel
def _clear(work: Floats, size: int, row: int) -> None:
    for j in range(0, size, LANES):
        store(work, row, j, repeat(0.0))


@vector_kernel
def _dot(work: Floats, size: int, a: int, b: int) -> float:
    products = repeat(0.0)
    for j in range(0, size, LANES):
        products += load(work, a, j) * load(work, b, j)
    return total(products)


@vector_kernel
def _add(work: Floats, size: int, row: int, factor: float, other: int) -> None:
    for j in range(0, size, LANES):
        store(work, row, j, load(work, row, j) + repeat(factor) * load(work, other, j))
