import pytest

from gazed.tools.evaluation.measures import rms
from support.head import bare, evaluated


@pytest.mark.slow
@pytest.mark.parametrize("law", ["fel", "fel-momentum"])
def test_learning_does_not_set_the_head_oscillating(law):
    bench = bare(law, seed=1000)
    first_rad = rms(bench.run(15))
    bench.run(30)
    assert rms(bench.run(15)) < first_rad
    assert bench.peak_speed_share < 0.5
    assert not bench.ticks["fallback"].any()


def test_weights_that_have_crept_far_are_brought_back_and_can_be_saved():
    bench = bare("fel-momentum", delay_ms=0)
    learner = bench.tracker.laws.learners["fel-momentum"]
    learner.weights[0] = 20.0
    with pytest.raises(ValueError, match="far outside"):
        learner.check(learner.learned())
    bench.run(0.1)
    learner.check(learner.learned())


@pytest.mark.slow
@pytest.mark.parametrize("delay_ms", [0, 20])
def test_on_a_real_head_the_filter_does_not_chase_noise(delay_ms):
    fel, pd = (evaluated("pantilt", "real", law, delay_ms, 1001, 24.0) for law in ("fel", "pd"))
    assert not (fel["faults"] or fel["fallback"])
    assert fel["jitter"] < 0.55 * pd["jitter"]
