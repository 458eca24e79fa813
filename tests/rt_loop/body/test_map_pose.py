"""A pan-tilt with a cheap IMU, fed by a client, drives past a point of a map. The simulator has the truth."""

import dataclasses
import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gazed.config.errors import Refusal
from gazed.config.load import load_rig, to_document, validate
from gazed.rt_loop.goals import Drive, Locate, Look
from gazed.rt_loop.tick import Aim
from gazed.tools.evaluation.runner import Run
from gazed.tools.replay import replay
from gazed.tools.sim.pantilt.motion import GeneratedMotion
from gazed.tools.sim.pantilt.world import PantiltWorld
from gazed.tools.sim.rigs import Setting, build_world
from support.recordings import Tape

MAP_TURN, MAP_SHIFT_M = Rotation.from_rotvec([0, 0, 2.8]), np.array([1200.0, -300.0, 40.0])
SWEPT_S = 8.0
POINT_M = np.array([4.0, 5.0, 1.0])


def in_map(point_m):
    return tuple((MAP_TURN.apply(point_m) + MAP_SHIFT_M).tolist())


class Passing(GeneratedMotion):
    """It sways, and once the law has swept the head it gathers speed along x, up to 1 m/s."""

    def poses(self, times_s):
        positions_m, attitudes = super().poses(times_s)
        positions_m[:, 0] = np.logaddexp(0, 2 * (times_s - SWEPT_S)) / 2
        return positions_m, attitudes


class DriveBy(Run):
    def __init__(self, seed, pose_hz=10):
        document = to_document(load_rig("pantilt"))
        document["devices"]["imu"] = {"driver": "client"}
        bare = validate(document | {"devices": {"joints": document["devices"]["joints"]}}, "bare")
        super().__init__(validate(document, "fed"), PantiltWorld(bare, "real", seed, Passing(seed)))
        self.random, self.truth, self.pose_hz = np.random.default_rng(seed), [], pose_hz
        self.bias_rad_s, self.tilt_rad = self.random.normal(0, 0.002, 3), self.random.normal(0, 0.003, 3)
        self.pursue, self.has_imu, self.shift_m, self.refusals = self.loop.pursue, True, 0.0, 0
        step = self.loop.step
        self.loop.step = lambda publish=None: step(self.feed, publish)

    def feed(self):
        self.truth.append((self.now_s, *self.world._pose))
        count, noise = len(self.truth), self.random.normal
        if self.has_imu and count % 10 == 0 and count > 40:  # 100 Hz, 20 ms late.
            (t0, p0, q0), (t, p, q), (t1, p1, q1) = self.truth[-23:-18:2]
            before, body, after = map(Rotation.from_quat, (q0, q, q1))
            force = body.inv().apply((p0 - 2 * p + p1) / (t - t0) ** 2 + [0, 0, 9.81]) + noise(0, 0.1, 3)
            rate = (before.inv() * after).as_rotvec() / (t1 - t0) + self.bias_rad_s + noise(0, 0.003, 3)
            # Its heading starts anywhere, and drifts by 6° a minute.
            error = Rotation.from_rotvec(self.tilt_rad + noise(0, 0.001, 3))
            attitude = Rotation.from_rotvec([0, 0, 1 + 0.0017 * t]) * error * body
            self.loop.devices["imu"].take(t, attitude.as_quat(), rate, force)
        if self.pose_hz and count % round(1000 / self.pose_hz) == 5 and count > 100:  # 80 ms late.
            t, p, q = self.truth[-81]
            attitude = Rotation.from_rotvec(noise(0, 0.003, 3)) * MAP_TURN * Rotation.from_quat(q)
            try:
                self.pursue(
                    Locate(
                        in_map(p + noise(0, 0.01, 3) + self.shift_m), tuple(attitude.as_quat().tolist()), t
                    )
                )
            except Refusal:
                self.refusals += 1

    def look(self):
        assert self.start_tracking(), self.faults()
        self.run_for(1.2 / self.pose_hz)
        self.pursue(Look(in_map(POINT_M), frame="map"))

    def watch(self, duration_s):
        """The true error, the largest torque, and the target in the world, on each tick."""
        rows = []

        def note():
            effort = np.abs(self.ticks["effort"][0]).max()
            rows.append([self.world.plant.sight_error_rad(POINT_M), effort, *self.ticks["target_m"][0]])

        self.run_for(duration_s, note)
        return np.array(rows)


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=pytest.mark.evidence if seed else pytest.mark.slow) for seed in range(5)],
)
def test_the_head_holds_a_map_point_while_driving_past_and_the_recording_replays(seed, tmp_path):
    with DriveBy(seed) as run:
        tape = Tape(run, tmp_path / "run.mcap")
        run.pursue = tape.pursue
        run.look()
        run.run_for(SWEPT_S + 2 - run.now_s)
        error_rad, effort_nm = run.watch(5)[:, :2].T
        tape.recorder.close()
        assert not (run.faults() or run.refusals) and run.truth[-1][1][0] > POINT_M[0] + 2
    rms_rad, rms_nm = (math.sqrt(np.mean(x**2)) for x in (error_rad, effort_nm))
    print(
        f"seed {seed}: {1e3 * rms_rad:.1f} mrad RMS, {1e3 * error_rad.max():.1f} at worst, {rms_nm:.2f} N·m"
    )
    assert rms_rad < 0.015
    outcome = replay(tmp_path / "run.mcap")
    assert outcome.ticks > 9000 and outcome.max_abs_difference == 0


