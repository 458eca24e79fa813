"""The whole loop, in lockstep, on a swaying body."""

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.config.load import load_rig
from gazed.rt_loop.goals import Look, Sight, Track
from gazed.rt_loop.tick import Aim, Progress
from gazed.tools.evaluation.follow import camera_of, choose_target, follow_run
from gazed.tools.evaluation.gaze import begin_tracking
from gazed.tools.evaluation.measures import rms
from gazed.tools.evaluation.runner import Run
from gazed.tools.replay import replay
from gazed.tools.sim.rigs import Setting, build_world
from support.following import Detector, aim, error_rad
from support.recordings import Tape


@pytest.fixture(scope="module")
def head():
    rig = load_rig("pantilt")
    with Run(rig, build_world(rig, Setting("rough"))) as run:
        begin_tracking(run)
        # Until the law has found out what the head is.
        run.run_for(6)
        yield run


@pytest.mark.parametrize("kind", ["point", "pixel"])
def test_late_detections_are_followed_then_coasted_on_then_given_up(head, kind, tmp_path):
    tape = Tape(head, tmp_path / "run.mcap") if kind == "pixel" else None
    detector = Detector(head, kind, tape.pursue if tape else head.loop.pursue)
    assert rms(detector.follow(2.5)[-1000:]) < 0.01
    head.run_for(0.5)
    assert aim(head) == Aim.COASTING
    assert detector.error_rad() < 0.05
    head.run_for(1.5)
    assert aim(head) == Aim.LOST
    held_m = head.ticks["target_m"][0].copy()
    head.run_for(0.2)
    assert head.ticks["target_m"][0] == pytest.approx(held_m)
    if tape:
        tape.recorder.close()
        del head.loop.step
        outcome = replay(tmp_path / "run.mcap")
        assert outcome.ticks > 4000 and outcome.max_abs_difference == 0


def test_bad_sightings_are_refused_and_change_nothing(head):
    head.loop.pursue(Look((2.0, 0.0, 0.5)))
    arrays, now_s = head.loop.pilot.arrays().values(), head.now_s
    before = [array.tobytes() for array in arrays]
    for goal, words in [
        (Sight(320, 240, now_s - 5), "age"),
        (Sight(320, 240, now_s + 5), "age"),
        (Look((5, 0, 1), captured_s=float("nan")), "age"),
        (Sight(1900, 240, now_s), "lens.size_px"),
        (Track(marker=7), "no camera"),
    ]:
        with pytest.raises(Refusal, match=words):
            head.loop.pursue(goal)
    assert [array.tobytes() for array in arrays] == before


def tracking(latency_ms, seed=0, preset="pantilt"):
    run = follow_run(load_rig(preset), Setting("follow-rough", seed, camera_latency_ms=latency_ms))
    goal = choose_target(run)
    run.loop.pursue(goal)
    return run, camera_of(run)[0], run.ticks[0]


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "latency_ms"), [("pantilt", 30), ("pantilt", 600), ("wam", 150)])
def test_the_camera_calibrates_itself(preset, latency_ms):
    run, camera, tick = tracking(latency_ms, preset=preset)
    assert run.run_until(lambda: tick["camera_calibration"] == Progress.DONE, 5)
    assert tick["camera_latency_s"] == pytest.approx(latency_ms / 1e3, abs=0.005)
    scenery = camera.scenery
    assert tick["camera_scale"] * scenery.stated_focal_px == pytest.approx(scenery.focal_px, rel=0.04)


@pytest.mark.slow
def test_a_camera_that_is_upside_down_is_followed_with():
    run = follow_run(load_rig("pantilt"), Setting("follow-rough"))
    camera, tick = run.world.camera, run.ticks[0]
    camera.mounting = np.diag([-1.0, -1.0, 1.0])
    run.loop.pursue(choose_target(run))
    run.run_for(4)
    assert abs(tick["camera_roll_rad"]) == pytest.approx(np.pi, abs=0.03)
    assert error_rad(run, camera) < 0.02


def test_an_occlusion_is_bridged_and_a_blind_head_holds_still():
    run, camera, tick = tracking(100)
    run.run_for(2.2)
    in_view, camera.in_view = camera.in_view, lambda time_s: []
    assert run.run_until(lambda: aim(run) == Aim.COASTING, 0.1 + 10 / 30)
    run.run_for(0.8)
    camera.in_view = in_view
    run.run_for(0.7)
    assert aim(run) in (Aim.SETTLED, Aim.SLEWING) and error_rad(run, camera) < 0.02
    camera.is_dead = True
    assert run.run_until(lambda: aim(run) == Aim.LOST, 0.7)
    run.run_for(0.01)
    held_m = tick["target_m"].copy()
    run.run_for(0.3)
    assert tick["target_m"] == pytest.approx(held_m) and not run.faults()


@pytest.mark.slow
def test_a_picture_that_freezes_but_keeps_its_noise_is_not_chased():
    run, camera, tick = tracking(100)
    run.run_for(2.2)
    pose, in_view = camera.pose(), camera.in_view(run.now_s + 0.2)
    camera.pose, camera.in_view = lambda: pose, lambda time_s: in_view
    assert run.run_until(lambda: aim(run) == Aim.LOST, 0.6) and tick["camera_calibration"] == Progress.FAILED
    run.run_for(0.2)  # The last sighting's step is still being eased in.
    held_m = tick["target_m"].copy()
    run.run_for(0.3)
    assert tick["target_m"] == pytest.approx(held_m)


@pytest.mark.evidence
@pytest.mark.parametrize("is_upside_down", [False, True])
def test_the_scene_takes_out_the_drift_of_a_plain_look(is_upside_down):
    run, target_m = follow_run(load_rig("pantilt"), Setting("follow", int(is_upside_down))), (3.0, 0.3, 0.8)
    camera, attitude = run.world.camera, run.loop.pilot.arrays()["gaze/head/mount"][0].attitude
    if is_upside_down:
        camera.mounting = camera.mounting @ np.diag([-1.0, -1.0, 1.0])
    run.loop.pursue(Look(target_m))
    begin_tracking(run)
    errors_rad = []

    def drift_and_note():
        # On top of the emulated IMU's own drift.
        attitude.heading_offset_rad += 1e-4 * run.rig.loop.period_s
        errors_rad.append(run.world.plant.image_point(np.array(target_m))[0])

    run.run_for(10)
    run.run_for(80, drift_and_note)
    means_rad = np.reshape(errors_rad[:80_000], (8, -1)).mean(axis=1)
    print((1e3 * (means_rad - means_rad[0])).round(1), "mrad, of 7 added")
    assert abs(means_rad[-1] - means_rad[0]) < 0.002


@pytest.mark.slow
def test_a_picture_that_does_not_move_with_the_head_is_not_followed():
    run, camera, tick = tracking(100)
    pose, target_m = camera.pose(), camera.path.at(np.array(0.0)) + np.array([0, 1.5, 0])
    camera.pose, camera.in_view = lambda: pose, lambda time_s: [target_m]
    bearings = []
    run.run_for(9, lambda: bearings.append(np.arctan2(*tick["target_m"][1::-1])))
    assert tick["camera_calibration"] == Progress.FAILED and aim(run) == Aim.LOST
    assert np.ptp(bearings) < 0.15 and np.ptp(bearings[-300:]) == 0
