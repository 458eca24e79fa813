"""Scores the following of a moving target from rendered pixels, beside what its sightings would allow."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...config.errors import InputError
from ...config.rig import Rig
from ...rt_loop.compiler import Floats
from ...rt_loop.goals import Look, Track
from ...rt_loop.tick import Aim, Progress
from ..sim.camera.head_camera import HeadCamera, HeadFeed
from ..sim.camera.stage import BALL_COLOR, HEIGHT_PX, MARKER, WIDTH_PX
from ..sim.rigs import Setting, build_world, with_simulated_camera
from .gaze import SCORED_SHARE, begin_tracking, head_torque_nm, image_angles_rad, stage, sustained_nm
from .image_pid import ImagePid
from .measures import buzz, jitter, rms
from .runner import Run

DURATION_S, AIMING_S = 60.0, 2.0
SCORED_HZ = 200.0
FLOOR_RATIOS_PER_S3 = np.logspace(-3, 7, 41)


def evaluate_follow(rig: Rig, setting: Setting, duration_s: float | None = None) -> dict[str, Any]:
    with follow_run(rig, setting) as run:
        return score_follow(run, duration_s or DURATION_S, setting.baseline)[0]


def follow_run(rig: Rig, setting: Setting) -> Run:
    rig = with_simulated_camera(stage(rig, setting.seed))
    world = build_world(rig, setting)
    if setting.baseline == "image-pid":
        if rig.mechanism and rig.mechanism.carrier_axes.stop:
            raise InputError(
                f"image-pid is a pan-tilt's baseline, and {rig.name} is an arm. Use stabilised-pid."
            )
        rig = rig.model_copy(update={"devices": rig.devices.model_copy(update={"imu": None})})
    return Run(rig, world)


def camera_of(run: Run) -> tuple[HeadCamera, HeadFeed]:
    camera = run.world.camera
    assert isinstance(camera, HeadCamera) and camera.lockstep
    return camera, camera.lockstep


def choose_target(run: Run) -> Track:
    """Turns to the waiting target, as an operator would, and has the camera process follow it."""
    camera = run.world.camera
    assert isinstance(camera, HeadCamera)
    camera.since_s, camera.is_dead = math.inf, True
    run.loop.pursue(Look(tuple(camera.path.at(np.array(0.0)).tolist())))
    begin_tracking(run)
    run.run_for(AIMING_S)
    camera.is_dead, feed = False, camera_of(run)[1]
    earlier = feed.newest
    run.run_until(lambda: feed.newest is not earlier, AIMING_S)
    assert feed.newest
    box = feed.renderer.stage.box(feed.newest.pose[:, :4], feed.newest.pose[:, 4])
    goals = {"marker": Track(marker=MARKER), "ball": Track(color=BALL_COLOR), "box": Track(box)}
    feed.watcher.choose(goal := goals[camera.scenery.kind])
    camera.since_s = run.now_s
    return goal


def score_follow(run: Run, duration_s: float, baseline: str | None = None) -> tuple[dict[str, Any], Floats]:
    """The figures, and the error along the picture's two axes throughout the scored part."""
    goal, tick, result = choose_target(run), run.ticks[0], {}
    camera, _ = camera_of(run)
    end_s, pid = camera.since_s + (1 - SCORED_SHARE) * duration_s, None
    if baseline:
        pid = ImagePid(run, camera.latency_s)
        for share in (1 / 2, 1 / 3):
            run.run_for(share * (end_s - camera.since_s), pid.step)
            pid.tune()
        result = dict(zip(("kp", "ki", "kd"), pid.pid.gains, strict=True))
    else:
        run.loop.pursue(goal)
        if run.run_until(lambda: tick["camera_calibration"] == Progress.DONE, end_s - run.now_s):
            result["calibrated_after_s"] = run.now_s - camera.since_s
            result["latency_error_ms"] = 1e3 * abs(float(tick["camera_latency_s"]) - camera.latency_s)
            focal_px = float(tick["camera_scale"]) * camera.scenery.stated_focal_px
            result["focal_error"] = abs(focal_px / camera.scenery.focal_px - 1)
    run.run_for(end_s - run.now_s, pid and pid.step)
    figures, errors_rad = _figures(run, SCORED_SHARE * duration_s, pid and pid.step)
    return figures | result | {"faults": run.faults()}, errors_rad


