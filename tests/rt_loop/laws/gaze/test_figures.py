"""A slice of tests/evidence/test_gaze_laws.py: one seed, and shorter runs."""

import pytest

from gazed.tools.research.baselines.gaze_fixed_model import evaluate_fixed_model
from support.head import evaluated, losing_frames, mrad, on_wam

pytestmark = pytest.mark.slow
SEED, DURATION_S = 0, 36.0


def error(name, scenario, law, delay_ms, duration_s=DURATION_S, **options):
    return mrad(evaluated(name, scenario, law, delay_ms, SEED, duration_s, **options))


@pytest.mark.parametrize(("scenario", "delay_ms"), [("rough", 20), ("rough", 100), ("stiff", 100)])
def test_predictive_is_far_below_pid(scenario, delay_ms):
    assert error("wam", scenario, "predictive", delay_ms) < error("wam", scenario, "pid", delay_ms) / 8


def test_learning_beats_a_fixed_model_even_with_lost_frames():
    ours = error("wam", "rough", "predictive", 100, evaluate=losing_frames(0.01))
    assert ours < error("wam", "rough", "predictive", 100, evaluate=evaluate_fixed_model) / 2


def test_fel_beats_pd():
    assert error("wam", "ideal", "fel", 100) < error("wam", "ideal", "pd", 100)


@pytest.mark.parametrize("name", ["pantilt", "pantilt-serial"])
def test_pan_tilts_hold_their_target(name):
    assert error(name, "rough", "predictive", 100, 18.0) < error(name, "rough", "pid", 100, 18.0) / 5


@pytest.mark.parametrize("stated_ms", [90, 110])
def test_a_real_delay_stated_wrongly(stated_ms):
    assert mrad(on_wam("rough", "predictive", SEED, 24.0, 100, stated_ms)) < 15


@pytest.mark.parametrize("delay_ms", [150, 250])
def test_finding_a_stiff_wrists_friction_at_a_long_delay_trips_nothing(delay_ms):
    for seed in range(5, 10):
        result = evaluated("wam", "stiff", "predictive", delay_ms, seed, 6.0)
        assert not (result["faults"] or result["fallback"]), seed