def test_wild_stale_and_moved_poses_never_make_the_target_jump():
    with DriveBy(1) as run:
        with pytest.raises(Refusal, match="unknown or stale"):
            run.pursue(Look((1.0, 2.0, 3.0), frame="map"))
        run.look()
        rows = [run.watch(0.5)]
        last = Locate(in_map(run.truth[-1][1]), (0.0, 0.0, 0.0, 1.0), run.now_s)
        for age_s, cause in ((0, "too far"), (0.5, "no newer"), (3, "age is"), (-1, "age is")):
            with pytest.raises(Refusal, match=cause):
                run.pursue(dataclasses.replace(last, captured_s=run.now_s - age_s))
        run.shift_m = np.array([0, -2.0, 0])
        rows.append(run.watch(0.5))
        assert run.refusals == 5 and np.linalg.norm(rows[-1][-1, 2:] - rows[0][-1, 2:]) < 0.3
        rows.append(run.watch(1.5))
        assert np.linalg.norm(rows[-1][-1, 2:] - rows[0][-1, 2:]) > 1.5
        run.pose_hz = 0
        rows.append(run.watch(1.2))
        assert run.ticks["aim"][0] == Aim.LOST
        assert np.linalg.norm(np.diff(np.vstack(rows)[:, 2:], axis=0), axis=1).max() < 0.02
        imu = run.loop.devices["imu"]
        for age_s, cause in ((0.05, "no newer"), (0.2, "age is"), (-0.1, "age is")):
            with pytest.raises(Refusal, match=cause):
                imu.take(run.now_s - age_s, (0, 0, 0, 1), (0, 0, 0), (0, 0, 9.8))
        assert imu.bad_frames == 3 and not run.faults()
        run.has_imu = False
        run.run_for(0.15)
        assert [fault["cause"] for fault in run.faults()] == ["sensor_lost"]


@pytest.mark.slow
def test_on_wheels_a_pose_a_second_is_enough():
    rig = load_rig("scout")
    with Run(rig, build_world(rig, Setting(None, 0), with_camera=False)) as run:
        assert run.start_tracking()
        run.run_for(SWEPT_S)
        errors_rad = []
        for second in range(6):
            captured_s, (x, y, heading) = run.now_s, run.world.plant.pose
            run.run_for(0.3)
            attitude = MAP_TURN * Rotation.from_rotvec([0, 0, heading])
            run.loop.pursue(Locate(in_map([x, y, 0]), tuple(attitude.as_quat().tolist()), captured_s))
            if not second:
                run.loop.pursue(Look(in_map(POINT_M), frame="map"))
                run.loop.pursue(Drive(0.4, 0.3, 10.0))
            run.run_for(0.7, lambda: errors_rad.append(run.world.head.plant.sight_error_rad(POINT_M)))
    assert max(errors_rad[len(errors_rad) // 2 :]) < 0.015
