import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.rt_loop.learning.network import Shape, forward, linearise, momentum_update
from gazed.rt_loop.learning.score import add_to_score, mean_squared_error, r_squared


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.builds(Shape, st.integers(0, 6), st.integers(0, 19), st.integers(0, 5), st.integers(1, 4)))
def test_output_follows_the_equation_and_the_jacobian_matches_finite_differences(shape):
    rng = np.random.default_rng(0)
    w, x = rng.normal(0, 0.5, shape.size), rng.normal(size=shape.inputs)
    features, units = rng.normal(size=(shape.outputs, shape.features)), np.zeros(shape.hidden)

    def output(weights):
        y = np.zeros(shape.outputs)
        forward(weights, features, x, units, y)
        return y

    y, B = np.zeros(shape.outputs), np.full((shape.outputs, shape.size), np.nan)
    linearise(w, features, x, units, y, B)
    theta, first, second = shape.split(w)
    np.testing.assert_allclose(y, features @ theta + second @ np.append(np.tanh(first @ np.append(x, 1)), 1))
    differences = [(output(w + nudge) - output(w - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(shape.size)]
    np.testing.assert_allclose(B, np.transpose(differences), atol=1e-7)


def test_momentum_adds_the_previous_step_and_ignores_nan():
    w, step, B = np.zeros(2), np.zeros(2), np.array([[1.0, 2.0]])
    for error in (1.0, np.nan, 3.0):
        momentum_update(w, step, B, np.array([error]), 0.1, 0.9)
    np.testing.assert_allclose(w, (0.1 + 0.3 + 0.9 * 0.1) * B[0])


def scored(targets, errors, window):
    score = np.zeros((targets.shape[1], 4))
    for (row, k), target in np.ndenumerate(targets):
        add_to_score(score, k, target, errors[row, k], window)
    return score


def test_online_scores_equal_batch_scores_and_divide_by_the_targets_variance():
    rng = np.random.default_rng(0)
    targets, errors = rng.normal([5, -3], [1, 2], (300, 2)), rng.normal(0, 10, (300, 2))
    score = scored(targets, errors, np.inf)
    add_to_score(score, 0, np.nan, 1.0, np.inf)
    assert mean_squared_error(score) == pytest.approx(np.mean(errors**2))
    assert r_squared(score) == pytest.approx(1 - np.mean(errors**2) / targets.var(0).mean())
    assert r_squared(np.zeros((2, 4))) == 0


def test_old_errors_fade():
    targets = np.random.default_rng(0).normal(size=(600, 1))
    assert r_squared(scored(targets, np.repeat([[10.0], [0.0]], 300, 0), 20.0)) > 0.999
