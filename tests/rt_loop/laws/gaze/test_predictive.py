"""The default law on `real` machines: a slice of the evidence tests, and what it identifies."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazed.config.load import change, load_rig
from gazed.rt_loop.laws.gaze import constants
from gazed.rt_loop.laws.gaze.model import COULOMB, DELAY, RIGID, ROTOR, own
from gazed.rt_loop.learning.covariance import bound_weight, new_covariance
from gazed.tools.evaluation.gaze import score_gaze, stage
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world
from support.head import calm, evaluated, on_a_link, with_law


def sound(result):
    assert not (result["faults"] or result["fallback"]), result
    assert result["buzz"] < 0.08
    return 1e3 * result["jitter"]


def serial_head(delay_ms, seed=0):
    rig = stage(change(load_rig("pantilt-serial"), with_law("predictive", delay_ms)), seed)
    return Run(rig, build_world(rig, Setting("real", seed)))


def test_the_law_has_under_40_numbers():
    assert len([name for name in vars(constants) if name.isupper()]) < 40


@given(st.floats(-1, -1e-6), st.floats(-0.99, 0.99))
def test_a_bounded_weight_takes_its_correlated_weights_along(below, correlation):
    w, P = np.array([below, 1.0]), new_covariance([1.0, 1.0])
    P[1, 0] = correlation
    bound_weight(w, P, 0, 0.0, math.inf)
    assert w == pytest.approx([0.0, 1.0 - correlation * below])


def test_a_geared_head_is_quiet_at_a_standstill():
    result = calm("pantilt-serial", 0, 0, 0.0, 10.0, "rough")
    assert sound(result) < 3
    assert result["rms_effort"] < 0.6


@pytest.mark.slow
@pytest.mark.parametrize(("name", "bound_mrad"), [("wam", 7), ("pantilt", 10), ("pantilt-serial", 10)])
def test_a_real_head_is_steady_and_quiet_under_delay(name, bound_mrad):
    assert sound(evaluated(name, "real", "predictive", 100, 0, 30.0)) < bound_mrad


@pytest.mark.slow
@pytest.mark.parametrize("error_ms", [-15, 15])
def test_a_misstated_delay_is_found(error_ms):
    result = on_a_link("wam", 0, 24.0, error_ms)
    assert sound(result) < 10
    assert result["found_delay_ms"] == pytest.approx(102 + error_ms, abs=5)


@pytest.mark.slow
def test_a_softer_head_is_found_out_and_gets_lower_gains():
    bandwidths_rad_s = []
    for stiffness_share in (1.0, 0.2):
        rig = stage(load_rig("pantilt"), 0)
        with Run(rig, build_world(rig, Setting("real", 0))) as run:
            run.world.plant.drives["stiffness_nm_rad"] *= stiffness_share
            run.world.plant.drives["damping_nm_s_rad"] *= math.sqrt(stiffness_share)
            sound(score_gaze(run, 12.0))
            observer = run.loop.pilot.arrays()["gaze/head/predictive/state"][0].observer
            assert observer.responses["resonance_rad_s"][:2].all()
            bandwidths_rad_s.append(observer.gains["observer_rad_s"][:2].sum())
    assert bandwidths_rad_s[1] < 0.9 * bandwidths_rad_s[0]


@pytest.mark.slow
@pytest.mark.parametrize("factor", [0.5, 1.4])
def test_weights_that_no_longer_fit_are_relearned(factor):
    with serial_head(100) as run:
        fresh_mrad = sound(score_gaze(run, 21.0))
        learned = {name: array.copy() for name, array in run.loop.pilot.learned().items()}
    torques = [*range(RIGID), *(own(j) + p for j in range(2) for p in (ROTOR, COULOMB))]
    learned["gaze/predictive/weights"][torques] *= factor
    learned["gaze/predictive/weights"][DELAY] -= 0.01
    with serial_head(100) as run:
        run.loop.pilot.adopt(learned)
        assert sound(score_gaze(run, 21.0)) < 1.5 * fresh_mrad
