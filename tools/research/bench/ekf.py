"""The work that the EKF figures share: a network, a stream of samples, and a way to time its updates."""

import statistics
import time
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ....rt_loop.compiler import Floats
from ....rt_loop.laws.gaze import fel, model
from ....rt_loop.learning.network import Shape
from ...fit.training import EkfTrainer, Samples
from .figure import on_one_core

# Suffix of the figure's name: the network.
SHIPPED = {"": model.SHAPE, "-fel": fel.SHAPE}
LARGE = {"-400": Shape(0, 18, 18, 3), "-900": Shape(0, 18, 41, 3)}
NOISE_VARIANCE = 0.1
_ROWS = 200
_ROUNDS = 15

# Takes in every sample once more, Jacobians included, and returns the weights.
Pass: TypeAlias = Callable[[], Floats]
Contender: TypeAlias = Callable[[Shape, Floats, Samples], Pass]


def workload(shape: Shape) -> tuple[Shape, Floats, Samples]:
    rng = np.random.default_rng(0)
    sizes = (shape.outputs, shape.features), (shape.inputs,), (shape.outputs,)
    return shape, shape.initial_weights(0), Samples(*(rng.normal(size=(_ROWS, *size)) for size in sizes))


def ours(shape: Shape, weights: Floats, samples: Samples) -> Pass:
    trainer = EkfTrainer(shape, weights, np.ones(shape.size))

    def one_pass() -> Floats:
        trainer.train(samples, NOISE_VARIANCE)
        return trainer.weights

    return one_pass


def microseconds_per_update(shape: Shape, *contenders: Contender) -> list[float]:
    """Median CPU time. The contenders take turns, so that whatever else the machine does meets them all."""
    passes = [contender(*workload(shape)) for contender in contenders]
    times_s: list[list[float]] = [[] for _ in passes]
    with on_one_core():
        for one_pass in passes:
            one_pass()
        for _ in range(_ROUNDS):
            for one_pass, taken_s in zip(passes, times_s, strict=True):
                started_s = time.thread_time()
                one_pass()
                taken_s.append(time.thread_time() - started_s)
    return [1e6 * statistics.median(taken_s) / _ROWS for taken_s in times_s]
