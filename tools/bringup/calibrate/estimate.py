"""Least squares with a prior, and what a calibration reports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from ....config.errors import Refusal
from ....rt_loop.compiler import Floats

OUTLIER_SDS = 4.0
MOST_DROPPED_VIEWS = 2


class Undetermined(Refusal):
    """One part has no result. The others go on."""


@dataclass(frozen=True)
class Reading:
    name: str
    unit: str
    stated: float | None
    measured: float
    sd: float
    determined: bool = True


@dataclass(frozen=True)
class Result:
    part: str
    readings: list[Reading] = field(default_factory=list)
    changes: dict[str, Any] = field(default_factory=dict)
    """New values under dotted keys."""
    shortfall: str = ""
    """What is not offered, why, and the remedy."""


@dataclass(frozen=True)
class Fit:
    values: Floats
    covariance: Floats
    residuals: Floats

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())


def fit(residuals: Callable[[Floats], Floats], prior_sd: Floats) -> Fit:
    """The parameters are expected near 0, and the residuals to be about 1. Larger ones widen the result."""
    found = least_squares(lambda z: np.append(residuals(z * prior_sd), z), np.zeros(len(prior_sd)))
    covariance, left = np.linalg.inv(found.jac.T @ found.jac), residuals(found.x * prior_sd)
    fitted = len(prior_sd) - covariance.trace()
    widening = max(1.0, np.sum(left**2) / max(np.count_nonzero(left) - fitted, 1.0))
    return Fit(found.x * prior_sd, widening * covariance * np.outer(prior_sd, prior_sd), left)


def fit_views(residuals: Callable[[Floats], Floats], prior_sd: Floats, remedy: str) -> Fit:
    """`residuals` has a row for each view. A slip of the finger, or a wrong circle, is left out."""
    kept = np.ones((len(residuals(0 * prior_sd)), 1))
    for _ in range(MOST_DROPPED_VIEWS + 1):
        found = fit(lambda x: kept * residuals(x), prior_sd)
        worst = abs(found.residuals).max(axis=1)
        if worst.max() < OUTLIER_SDS:
            return found
        kept[worst.argmax()] = 0.0
    raise Undetermined(f"The views contradict each other. {remedy}")


def rounded(values: Any, decimals: int) -> Any:
    """As plain numbers for a rig file, with no negative zero."""
    return (np.round(values, decimals) + 0.0).tolist()
