import pytest

from gazed.config.load import load_rig
from gazed.tools.evaluation.rover import evaluate_rover, scenario_rig, score_wheels, stage
from gazed.tools.sim.rigs import Setting
from support.rover import rover_rig


@pytest.mark.parametrize(
    ("law", "scenario", "key", "bound"),
    [
        ("inverse-optimal", "nominal", "rms_error", 0.035),
        ("inverse-optimal", "faults", "rms_error", 0.075),
        ("inverse-optimal", "lossy", "rms_error", 0.035),
        ("inverse-optimal", "track", "odometry_error", 0.005),
        ("rhonn", "paper", "rms_error", 0.015),
        ("rhonn", "paper-track", "pose_error", 0.02),
    ],
)
def test_a_scenario_meets_its_bound(law, scenario, key, bound):
    score = evaluate_rover(load_rig("rover", [f"drive.law={law}"]), Setting(scenario, 0))
    assert 0 < score["buzz"] < 0.08
    assert 0 < score["jitter"] <= score["rms_error"] < score["rms_effort"]
    assert 0 < score[key] < bound
    assert (score["faults"], score["fallback"]) == ([], False)


@pytest.mark.parametrize("preset", ["rover", pytest.param("scout", marks=pytest.mark.slow)])
def test_the_default_law_is_accurate_and_quiet_on_a_real_rover_with_no_camera(preset):
    score = score_wheels(stage(load_rig(preset), "real", 0), 0)
    assert 0 < score["rms_error"] < 0.05
    assert 0 < score["buzz"] < 0.02
    assert (score["faults"], score["fallback"]) == ([], False)


@pytest.mark.slow
def test_a_fast_loop_scores_like_a_slow_one():
    assert evaluate_rover(rover_rig({"loop.rate_hz": 1000.0}), Setting("nominal"))["rms_error"] < 0.035


def test_the_faults_come_as_the_scoring_starts():
    run, masses_kg = stage(rover_rig(), "faults", 0), []
    score_wheels(run, 0, lambda: masses_kg.append(run.world.plant["mass_kg"][0]))
    assert masses_kg.index(2 * masses_kg[0]) == 1500


def test_a_run_cut_short_by_a_fault_reports_it():
    score = evaluate_rover(rover_rig({"chassis.voltage_limit_v": 0.5}), Setting())
    assert score["faults"][0]["cause"] == "not_following"


def test_a_gain_that_the_user_set_is_kept_on_the_papers_rover():
    gains = scenario_rig(rover_rig({"drive.pi.kp_v_s_rad": 0.123}), "paper").drive.pi
    assert gains.kp_v_s_rad == 0.123
    assert gains.ki_v_rad != rover_rig().drive.pi.ki_v_rad
