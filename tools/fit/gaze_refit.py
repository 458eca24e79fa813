"""Trains the gaze network again on the law's lessons, off line and at any size, for comparison."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...rt_loop.compiler import Floats
from ...rt_loop.gaze.tracker import Tracker
from ...rt_loop.laws.gaze.model import SHAPE
from ...rt_loop.laws.gaze.predictive import Predictive
from ...rt_loop.learning.network import Shape
from .lessons import GAZE_LAW
from .outcome import Fit, Outcome
from .training import TRAINERS, Samples, predict

_PASSES = 2
_SEED = 0


class GazeRefit:
    def __init__(self, tracker: Tracker) -> None:
        learner = tracker.laws.learners[GAZE_LAW]
        assert isinstance(learner, Predictive)
        self._learner = learner
        self._lessons: list[tuple[Floats, ...]] = []

    def note(self) -> None:
        """Keeps the lesson that the law has just had: its slopes are the features."""
        training, w = self._learner.training, self._learner.weights
        outputs = SHAPE.size - SHAPE.split(w)[2].size
        features = training.jacobian[:, : SHAPE.features]
        target = (
            features @ w[: SHAPE.features] + training.jacobian[:, outputs:] @ w[outputs:] + training.errors_nm
        )
        parts = features, self._learner.observer.model.inputs, target, training.variances
        self._lessons.append(tuple(part.copy() for part in parts))

    def fits(self, outcome: Outcome, methods: Sequence[str], sizes: Sequence[int]) -> Iterator[Fit]:
        *columns, noise = map(np.array, zip(*self._lessons, strict=True))
        samples, rng = Samples(*columns), np.random.default_rng(_SEED)
        for hidden in sizes:
            shape = samples.shape(hidden)
            for method in methods:
                trainer = TRAINERS[method](shape, *self._prior(shape))
                for _ in range(_PASSES):
                    rows = rng.permutation(outcome.training_rows)
                    trainer.train(samples[rows], noise[rows])
                errors = samples.targets - predict(shape, trainer.weights, samples)
                yield Fit(method, hidden, outcome.targets - errors)

    def _prior(self, shape: Shape) -> tuple[Floats, Floats]:
        """The law's variances, about its physical weights, at which the lessons are linearised."""
        weights, variances = shape.initial_weights(_SEED), np.empty(shape.size)
        weights[: shape.features] = self._learner.weights[: shape.features]
        theta, first, second = shape.split(variances)
        law_theta, law_first, law_second = SHAPE.split(self._learner.ceiling)
        theta[:], first[:], second[:] = law_theta, law_first.max(), law_second[:, :1]
        second[:, -1] = law_second[:, -1]
        return weights, variances
