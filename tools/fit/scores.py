"""How well predictions match their targets."""

from typing import Any

import numpy as np

from ...rt_loop.compiler import Floats


def pooled_r2(targets: Floats, predictions: Floats) -> float:
    """1 less the outputs' summed squared error over their summed variance."""
    return float(1.0 - np.mean((targets - predictions) ** 2) / targets.var(axis=0).mean())


def score(targets: Floats, predictions: Floats) -> dict[str, Any]:
    """Pooled and per output. A ratio is None where the targets do not vary."""
    mse = np.mean((targets - predictions) ** 2, axis=0)
    varies = np.ptp(targets, axis=0) > 0
    r2 = pooled_r2(targets, predictions) if varies.any() else None
    return {
        "nmse": None if r2 is None else 1.0 - r2,
        "r2": r2,
        "mse": float(mse.mean()),
        "r2_per_output": [
            pooled_r2(targets[:, k], predictions[:, k]) if varies[k] else None for k in range(len(mse))
        ],
        "mse_per_output": mse.tolist(),
    }
