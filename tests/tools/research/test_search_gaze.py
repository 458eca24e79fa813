import numpy as np
import pytest

from gazed.tools.bringup.tune.search import TRIALS, WIDEST_SCALE, best_scales
from gazed.tools.research.search_gaze import search


def test_the_best_factors_are_found():
    factors, cost = best_scales(lambda x: 1 + np.sum(np.log(x / [2.0, 0.4]) ** 2), 2)
    assert factors == pytest.approx([2.0, 0.4], rel=0.1)
    assert cost == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_a_rough_plateau_around_the_start_does_not_end_the_search(seed):
    random, trials = np.random.default_rng(seed), []
    wanted = np.exp(random.uniform(1, 2, 4) * random.choice([-1, 1], 4))

    def cost(factors):
        trials.append(factors)
        return np.log(3 + np.sum(np.log(factors / wanted) ** 2)) + random.uniform(0, 0.1)

    factors, _ = best_scales(cost, 4)
    assert abs(np.log(factors / wanted)).max() < np.log(2)
    assert len(trials) <= TRIALS
    assert abs(np.log(trials)).max() <= np.log(WIDEST_SCALE) + 1e-9


@pytest.mark.evidence
@pytest.mark.xfail(strict=True, reason="gains for this head and delay alone are better: see docs/gaze.md")
def test_no_nearby_gains_much_improve_on_the_shipped_pid():
    shipped, best = (search("wam", "pid", 100.0, trials)[1] for trials in (1, 10))
    assert 0.9 * shipped < best <= shipped < 0.085
