import numpy as np
import pytest

from gazed.rt_loop.joints.sway import advance_sines, draw_sines, new_sines

PERIOD_S = 0.002


@pytest.mark.parametrize("steps", [[1] * 50, [3, 10, 1], [10**6]])
def test_turning_phasors_give_the_sum_of_sines_however_the_ticks_fall(steps):
    (amplitude,), (frequency,), (phase,) = draw_sines([0.1], seed=3)
    (sines,) = new_sines([0.1], 3, PERIOD_S)
    found = [advance_sines(sines, ticks) for ticks in steps][-1]
    angle = frequency * sum(steps) * PERIOD_S + phase
    assert found == pytest.approx(
        (amplitude @ np.sin(angle), amplitude * frequency @ np.cos(angle)), abs=1e-9
    )
