"""How well predictions match their targets. A target of NaN is left out."""

from typing import Any

import numpy as np

from ...rt_loop.compiler import Floats


def pooled_r2(targets: Floats, predictions: Floats) -> float:
    return score(targets, predictions)["r2"]


def score(targets: Floats, predictions: Floats) -> dict[str, Any]:
    """Pooled nMSE is the outputs' summed MSE over their summed variance. An undefined figure is None."""
    mse, variances = np.full((2, targets.shape[1]), np.nan)
    for k, (target, prediction) in enumerate(zip(targets.T, predictions.T, strict=True)):
        if (known := ~np.isnan(target)).any():
            mse[k] = np.mean((target - prediction)[known] ** 2)
            variances[k] = target[known].var() if np.ptp(target[known]) else 0.0
    known = ~np.isnan(variances)
    with np.errstate(divide="ignore", invalid="ignore"):
        nmse, r2_per_output = mse[known].sum() / variances[known].sum(), 1.0 - mse / variances
        pooled_mse = mse[known].sum() / known.sum()
    return {
        "nmse": _defined(nmse),
        "r2": _defined(1.0 - nmse),
        "mse": _defined(pooled_mse),
        "r2_per_output": list(map(_defined, r2_per_output)),
        "mse_per_output": list(map(_defined, mse)),
    }


def _defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
