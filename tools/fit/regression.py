"""Fits a network to each column of Y. Every choice is made on the training rows alone."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from ...config.errors import InputError
from ...rt_loop.compiler import Floats
from .features import (
    LEAST_NOISE_VARIANCE,
    LinearModel,
    Scaling,
    candidate_features,
    relevant_features,
    without_spikes,
)
from .outcome import Fit, Outcome
from .training import TRAINERS, Samples, predict

_DEFAULT_LAYER_WEIGHTS = 230
_DEFAULT_HIDDEN_RANGE = (4, 32)
VALIDATION_SHARE = 0.2
MOST_WEIGHTS = 4000
# Each stage trusts the data more: its noise variance, over what the stage before left unexplained.
_NOISE_STAGES = (16.0, 4.0, *[1.0] * 10)
_PATIENCE_STAGES = 2
_LEAST_GAIN = 0.02
_LAYER_VARIANCE = 0.1
_SEED = 0


def default_hidden(inputs: int) -> int:
    """About the same number of weights, and so the same cost per row, for any number of inputs."""
    return int(np.clip(_DEFAULT_LAYER_WEIGHTS // (inputs + 2), *_DEFAULT_HIDDEN_RANGE))


def fit_arrays(
    X: Floats,
    Y: Floats,
    training_rows: int,
    methods: Sequence[str],
    sizes: Sequence[int],
    progress: Callable[[str], None],
) -> Outcome:
    """One fit per size and method; the last training rows choose among them. No later Y is read."""
    if max(sizes) * (X.shape[1] + 2) > MOST_WEIGHTS:
        raise InputError(
            f"{max(sizes)} hidden units on {X.shape[1]} inputs make more than {MOST_WEIGHTS} weights; "
            f"use --hidden {MOST_WEIGHTS // (X.shape[1] + 2)} or fewer"
        )
    X, taught = (
        np.vstack([without_spikes(X[:training_rows]), X[training_rows:]]),
        without_spikes(Y[:training_rows]),
    )
    x_scaling, y_scaling = Scaling.of(X[:training_rows]), Scaling.of(taught)
    inputs, features = x_scaling.apply(X), candidate_features(X, x_scaling)
    targets = np.zeros_like(Y)
    targets[:training_rows] = y_scaling.apply(taught)
    early_rows = round(training_rows * (1.0 - VALIDATION_SHARE))
    early_models = relevant_features(features[:early_rows], targets[:early_rows])
    final_models = relevant_features(features[:training_rows], targets[:training_rows])

    def stages(k: int, model: LinearModel, rows: int, method: str, hidden: int) -> Iterator[Floats]:
        chosen = np.ascontiguousarray(features[:, None, model.columns])
        return _train(Samples(chosen, inputs, targets[:, [k]].copy()), rows, model, method, hidden)

    validation = slice(early_rows, training_rows)
    validation_errors: dict[Fit, float] = {}
    for hidden in sizes:
        for method in methods:
            progress(f"training {hidden} tanh units ({method})")
            outputs, errors = np.empty_like(Y), np.empty(Y.shape[1])
            for k in range(Y.shape[1]):
                trials = stages(k, early_models[k], early_rows, method, hidden)
                best, mse = _best_stage(np.mean((trial - targets[:, k])[validation] ** 2) for trial in trials)
                errors[k] = mse * y_scaling.deviation[k] ** 2
                outputs[:, k] = next(
                    islice(stages(k, final_models[k], training_rows, method, hidden), best, None)
                )
            validation_errors[Fit(method, hidden, y_scaling.undo(outputs))] = float(errors.sum())
    chosen = min(validation_errors, key=validation_errors.__getitem__)
    return Outcome("output", Y, training_rows, list(validation_errors), chosen)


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
