"""The two passes of an update over the covariance's lower triangle, where nearly all its time goes.

Each takes two rows of P and three vectors at a time, so that a number is loaded once and used often.
The vectors are rows of `work`, zero beyond `size`.
"""

from ..compiler import Floats, vector_kernel
from .lanes import LANES, load, repeat, store, total

GROUP = 3
SPARE_ROWS = GROUP + 1


@vector_kernel
def multiply(P: Floats, size: int, work: Floats, b: int, out: int, spare: int) -> None:
    """work[out + k] = P work[b + k] for k < GROUP, as Lᵀ b + (L - diagonal) b with L the lower triangle."""
    zeros, diagonal = repeat(0.0), spare + GROUP
    for row in range(spare, spare + SPARE_ROWS):
        store(work, row, size, zeros)
    for i in range(size):
        work[diagonal, i] = P[i, i]
        store(P, i, i + 1, zeros)
    for k in range(GROUP):
        for j in range(0, size, LANES):
            store(work, out + k, j, zeros)
    for i in range(0, size, 2):
        x0, x1, x2 = repeat(work[b, i]), repeat(work[b + 1, i]), repeat(work[b + 2, i])
        y0, y1, y2 = repeat(work[b, i + 1]), repeat(work[b + 1, i + 1]), repeat(work[b + 2, i + 1])
        s0 = s1 = s2 = t0 = t1 = t2 = zeros
        for j in range(0, i + 1, LANES):
            p, q = load(P, i, j), load(P, i + 1, j)
            b0, b1, b2 = load(work, b, j), load(work, b + 1, j), load(work, b + 2, j)
            s0, s1, s2 = s0 + p * b0, s1 + p * b1, s2 + p * b2
            t0, t1, t2 = t0 + q * b0, t1 + q * b1, t2 + q * b2
            store(work, out, j, load(work, out, j) + p * x0 + q * y0)
            store(work, out + 1, j, load(work, out + 1, j) + p * x1 + q * y1)
            store(work, out + 2, j, load(work, out + 2, j) + p * x2 + q * y2)
        # Kept apart for now: a vector load that overlaps a fresh scalar store stalls the processor.
        work[spare, i], work[spare, i + 1] = total(s0), total(t0)
        work[spare + 1, i], work[spare + 1, i + 1] = total(s1), total(t1)
        work[spare + 2, i], work[spare + 2, i + 1] = total(s2), total(t2)
    for k in range(GROUP):
        for j in range(0, size, LANES):
            below = load(work, spare + k, j) - load(work, diagonal, j) * load(work, b + k, j)
            store(work, out + k, j, load(work, out + k, j) + below)


@vector_kernel
def downdate(P: Floats, size: int, work: Floats, g: int) -> None:
    """P -= v vᵀ for each v = work[g + k], k < GROUP."""
    # Bottom up, because `multiply` has just left the last rows in the cache.
    for i in range((size - 1) // 2 * 2, -1, -2):
        x0, x1, x2 = repeat(work[g, i]), repeat(work[g + 1, i]), repeat(work[g + 2, i])
        y0, y1, y2 = repeat(work[g, i + 1]), repeat(work[g + 1, i + 1]), repeat(work[g + 2, i + 1])
        for j in range(0, i + 1, LANES):
            g0, g1, g2 = load(work, g, j), load(work, g + 1, j), load(work, g + 2, j)
            store(P, i, j, load(P, i, j) - x0 * g0 - x1 * g1 - x2 * g2)
            store(P, i + 1, j, load(P, i + 1, j) - y0 * g0 - y1 * g1 - y2 * g2)
