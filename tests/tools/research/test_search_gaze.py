import numpy as np
import pytest

from gazed.tools.bringup.tune.search import best_scales
from gazed.tools.research.search_gaze import search


def test_the_best_factors_are_found():
    factors, cost = best_scales(lambda x: 1 + np.sum(np.log(x / [2.0, 0.4]) ** 2), 2)
    assert factors == pytest.approx([2.0, 0.4], rel=0.1)
    assert cost == pytest.approx(1, abs=0.01)


@pytest.mark.evidence
@pytest.mark.xfail(strict=True, reason="gains for this head and delay alone are 20% better: see docs/gaze.md")
def test_no_nearby_gains_much_improve_on_the_shipped_pid():
    shipped, best = (search("wam", "pid", 100.0, trials)[1] for trials in (1, 10))
    assert 0.9 * shipped < best <= shipped < 0.085
