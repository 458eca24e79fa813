import pytest

from gazed.tools.research.baselines.wheel_search import TUNINGS, search
from gazed.tools.research.baselines.wheels import BASELINES, score_law

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("scenario", ["nominal", "paper", "real"])
@pytest.mark.parametrize("law", BASELINES)
def test_every_baseline_is_well_tuned_for_the_rover_it_is_scored_on(law, scenario):
    score = score_law(law, scenario, 0)
    assert score["rms_error"] < 0.15
    assert not score["faults"]


def test_a_short_search_finds_gains_that_work():
    gains, cost = search("pi", TUNINGS["nominal"], evaluations=96)
    assert cost < 0.15
    assert gains["ki_v_rad"] > 20
