"""Fits a network to each column of Y. Every choice is made on the training rows alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ...config.errors import InputError
from ...rt_loop.compiler import Floats
from .features import LEAST_NOISE_VARIANCE, LinearModel, Scaling, candidate_features, relevant_features
from .training import BatchTrainer, EkfTrainer, Samples, predict

TRAINERS = {"ekf": EkfTrainer, "batch": BatchTrainer}
_DEFAULT_LAYER_WEIGHTS = 230
_DEFAULT_HIDDEN_RANGE = (4, 32)
FEWEST_TRAINING_ROWS = 10
VALIDATION_SHARE = 0.2
MOST_WEIGHTS = 4000
# Each stage trusts the data more: its noise variance, over what the stage before left unexplained.
_NOISE_STAGES = (16.0, 4.0, *[1.0] * 10)
_PATIENCE_STAGES = 2
_LEAST_GAIN = 0.02
_LAYER_VARIANCE = 0.1
_SEED = 0


@dataclass(frozen=True, eq=False)
class Fit:
    method: str
    hidden: int
    validation_mse: float  # on the last of the training rows, before they were trained on
    predictions: Floats  # for every row


def default_hidden(inputs: int) -> int:
    """About the same number of weights, and so the same cost per row, for any number of inputs."""
    return int(np.clip(_DEFAULT_LAYER_WEIGHTS // (inputs + 2), *_DEFAULT_HIDDEN_RANGE))


def rows_to_train(rows: int, holdout: float) -> int:
    training_rows = round(rows * (1.0 - holdout))
    if training_rows < FEWEST_TRAINING_ROWS or (holdout and training_rows == rows):
        raise InputError(
            f"{rows} rows leave {training_rows} to train on and {rows - training_rows} to score, and "
            f"it takes {FEWEST_TRAINING_ROWS} and 1; bring more rows or change --holdout"
        )
    return training_rows


def fit_arrays(
    X: Floats, Y: Floats, training_rows: int, methods: Sequence[str], sizes: Sequence[int]
) -> Iterator[Fit]:
    """One fit per size and method. Y is read only up to `training_rows`."""
    x_scaling, y_scaling = Scaling.of(X[:training_rows]), Scaling.of(Y[:training_rows])
    inputs, features = x_scaling.apply(X), candidate_features(X, x_scaling)
    if max(sizes) * (X.shape[1] + 2) > MOST_WEIGHTS:
        raise InputError(
            f"{max(sizes)} hidden units on {X.shape[1]} inputs make more than {MOST_WEIGHTS} weights; "
            f"use --hidden {MOST_WEIGHTS // (X.shape[1] + 2)} or fewer"
        )
    targets = np.zeros_like(Y)
    targets[:training_rows] = y_scaling.apply(Y[:training_rows])
    early_rows = round(training_rows * (1.0 - VALIDATION_SHARE))
    early_models = relevant_features(features[:early_rows], targets[:early_rows])
    final_models = relevant_features(features[:training_rows], targets[:training_rows])

    def stages(k: int, model: LinearModel, rows: int, method: str, hidden: int) -> Iterator[Floats]:
        chosen = np.ascontiguousarray(features[:, None, model.columns])
        return _train(Samples(chosen, inputs, targets[:, [k]].copy()), rows, model, method, hidden)

    validation = slice(early_rows, training_rows)
    for hidden in sizes:
        for method in methods:
            outputs, errors = np.empty_like(Y), np.empty(Y.shape[1])
            for k in range(Y.shape[1]):
                trials = stages(k, early_models[k], early_rows, method, hidden)
                best, mse = _best_stage(np.mean((trial - targets[:, k])[validation] ** 2) for trial in trials)
                errors[k] = mse * y_scaling.deviation[k] ** 2
                outputs[:, k] = next(
                    islice(stages(k, final_models[k], training_rows, method, hidden), best, None)
                )
            yield Fit(method, hidden, float(errors.mean()), y_scaling.undo(outputs))


def _best_stage(errors: Iterator[np.floating]) -> tuple[int, float]:
    """Early stopping."""
    best, least = 0, math.inf
    for stage, error in enumerate(errors):
        if error < (1.0 - _LEAST_GAIN) * least:
            best, least = stage, float(error)
        elif stage - best >= _PATIENCE_STAGES:
            break
    return best, least


def _train(samples: Samples, rows: int, start: LinearModel, method: str, hidden: int) -> Iterator[Floats]:
    """Trains on the first `rows`, and yields the predictions for all rows after each stage."""
    shape = samples.shape(hidden)
    weights, variances = shape.initial_weights(_SEED), np.full(shape.size, _LAYER_VARIANCE)
    theta, _, output_layer = shape.split(weights)
    theta[:], output_layer[0, -1] = start.weights, start.bias
    variances[: shape.features] = start.variances
    trainer = TRAINERS[method](shape, weights, variances)
    rng = np.random.default_rng(_SEED)
    unexplained = start.noise_variance
    for noise in _NOISE_STAGES:
        # In time order an EKF would settle on the first stretch of motion.
        trainer.train(samples[rng.permutation(rows)], noise * unexplained)
        predictions = predict(shape, trainer.weights, samples)
        unexplained = float(np.mean((predictions - samples.targets)[:rows] ** 2)) + LEAST_NOISE_VARIANCE
        yield predictions[:, 0]
