"""The figures of docs/calibration.md for `gazed calibrate`: before, after, and with the true rig file."""

import numpy as np
import pytest

from gazed.config.load import change, load_rig
from gazed.rt_loop.dock.ending import Stage
from gazed.rt_loop.goals import Dock
from gazed.rt_loop.kinematics.chain import first_moments
from gazed.tools.bringup.calibrate.gravity import regressor
from gazed.tools.evaluation.dock import SETTLE_S, TOLERANCE_M, TOLERANCE_RAD, WATCH_S
from gazed.tools.evaluation.gaze import score_gaze, stage
from gazed.tools.evaluation.rover import scenario_rig, score_track
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world
from support.calibration import calibrated, camera_miss_deg, imu_miss_deg, spoiled

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(3600)]
SEEDS, GAZE_S = range(3), 45.0


def gaze(rig, truth, seed):
    rig = stage(change(rig, {"loop.inject_delay_ms": 100.0}), seed)
    with Run(rig, build_world(truth, Setting("rough", seed))) as run:
        score = score_gaze(run, GAZE_S)
    assert not score["faults"]
    return {"gaze, mrad": 1e3 * score["rms_error"]}


def gravity(rig, truth, seed):
    world, mechanism = build_world(truth, Setting("rough", seed)), truth.mechanism
    weighed = mechanism.model_copy(update={"payload_kg": world.plant.machine.payload_kg})
    error = (first_moments(rig.mechanism) - first_moments(weighed)).ravel()
    poses = np.random.default_rng(0).uniform(
        mechanism.position_min_rad, mechanism.position_max_rad, (200, 1, mechanism.joints)
    )
    return {"worst gravity torque, N m": max(abs(regressor(mechanism, pose) @ error).max() for pose in poses)}


def dock(rig, truth, seed):
    world = build_world(truth, Setting("dock", seed))
    world.camera.rig = rig
    with Run(rig, world) as run:
        assert run.start_tracking() if rig.mechanism else run.arm()
        run.run_for(WATCH_S)
        run.loop.pursue(Dock())
        run.run_for(WATCH_S)
        run.run_until(lambda: run.ticks["dock_stage"][0] == Stage.IDLE, 300)
        run.run_for(SETTLE_S)
        position_m, heading_rad = world.camera.room.docking_errors(
            world.plant.pose.tolist(), rig.dock.standoff_m
        )
    docked = position_m <= TOLERANCE_M and heading_rad <= TOLERANCE_RAD
    return {"dock, mm": 1e3 * position_m, "dock, deg": np.degrees(heading_rad), "docked": docked}


def eight(rig, truth, seed):
    with Run(
        scenario_rig(rig, "track"), build_world(truth, Setting("track", seed), with_camera=False)
    ) as run:
        return {"figure of eight, mm": 1e3 * score_track(run)["pose_error"]}


def mounts(rig, truth, seed):
    return {"camera, deg": camera_miss_deg(rig, truth)} | (
        {"IMU, deg": imu_miss_deg(rig, truth)} if rig.devices.imu else {}
    )


MEASURES = {"wam": (gravity, gaze), "pantilt": (gravity, gaze), "rover": (dock, eight), "scout": (dock,)}


@pytest.mark.parametrize("name", MEASURES)
def test_calibration_restores_the_figures(name):
    truth, runs = load_rig(name), []
    for seed in SEEDS:
        wrong = spoiled(truth, seed)
        new, results, _ = calibrated(wrong, truth, seed, scenario="rough")
        assert [result.shortfall for result in results if result.shortfall] == []
        runs.append(
            [
                {k: v for f in (mounts, *MEASURES[name]) for k, v in f(rig, truth, seed).items()}
                for rig in (wrong, new, truth)
            ]
        )
    figures = {key: np.array([[scores[key] for scores in run] for run in runs], float) for key in runs[0][0]}
    for key, values in figures.items():
        print(
            f"\n{name}, {key}: before, after, true file: median {np.median(values, axis=0).round(3)}", end=""
        )
        print(f", by seed {values.round(3).tolist()}", end="", flush=True)
    assert figures["camera, deg"][:, 1].max() < 0.5
    if "docked" in figures:
        assert figures["docked"][:, 1].all()
    for key in figures.keys() & {"gaze, mrad", "figure of eight, mm", "worst gravity torque, N m"}:
        _, after, true = np.median(figures[key], axis=0)
        assert after < 1.25 * true
