"""Fits a network to each column of Y. Every choice is made on the training rows alone."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from ...config.errors import InputError
from ...rt_loop.compiler import Floats
from ...rt_loop.learning.network import Shape
from .features import (
    LEAST_NOISE_VARIANCE,
    LinearModel,
    Scaling,
    candidate_features,
    relevant_features,
    rows_per_independent_row,
    without_spikes,
)
from .outcome import Fit, Outcome
from .training import TRAINERS, BatchTrainer, Samples, predict

_DEFAULT_LAYER_WEIGHTS = 230
_DEFAULT_HIDDEN_RANGE = (4, 32)
VALIDATION_SHARE = 0.2
MOST_WEIGHTS = 4000
# Each stage trusts the data more: its noise variance, over what the stage before left unexplained.
_NOISE_STAGES = (16.0, 4.0, *[1.0] * 10)
# What is still unlearned also repeats from row to row, and a larger discount would keep it so.
_MOST_DISCOUNT = 4.0
_FIRST_RELEVANCE_STAGE = 2
_PATIENCE_STAGES = 3
_LEAST_GAIN = 0.02
_LAYER_VARIANCE = 0.1
# Rows that repeat their neighbours, or that number more than this, teach a network next to nothing.
_MOST_ROWS_PER_WEIGHT = 80
_FEWEST_ROWS = 4000
BOTH = "both"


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
    """A fit per size and method, and their mean. The last training rows choose a size. No later Y is read."""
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

    def trial_and_final(method: str, hidden: int) -> Floats:
        """The predictions after training on the early rows, and after as many stages on all training rows."""
        progress(f"training {hidden} tanh units ({method})")
        outputs = np.empty((2, *Y.shape))
        for k in range(Y.shape[1]):
            trials = stages(k, early_models[k], early_rows, method, hidden)
            best, outputs[0, :, k] = _best_stage(trials, targets[:, k], validation)
            finals = stages(k, final_models[k], training_rows, method, hidden)
            outputs[1, :, k] = next(islice(finals, best, None))
        return y_scaling.undo(outputs)

    validation_errors: dict[Fit, float] = {}
    for hidden in sizes:
        by_method = {method: trial_and_final(method, hidden) for method in methods}
        if len(methods) > 1:
            by_method[BOTH] = np.mean(list(by_method.values()), axis=0)
        for method, (trial, final) in by_method.items():
            misses = trial[validation] - taught[validation]
            validation_errors[Fit(method, hidden, final)] = float(np.sum(misses**2))
    # One stretch of rows judges a method too unreliably to pass over the mean.
    eligible = [fit for fit in validation_errors if fit.method == BOTH or len(methods) == 1]
    chosen = min(eligible, key=validation_errors.__getitem__)
    return Outcome("output", Y, training_rows, list(validation_errors), chosen)


def _best_stage(trials: Iterator[Floats], targets: Floats, validation: slice) -> tuple[int, Floats]:
    """Early stopping."""
    best, least = (0, targets), math.inf
    for stage, trial in enumerate(trials):
        error = float(np.mean((trial - targets)[validation] ** 2))
        if error < (1.0 - _LEAST_GAIN) * least:
            best, least = (stage, trial), error
        elif stage - best[0] >= _PATIENCE_STAGES:
            break
    return best


def _train(samples: Samples, rows: int, start: LinearModel, method: str, hidden: int) -> Iterator[Floats]:
    """Trains on the first `rows`, and yields the predictions for all rows after each stage."""
    # Each method starts elsewhere, so that their errors partly cancel in the mean.
    shape, seed = samples.shape(hidden), list(TRAINERS).index(method)
    weights, variances = shape.initial_weights(seed), np.full(shape.size, _LAYER_VARIANCE)
    theta, _, output_layer = shape.split(weights)
    theta[:], output_layer[0, -1] = start.weights, start.bias
    variances[: shape.features] = start.variances
    trainer, rng = TRAINERS[method](shape, weights, variances), np.random.default_rng(seed)
    errors = (predict(shape, weights, samples) - samples.targets)[:rows, 0]
    taught = _thinned(rows, rows_per_independent_row(errors), shape.size)
    for stage, noise in enumerate(_NOISE_STAGES):
        if not isinstance(trainer, BatchTrainer):
            # The last pass's covariance would hold the filter to weights that it has outgrown.
            trainer = TRAINERS[method](shape, trainer.weights, variances)
        elif stage >= _FIRST_RELEVANCE_STAGE:
            trainer.revise_prior(_relevance_groups(shape))
        unexplained = float(np.mean(errors[taught] ** 2)) + LEAST_NOISE_VARIANCE
        noise = max(noise, min(rows_per_independent_row(errors[taught]), _MOST_DISCOUNT))
        # In time order an EKF would settle on the first stretch of motion.
        trainer.train(samples[rng.permutation(taught)], noise * unexplained)
        predictions = predict(shape, trainer.weights, samples)[:, 0]
        errors = predictions - samples.targets[:, 0]
        yield predictions


def _thinned(rows: int, rows_alike: float, weights: int) -> np.ndarray:
    """Row numbers, evenly spread."""
    wanted = min(rows / rows_alike, _MOST_ROWS_PER_WEIGHT * weights)
    return np.linspace(0, rows - 1, min(rows, max(round(wanted), _FEWEST_ROWS))).astype(np.intp)


def _relevance_groups(shape: Shape) -> np.ndarray:
    """Each feature is judged alone, and each input by its weights to all tanh units."""
    groups = np.full(shape.size, -1.0)
    theta, first_layer, _ = shape.split(groups)
    theta[:], first_layer[:] = np.arange(shape.features), shape.features + np.arange(shape.inputs + 1)
    return groups.astype(np.intp)
