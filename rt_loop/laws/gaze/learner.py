"""What the gaze laws that learn have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...compiler import Floats, bind
from ...controller import Arrays
from ...learning.covariance import full_covariance, new_covariance, reset_covariance
from ...learning.ekf import new_workspace
from .handover import report_health
from .law import GazeLaw, Situation

PLAUSIBLE_SIGMAS = 100.0
ROUNDING = 1e-6


class Learner(GazeLaw):
    """A law whose weights an extended Kalman filter can train."""

    def __init__(
        self, situation: Situation, weights: Floats, deviations: Floats, score: Floats, ceiling: Floats
    ) -> None:
        """`score` and `ceiling`, the bound on each weight's variance, are views of the law's own record."""
        super().__init__(situation)
        self._prior, self._prior_variances = weights, deviations**2
        self.weights, self.covariance = weights.copy(), new_covariance(deviations**2)
        self.score, self.ceiling = score, ceiling
        self._work = new_workspace(len(weights), outputs=3)
        scored = score[: situation.head[0].axes]
        self._report = bind(report_health, situation.ticks, scored, self.covariance, ceiling)

    def report(self) -> None:
        self._report()

    def forget(self) -> None:
        self.weights[:], self.ceiling[:], self.score[:] = self._prior, self._prior_variances, 0.0
        reset_covariance(self.covariance, self._prior_variances)

    def arrays(self) -> Arrays:
        return {"weights": self.weights, "covariance": self.covariance}

    def learned(self) -> Arrays:
        return {"weights": self.weights, "covariance": self.covariance, "ceiling": self.ceiling}

    def check(self, learned: Mapping[str, NDArray[Any]]) -> None:
        """Raises ValueError unless this law could have learned these arrays."""
        if not all(np.isfinite(array).all() for array in learned.values()):
            raise ValueError("the saved gaze model holds numbers that are not finite")
        ceiling = learned["ceiling"]
        if (ceiling < 0).any():
            raise ValueError("the saved gaze model holds a negative variance")
        deviations = np.sqrt(np.where(self._prior_variances > 0, self._prior_variances, ceiling))
        if (abs(learned["weights"] - self._prior) > PLAUSIBLE_SIGMAS * deviations).any():
            raise ValueError("a saved gaze weight lies far outside what this rig could need")
        scale = 1 / np.where(deviations > 0, deviations, 1.0)
        P = full_covariance(learned["covariance"], len(ceiling)) * np.outer(scale, scale)
        if np.linalg.eigvalsh(P)[0] < -ROUNDING or P.diagonal().max() > 1 + ROUNDING:
            raise ValueError("the saved gaze covariance is not positive and bounded")
