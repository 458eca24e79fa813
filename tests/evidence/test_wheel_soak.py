"""Ten million periods, 28 hours, of each wheel law that learns, without the wire."""

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.config.wheel_laws import load_wheel_law
from gazed.rt_loop.laws.wheel.rhonn import TERMS
from gazed.rt_loop.laws.wheel.weights import SIZE
from gazed.rt_loop.learning.covariance import full_covariance
from gazed.tools.evaluation.rover import scenario_rig
from gazed.tools.evaluation.rover_scenarios import wheel_speeds
from gazed.tools.evaluation.wheel_bench import error_and_chatter, run_bare
from gazed.tools.sim.rover.world import SETUPS

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(3600)]
PERIODS = 10**7


@pytest.mark.parametrize(
    ("name", "scenario", "size"), [("inverse-optimal", "real", SIZE), ("rhonn", "paper", TERMS)]
)
def test_soak(name, scenario, size):
    rig, laws = scenario_rig(load_rig("rover", [f"drive.law={name}"]), scenario), []

    def make_law(situation):
        laws.append(load_wheel_law(name)(situation))
        return laws[0]

    wanted = wheel_speeds(0, np.arange(PERIODS + 1) / rig.drive.rate_hz)
    trace = run_bare(rig, make_law, SETUPS[scenario], 0, wanted)
    tenths = [1e3 * error_and_chatter(tenth)[0] for tenth in np.split(trace, 10)]
    print(f"\n{name}, mrad/s in each million periods: {np.round(tenths, 1)}")
    for P in laws[0].arrays()["covariance"]:
        assert np.linalg.eigvalsh(full_covariance(P, size))[0] > -1e-15
    assert max(tenths) < 1.3 * tenths[0]