def _figures(
    run: Run, duration_s: float, each_tick: Callable[[], None] | None
) -> tuple[dict[str, Any], Floats]:
    assert run.rig.mechanism
    (camera, feed), rate_hz, tick = camera_of(run), run.rig.loop.rate_hz, run.ticks[0]
    effort_nm, efforts_nm, rows = head_torque_nm(run), [], []

    def note() -> None:
        if len(efforts_nm) % max(round(rate_hz / SCORED_HZ), 1) == 0:
            rows.append((run.world.time_s, camera.pose(), tick["aim"] in (Aim.COASTING, Aim.LOST)))
        efforts_nm.append(effort_nm.copy())
        if each_tick:
            each_tick()

    run.run_for(duration_s, note)
    times_s, poses, is_unseen = map(np.array, zip(*rows, strict=True))
    sights_m = camera.target_m(times_s) - poses[:, :, 3]
    errors_rad = image_angles_rad(np.einsum("ti,tij->tj", sights_m, poses[:, :, :3]))
    angles_rad = np.linalg.norm(errors_rad, axis=1)
    return {
        "rms_error": rms(angles_rad),
        "filter_floor": _floor_rad(camera, feed, times_s, poses[:, :, 3]),
        "jitter": jitter(errors_rad),
        "peak_error": float(angles_rad.max()),
        "buzz": buzz(efforts_nm, rate_hz, sustained_nm(run.rig)),
        "rms_effort": max(map(rms, np.transpose(efforts_nm))),
        "unseen_share": float(is_unseen.mean()),
    }, errors_rad


def _floor_rad(camera: HeadCamera, feed: HeadFeed, times_s: Floats, eyes_m: Floats) -> float | None:
    """A perfect head behind the best constant-velocity filter, which knows each sighting's pose and range."""
    if len(feed.seen) < 2:
        return None
    rows = [(shot.captured_s, shot.arrives_s, shot.pose[:, :4], u, v) for shot, u, v in feed.seen]
    captured_s, arrived_s, poses, u, v = map(np.array, zip(*rows, strict=True))
    rays = np.column_stack([u - (WIDTH_PX - 1) / 2, v - (HEIGHT_PX - 1) / 2, 0 * u + camera.scenery.focal_px])
    ranges_m = np.linalg.norm(camera.target_m(captured_s) - poses[:, :, 3], axis=1, keepdims=True)
    points_m = poses[:, :, 3] + ranges_m * _units(np.einsum("tij,tj->ti", poses[:, :, :3], rays))

    q = FLOOR_RATIOS_PER_S3[:, None]
    states, x, speed = [], points_m[0] + 0 * q, np.zeros((len(q), 3))
    pp, pv, vv = 1.0, 0.0, 1e4
    for dt, point_m in zip(np.diff(captured_s, prepend=captured_s[0]), points_m, strict=True):
        pp, pv, vv = pp + 2 * dt * pv + dt**2 * vv + q * dt**3 / 3, pv + dt * vv + q * dt**2 / 2, vv + q * dt
        miss, spread = point_m - x - speed * dt, pp + 1
        x, speed = point_m - miss / spread, speed + pv / spread * miss
        pp, pv, vv = pp / spread, pv / spread, vv - pv**2 / spread
        states.append((x, speed))
    newest = np.maximum(np.searchsorted(arrived_s, times_s, "right") - 1, 0)
    ages_s, truth = (times_s - captured_s[newest])[:, None], _units(camera.target_m(times_s) - eyes_m)
    return min(
        rms(np.linalg.norm(_units(each[newest, 0] + each[newest, 1] * ages_s - eyes_m) - truth, axis=1))
        for each in np.moveaxis(np.array(states), 2, 0)
    )


def _units(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
