import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.rt_loop.learning.covariance import (
    add_drift,
    cap_variances,
    full_covariance,
    new_covariance,
    propagate,
    reset_covariance,
)
from gazed.rt_loop.learning.ekf import NO_GATE, SKIP, ekf_update, new_workspace

quick = settings(derandomize=True, deadline=None, max_examples=60)
seeds = st.integers(0, 2**32 - 1)


class Filter:
    def __init__(self, size, outputs, seed=0):
        self.rng = np.random.default_rng(seed)
        root = self.rng.normal(size=(size, size))
        self.size, self.w = size, self.rng.normal(size=size)
        self.P = new_covariance(np.ones(size))
        self.P[:size, :size] = root @ root.T / size + 0.1 * np.eye(size)
        self.surprise, self.work = np.zeros(outputs), new_workspace(size, outputs)

    def sample(self):
        outputs = len(self.surprise)
        B, errors = self.rng.normal(size=(outputs, self.size)), self.rng.normal(size=outputs)
        return B, errors, self.rng.uniform(0.01, 2, outputs)

    def update(self, B, errors, R, gate=NO_GATE):
        return ekf_update(self.w, self.P, B, errors, R, gate, self.surprise, self.work)

    @property
    def full(self):
        return full_covariance(self.P, self.size)


def textbook(w, P, B, errors, R):
    K = P @ B.T @ np.linalg.inv(B @ P @ B.T + np.diag(R))
    return w + K @ errors, P - K @ B @ P


@quick
@given(st.integers(1, 70), st.integers(1, 8), seeds)
def test_matches_a_textbook_ekf(size, outputs, seed):
    ours = Filter(size, outputs, seed)
    w, P = ours.w.copy(), ours.full
    for _ in range(20):
        sample = ours.sample()
        assert ours.update(*sample) == outputs
        w, P = textbook(w, P, *sample)
    np.testing.assert_allclose(ours.w, w, rtol=0, atol=1e-9)
    np.testing.assert_allclose(ours.full, P, rtol=0, atol=1e-9)


@pytest.mark.parametrize("output", range(4))
@pytest.mark.parametrize(
    "part, value",
    [(0, np.nan), (0, np.inf), (0, 1e200), (1, np.nan), (1, -np.inf), (1, 1e200), (2, np.nan), (2, SKIP)],
)
def test_a_bad_or_skipped_output_is_left_out_and_the_rest_are_used(output, part, value):
    ours = Filter(13, 4)
    sample = ours.sample()
    w, P = textbook(ours.w, ours.full, *(np.delete(array, output, 0) for array in sample))
    sample[part][output] = value
    assert ours.update(*sample) == 3
    assert ours.surprise[output] == 0
    np.testing.assert_allclose(ours.w, w, atol=1e-12)
    np.testing.assert_allclose(ours.full, P, atol=1e-12)
    assert np.isfinite(ours.P).all()


def test_the_workspace_carries_nothing_over():
    clean, dirty = Filter(13, 2), Filter(13, 2)
    dirty.work[:] = np.nan
    for ours in (clean, dirty):
        ours.update(*ours.sample())
    assert np.array_equal(clean.w, dirty.w) and np.array_equal(clean.P, dirty.P)


def test_an_outlier_moves_the_weights_only_as_far_as_an_error_at_the_gate():
    gated, plain = Filter(9, 1), Filter(9, 1)
    B, _, R = gated.sample()
    deviation = np.sqrt(B @ gated.full @ B.T + R)[0]
    gated.update(B, 1000 * deviation, R, gate=3.0)
    plain.update(B, 3 * deviation, R)
    np.testing.assert_allclose(gated.w, plain.w)
    assert gated.surprise[0] == pytest.approx(1e6)


@quick
@given(st.integers(1, 20), seeds, st.sampled_from([0.0, 1e-30, 1e-6]))
def test_covariance_stays_positive_and_bounded_under_noiseless_ill_scaled_data(size, seed, noise):
    ours = Filter(size, 3, seed)
    ceiling, scales = np.diag(ours.full).copy(), 10.0 ** ours.rng.uniform(-6, 6, size)
    B, errors, _ = ours.sample()
    for step in range(200):
        if step % 50 == 49:
            B, errors, _ = ours.sample()
            add_drift(ours.P, np.full(size, 10.0), ceiling)
        ours.update(B * scales, errors, np.full(3, noise), gate=3.0)
        variances = np.diag(ours.full)
        assert (variances >= 0).all() and (variances <= ceiling * (1 + 1e-9)).all()
    assert np.linalg.eigvalsh(ours.full).min() > -1e-9
    assert np.isfinite(ours.w).all()


def test_a_spoilt_covariance_is_repaired():
    ours = Filter(2, 1)
    ours.P[:2, :2] = [[1, 0], [3, 1]]
    ours.update(np.array([[1.0, -1.0]]), np.ones(1), np.ones(1))
    assert np.linalg.eigvalsh(ours.full).min() > 0


def test_an_unpadded_covariance_is_refused_before_memory_is_touched():
    ours = Filter(8, 1)
    ours.P = np.eye(8)
    with pytest.raises(ValueError, match="new_covariance"):
        ours.update(*ours.sample())


def test_capping_keeps_correlations():
    ours = Filter(7, 1)
    before, ceiling = ours.full, np.linspace(0.1, 2, 7)
    cap_variances(ours.P, ceiling)
    scale = np.sqrt(np.minimum(1, ceiling / np.diag(before)))
    np.testing.assert_allclose(ours.full, before * np.outer(scale, scale))


def test_drift_stops_at_the_ceiling_and_reset_restores_the_prior():
    P = new_covariance([1, 1, 5, 1])
    add_drift(P, np.array([0.5, 9, 1, np.nan]), np.full(4, 2.0))
    assert np.array_equal(full_covariance(P, 4), np.diag([1.5, 2, 5, 1]))
    P[2, 1] = 0.3
    reset_covariance(P, np.ones(4))
    assert np.array_equal(full_covariance(P, 4), np.eye(4))


def test_propagation_is_f_p_ft_and_ignores_a_non_finite_f():
    ours = Filter(7, 1)
    ours.update(*ours.sample())
    F = ours.rng.normal(size=(7, 7))
    expected = F @ ours.full @ F.T
    propagate(ours.P, F, np.zeros((7, 7)))
    F[3, 2] = np.nan
    propagate(ours.P, F, np.zeros((7, 7)))
    np.testing.assert_allclose(ours.full, expected)
