"""R² and mean squared error of a learner, tracked sample by sample."""

import math

from ..compiler import Floats, kernel

# A score has a row of these for each output.
_COUNT, _MEAN, _VARIANCE, _SQUARED_ERROR = range(4)


@kernel
def add_to_score(score: Floats, k: int, target: float, error: float, window: float) -> None:
    """Counts one sample of output k. Samples older than about `window` fade; with infinity none does."""
    if not math.isfinite(target * target + error * error):
        return
    score[k, _COUNT] = min(score[k, _COUNT] + 1.0, window)
    gain = 1.0 / score[k, _COUNT]
    deviation = target - score[k, _MEAN]
    score[k, _MEAN] += gain * deviation
    score[k, _VARIANCE] = (1.0 - gain) * (score[k, _VARIANCE] + gain * deviation * deviation)
    score[k, _SQUARED_ERROR] += gain * (error * error - score[k, _SQUARED_ERROR])


@kernel
def mean_squared_error(score: Floats) -> float:
    total = 0.0
    for k in range(len(score)):
        total += score[k, _SQUARED_ERROR]
    return total / len(score)


@kernel
def r_squared(score: Floats) -> float:
    """1 - squared error / variance of the targets, each summed over outputs; 0 until the targets vary."""
    variance = 0.0
    for k in range(len(score)):
        variance += score[k, _VARIANCE]
    return 1.0 - len(score) * mean_squared_error(score) / variance if variance > 0.0 else 0.0
