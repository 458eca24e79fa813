"""What the gaze laws that learn have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....config.gaze import Gaze
from ...compiler import Floats
from ...controller import Arrays
from ...learning.covariance import full_covariance, new_covariance, reset_covariance
from ...learning.ekf import new_workspace

PLAUSIBLE_SIGMAS = 100.0
ROUNDING = 1e-6


class Learner(ABC):
    """Its `control` writes the head's `torque_nm`, after plain feedback has written its own there."""

    def __init__(self, weights: Floats, deviations: Floats, score: Floats, ceiling: Floats) -> None:
        """`score` and `ceiling`, the bound on each weight's variance, are views of the law's own record."""
        self._prior, self._prior_variances = weights, deviations**2
        self.weights, self.covariance = weights.copy(), new_covariance(deviations**2)
        self.score, self.ceiling = score, ceiling
        self._work = new_workspace(len(weights), outputs=3)

    @abstractmethod
    def configure(self, gaze: Gaze) -> None: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def control(self) -> None: ...

    @abstractmethod
    def learn(self) -> bool:
        """Runs after every write. Says whether the weights changed."""

    def warm(self) -> None:  # noqa: B027
        """Compiles what `bind` has not."""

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
