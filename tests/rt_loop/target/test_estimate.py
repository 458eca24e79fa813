import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.rt_loop.target.estimate import Estimate, forget, position_at, take_sighting

EYE = (0.0, 0.0, 0.0)


def walker(time_s):
    return np.array([5.0, 1.4 * time_s - 3, 1.0])


def fresh(is_fixed=False):
    forget(estimate := Estimate.new()[0])
    estimate.is_fixed = is_fixed
    return estimate


def see(estimate, time_s, point_m, eye_m=EYE, has_range=True, late_s=0.1, velocity=(0.0, 0.0, 0.0)):
    sight = np.subtract(point_m, eye_m, dtype=float)
    sight /= 1.0 if has_range else np.linalg.norm(sight)
    return take_sighting(
        estimate, time_s, time_s + late_s, tuple(eye_m), tuple(sight), has_range, tuple(velocity)
    )


def miss_rad(estimate, time_s, point_m, eye_m=EYE):
    a, b = np.subtract(position_at(estimate, time_s), eye_m), np.subtract(point_m, eye_m)
    return np.arctan2(np.linalg.norm(np.cross(a, b)), a @ b)


def errors_rad(path, rate_hz=30, noise_m=0.01, has_range=True, wild_share=0.0, eye=lambda t: EYE):
    """Of the prediction across the latency, after the first two seconds."""
    estimate, random, misses = fresh(), np.random.default_rng(0), []
    for t in np.arange(0, 6, 1 / rate_hz):
        spread_m = 2.0 if random.random() < wild_share else noise_m
        see(estimate, t, path(t) + random.normal(0, spread_m, 3), eye(t), has_range)
        misses.append(miss_rad(estimate, t + 0.1, path(t + 0.1), eye(t + 0.1)))
    return np.sqrt(np.mean(np.square(misses[2 * rate_hz :]))), estimate


@pytest.mark.parametrize("has_range", [True, False])
@pytest.mark.parametrize("rate_hz", [2, 10, 30, 200])
def test_a_walker_is_predicted_at_any_rate(rate_hz, has_range):
    # Without prediction it would be 25 mrad.
    assert errors_rad(walker, rate_hz, has_range=has_range)[0] < 0.005


def test_it_smooths_a_still_target_and_keeps_up_with_a_lively_one():
    assert errors_rad(lambda t: walker(0))[0] < 0.0015
    # Without prediction, 42 mrad.
    assert errors_rad(lambda t: np.array([5, np.sin(3 * t), 0]))[0] < 0.017


def test_a_smooth_curve_is_predicted_better_than_by_any_constant_velocity():
    # The exact position and velocity would miss by 6.4 mrad.
    assert errors_rad(lambda t: np.array([5, np.sin(3 * t), 0]), noise_m=1e-4)[0] < 0.005


def test_a_stated_velocity_counts_at_once_and_its_noise_is_filtered():
    estimate, random, misses = fresh(), np.random.default_rng(0), []
    see(estimate, 0.0, walker(0), velocity=(0.0, 1.4, 0.0))
    assert miss_rad(estimate, 1.0, walker(1)) < 1e-9
    for t in np.arange(0.1, 8, 0.1):
        see(estimate, t, walker(t) + random.normal(0, 0.01, 3), velocity=random.normal((0, 1.4, 0), 0.2))
        misses.append(miss_rad(estimate, t + 0.2, walker(t + 0.2)))
    # Taken as they are, 11 mrad.
    assert np.sqrt(np.mean(np.square(misses[30:]))) < 0.004


@pytest.mark.parametrize("other_m", [(2.0, 1.0, 0.0), (3.0, 0.0, 0.0)], ids=["beside", "behind"])
def test_a_fixed_target_has_no_velocity_and_is_not_given_up_for_a_glimpse_of_another(other_m):
    estimate, random = fresh(is_fixed=True), np.random.default_rng(0)
    assert all(see(estimate, k / 30, random.normal((2, 0, 0), 0.01)) for k in range(60))
    assert not any(see(estimate, 4 + k / 30, other_m) for k in range(14))
    assert position_at(estimate, 100.0) == pytest.approx((2, 0, 0), abs=0.006)
    assert [see(estimate, 4.5 + k / 30, other_m) for k in range(2)][-1]
    assert position_at(estimate, 100.0) == pytest.approx(other_m)


def test_wild_sightings_are_refused():
    assert errors_rad(walker, wild_share=0.15)[0] < 0.004


@pytest.mark.parametrize("range_m", [1.5, 4.0])
def test_parallax_gives_the_range(range_m):
    def eye(t):
        return 0.0, 0.05 * np.sin(5 * t), 0.04 * np.sin(7 * t)

    error_rad, estimate = errors_rad(lambda t: np.array([range_m, 0, 0]), 30, 0.001, False, eye=eye)
    assert estimate.range_m == pytest.approx(range_m, rel=0.1)
    assert error_rad < 0.001


@settings(max_examples=25)
@given(st.permutations(range(10, 20)))
def test_the_order_of_arrival_does_not_matter(order):
    estimate = fresh()
    assert all(see(estimate, k / 10, walker(k / 10)) for k in [*range(10), *order])
    assert estimate.time_s == 1.9
    assert estimate.velocity_m_s == pytest.approx([0, 1.4, 0], abs=0.01)


def test_a_brief_rival_is_ignored_and_a_lasting_one_is_the_target():
    estimate, aside_m = fresh(), np.array([0, 2.0, 0])
    believed = [
        see(estimate, k / 30, walker(k / 30) + aside_m * (30 <= k < 36 or k >= 60)) for k in range(90)
    ]
    assert not any(believed[30:36]) and all(believed[36:60]) and all(believed[70:])
    assert miss_rad(estimate, 3.0, walker(3.0) + aside_m) < 0.002


@settings(max_examples=40)
@given(st.lists(st.tuples(st.floats(0, 3), *[st.floats(-1e6, 1e6)] * 3, st.booleans()), max_size=120))
def test_no_sightings_make_it_infinite(sightings):
    estimate = fresh()
    for time_s, *point_m, has_range in sightings:
        see(estimate, time_s, point_m, has_range=has_range or np.linalg.norm(point_m) < 1e-3)
        assert np.isfinite([estimate.position_m, estimate.velocity_m_s]).all()
