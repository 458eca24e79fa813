"""The figures of docs/rover.md, through the real driver, on seeds that no search has seen."""

import functools
import math

import numpy as np
import pytest

from gazed.rt_loop.goals import Drive
from gazed.rt_loop.tick import Part
from gazed.tools.evaluation.rover import score_track, score_wheels, stage
from gazed.tools.research.baselines.wheels import BASELINES, LAWS, score_law, score_law_bare
from support.rover import causes, rover_rig, rover_run
from support.slope import SITUATIONS, turned_on_a_slope_rad

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(1800)]
OURS = "inverse-optimal"
OSCILLATING_V = 1.5
SEEDS = {"real": 30, "real-unseen": 30, "family": 20, "faults": 10}


def median_mrad_s(score, law, scenario, steady=False):
    runs = [score(law, scenario, seed) for seed in range(SEEDS.get(scenario, 5))]
    unsteady = sum(bool(s["chatter_v"] > OSCILLATING_V or s.get("fallback") or s.get("faults")) for s in runs)
    errors = [1e3 * run["rms_error"] for run in runs]
    print(f"{scenario} {law} {score.__name__}: {np.median(errors):.1f} mrad/s, worst {max(errors):.0f}")
    print(f"  {unsteady} of {len(runs)} unsteady, worst buzz {max(run.get('buzz', 0) for run in runs):.3f}")
    assert not (steady and (unsteady or max(run["buzz"] for run in runs) > 0.08))
    return np.median(errors)


@functools.cache
def ours(scenario):
    return median_mrad_s(score_law, OURS, scenario, steady=True)


def table(scenario):
    """Without the wire, which is several times as fast. The driver then confirms what is claimed."""
    return {law: median_mrad_s(score_law_bare, law, scenario) for law in LAWS}


@pytest.mark.parametrize("scenario", ["real", "family", "backlash"])
def test_half_the_error_of_the_best_baseline(scenario):
    medians = table(scenario)
    best = min(("rhonn", *BASELINES), key=medians.get)
    assert 2 * ours(scenario) <= median_mrad_s(score_law, best, scenario)


def test_forms_that_no_tuning_used():
    medians = table("real-unseen")
    best = min(("rhonn", *BASELINES), key=medians.get)
    assert 1.5 * ours("real-unseen") <= median_mrad_s(score_law, best, "real-unseen")


def test_nominal():
    table("nominal")
    assert ours("nominal") <= 35


def test_faults():
    assert ours("faults") <= min(75, table("faults")["pi"] / 1.8)


def test_the_papers_rover():
    table("paper")
    assert median_mrad_s(score_law, "rhonn", "paper", steady=True) <= 15


@pytest.mark.parametrize("scenario", ["lossy", "jitter"])
def test_a_rougher_link(scenario):
    assert ours(scenario) <= 2 * ours("nominal")


@pytest.mark.parametrize("situation", SITUATIONS)
def test_a_minute_on_a_steep_slope(situation):
    turned_rad = [turned_on_a_slope_rad(situation, seed, 60.0) for seed in range(5)]
    print(f"\n{situation}: {np.round(turned_rad, 2)} rad")
    assert max(turned_rad) < 0.5


@pytest.mark.parametrize("scenario", ["paper", "paper-track"])
def test_rhonn_predicts_all_seven_states_and_follows_the_figure_of_eight(scenario):
    shares, pose_errors_m = [], []
    for seed in range(5):
        run, rows = stage(rover_rig({"drive.law": "rhonn"}), scenario, seed), []
        network = run.loop.pilot.arrays()["drive/rhonn/network"][0]

        def note(rows=rows, network=network):
            rows.append(np.array([network["measured"], network["error"]]))

        score = score_wheels(run, seed, note) if scenario == "paper" else score_track(run, note)
        assert not (score["faults"] or score["fallback"])
        measured, error = np.array(rows[200:]).transpose(1, 0, 2)
        shares.append(
            [np.sqrt(np.mean(error**2, axis=0)), np.abs(error).max(axis=0)] / np.ptp(measured, axis=0)
        )
        pose_errors_m.append(score.get("pose_error", 0))
    rms, peak = np.median(shares, axis=0)
    print(f"\n{scenario}: RMS % of range {np.round(100 * rms, 3)}, peak {np.round(100 * peak, 2)}")
    print(f"pose error {1e3 * np.median(pose_errors_m):.1f} mm")
    assert rms.max() < 0.01
    assert np.median(pose_errors_m) < 0.02


def test_the_figure_of_eight_on_the_small_rover():
    tracks = [score_track(stage(rover_rig(), "track", seed)) for seed in range(5)]
    true_m, odometry_m = (
        np.median([track[key] for track in tracks]) for key in ("pose_error", "odometry_error")
    )
    print(f"\ntrack: {1e3 * odometry_m:.1f} mm on odometry, {1e3 * true_m:.0f} mm in truth")
    assert odometry_m < 0.005


@pytest.mark.parametrize("speed_m_s", [0.6, 0.0])
def test_an_hour_without_excitation(speed_m_s):
    run = rover_run(seed=0)
    score_wheels(run, 0)
    worst_rad_s = worst_variance = 0.0
    for second in range(3600):
        run.loop.pursue(Drive(speed_m_s, 0.0, 2.0))
        speeds = []
        run.run_for(1.0, lambda speeds=speeds: speeds.extend(run.world.plant.wheel_rad_s.tolist()))
        if second >= 2:
            worst_rad_s = max(worst_rad_s, np.abs(np.array(speeds) - speed_m_s / 0.075).max())
            worst_variance = max(worst_variance, run.ticks["learner_variance"][0, Part.DRIVE])
    after = score_wheels(run, 1)
    print(
        f"\n{speed_m_s} m/s: peak {1e3 * worst_rad_s:.0f} mrad/s, variance {worst_variance:.2f} of its prior"
    )
    print(f"then the sines: {1e3 * after['rms_error']:.1f} mrad/s")
    assert worst_rad_s < 0.1
    assert worst_variance <= 1 and math.isfinite(worst_variance)
    assert after["rms_error"] < 0.035
    assert not (causes(run) or after["fallback"])
