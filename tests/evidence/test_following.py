"""The figures of docs/following.md. Run with `-s`.

GAZED_PATHS names a folder of `time,x,y,z` files. GAZED_SEQUENCES names one of sequences, each a folder
with frames and `groundtruth*.txt`; GAZED_NANOTRACK may name NanoTrack's weights.
"""

import json
import os
import re
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.drivers.vision.box import Box
from gazed.drivers.vision.box_tracker import BoxLocator, new_tracker
from gazed.drivers.vision.follower import Follower
from gazed.rt_loop.tick import Aim
from gazed.tools.evaluation.follow import choose_target, evaluate_follow, follow_run
from gazed.tools.evaluation.measures import rms
from gazed.tools.sim.rigs import Setting
from gazed.tools.video import read_frames
from support.daemon import with_station
from support.following import Walk, aim, error_rad

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(0)]
SEEDS = int(os.environ.get("GAZED_SEEDS", "100"))
WEIGHTS = [None, *map(Path, filter(None, [os.environ.get("GAZED_NANOTRACK")]))]


def named(variable, pattern):
    return sorted(Path(os.environ[variable]).glob(pattern)) if variable in os.environ else []


@pytest.mark.parametrize("latency_ms", [50, 100, 200])
def test_real_paths(latency_ms):
    errors = {}
    for seed, path in enumerate(named("GAZED_PATHS", "*.csv")[:SEEDS] or [None]):
        for baseline in (None, "stabilised-pid", *["image-pid"] * (latency_ms == 100)):
            setting = Setting(
                "follow", seed, target_path=path, camera_latency_ms=latency_ms, baseline=baseline
            )
            result = evaluate_follow(load_rig("pantilt"), setting, 30.0)
            print(latency_ms, path and path.name, baseline, result)
            errors.setdefault(baseline, []).append(result["rms_error"])
            if not baseline:
                errors.setdefault("floor", []).append(result["filter_floor"])
                assert result["latency_error_ms"] < 5 and result["calibrated_after_s"] < 5
    print(latency_ms, errors := {name: rms(values) for name, values in errors.items()})
    assert errors[None] <= errors["stabilised-pid"]
    if latency_ms == 100:
        assert errors[None] <= min(errors["image-pid"] / 5, 1.3 * errors["floor"])


@pytest.mark.alone
@pytest.mark.parametrize("kind", ["point", "velocity", "pixel"])
@with_station
def test_a_detector_at_10_hz_through_the_client(station, kind):
    """In real time. The simulator's trace stands for the detector's picture, and gives the true error."""
    station.simulate("pantilt", "--scenario=real")
    station.run("--arm")
    station.client.look(5, -4, 1)
    station.until(lambda status: status["parts"]["gaze"]["aim"] == "settled", 120)
    random, since_s = np.random.default_rng(0), time.monotonic()

    def walker_m(time_s):
        return np.array([5, 1.4 * (time_s - since_s) - 4, 1])

    def in_picture(row, point_m):
        x, y, z = (point_m - row["camera_position_m"]) @ row["camera_rotation"]
        return np.array([x / z, y / z])

    def rows(last=0):
        return [json.loads(line) for line in station.trace_file.read_text().split("\n")[:-1][-last:]]

    for due_s in since_s + np.arange(0.12, 6, 0.1):
        time.sleep(max(due_s - time.monotonic(), 0))
        row = min(rows(40), key=lambda row: abs(row["t"] - (due_s - 0.12)))
        seen_m, unix_s = random.normal(walker_m(row["t"]), 0.01), row["t"] - time.monotonic() + time.time()
        if kind == "pixel":
            station.client.sight(*(319.5, 239.5) + 525 * in_picture(row, seen_m), unix_s)
        else:
            velocity_m_s = random.normal((0, 1.4, 0), 0.1) if kind == "velocity" else None
            station.client.look(*seen_m, velocity_m_s=velocity_m_s, captured_unix_s=unix_s)
    scored = [row for row in rows() if 1 < row["t"] - since_s < 6]
    rms_rad = rms([np.linalg.norm(in_picture(row, walker_m(row["t"]))) for row in scored])
    print(kind, rms_rad)
    assert rms_rad < 0.01


def test_a_fixed_marker_for_half_an_hour(tmp_path):
    (tmp_path / "still.csv").write_text("time,x,y,z\n0,3,0.3,0.8\n1,3,0.3,0.8\n")
    print(
        result := evaluate_follow(
            load_rig("pantilt"), Setting("follow", target_path=tmp_path / "still.csv"), 1800
        )
    )
    assert result["rms_error"] <= 0.0015


def trials(kind, trial, count):
    """In closed loop, ten to a machine and path. After a failure the operator chooses the target again."""
    paths, outcomes = named("GAZED_PATHS", "*.csv") or [None], []
    for seed in range(-(-count // 10)):
        setting = Setting("follow", seed, target=kind, target_path=paths[seed % len(paths)])
        with follow_run(load_rig("pantilt"), setting) as run:
            camera, is_on_target = run.world.camera, False
            for _ in range(10):
                if not is_on_target:
                    run.loop.pursue(choose_target(run))
                    run.run_for(2.5)
                in_view = camera.in_view
                outcome = trial(run, camera, in_view)
                camera.in_view = in_view
                run.run_for(0.8)
                is_on_target = aim(run) not in (Aim.COASTING, Aim.LOST) and error_rad(run, camera) < 0.03
                outcomes.append((is_on_target, outcome))
    return outcomes


@pytest.mark.parametrize("kind", ["marker", "ball", "box"])
def test_occlusions(kind):
    def hide(run, camera, in_view):
        camera.in_view, until_s = lambda time_s: [], run.now_s + 1
        is_reported = run.run_until(lambda: aim(run) == Aim.COASTING, camera.latency_s + 10 / 30)
        run.run_for(until_s - run.now_s)
        return bool(is_reported)

    regained, reported = np.sum(outcomes := trials(kind, hide, SEEDS), axis=0)
    print(f"{kind}: of {len(outcomes)}, reported within ten frames {reported}, regained {regained}")
    assert min(reported, regained) >= 0.95 * len(outcomes)


@pytest.mark.parametrize("kind", ["marker", "ball", "box"])
def test_twins(kind):
    random = np.random.default_rng(0)

    def cross(run, camera, in_view):
        """It passes just before the target, 1 to 2.5 m/s faster or slower."""
        met_s, speed_m_s = run.now_s + 1, random.choice([-1, 1]) * random.uniform(1, 2.5)
        camera.in_view = lambda t: [*in_view(t), in_view(t)[0] + (-0.2, speed_m_s * (t - met_s), 0)]
        run.run_for(2)
        return error_rad(run, camera) < 0.03

    kept = np.sum(outcomes := trials(kind, cross, SEEDS // 5), axis=0)[1]
    print(f"{kind}: of {len(outcomes)}, kept from a twin {kept}")
    assert kept >= 0.9 * len(outcomes)


def true_boxes(sequence):
    lines = next(sequence.glob("groundtruth*.txt")).read_text().strip().splitlines()
    rows = np.array([re.split(r"[,\s]+", line.strip()) for line in lines], float)
    if rows.shape[1] == 8:
        corners = rows.reshape(-1, 4, 2)
        rows = np.hstack([corners.min(axis=1), np.ptp(corners, axis=1)])
    return rows


def mean_overlap(boxes, truth):
    boxes = np.array([box or (0, 0, 0, 0) for box in boxes], float)
    sides = (
        np.minimum(boxes[:, :2] + boxes[:, 2:], truth[:, :2] + truth[:, 2:]) - np.maximum(boxes, truth)[:, :2]
    )
    shared = sides.clip(0).prod(axis=1)
    return np.mean(shared / (boxes[:, 2:].prod(axis=1) + truth[:, 2:].prod(axis=1) - shared))


def compare(frames, truth, weights):
    """The mean overlap of OpenCV's tracker alone, and ours."""
    cv2.setNumThreads(1)
    (time_s, first), alone = next(frames), new_tracker(weights)
    alone.init(first, truth[0].round().astype(int).tolist())
    follower = Follower(BoxLocator(first, Box(*truth[0]), weights))
    follower.step(first, time_s)
    theirs, ours, cpu_s = [], [], []
    for time_s, image in frames:
        started_s = time.process_time()
        theirs.append((found := alone.update(image))[0] and found[1])
        between_s = time.process_time()
        ours.append(follower.step(image, time_s))
        cpu_s.append((between_s - started_s, time.process_time() - between_s))
    overlaps = [mean_overlap(boxes, truth[1:]) for boxes in (theirs, ours)]
    print(
        "\n",
        weights or "CSRT",
        "overlap",
        np.round(overlaps, 3),
        "ms",
        (1e3 * np.mean(cpu_s, axis=0)).round(1),
    )
    return overlaps


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("sequence", named("GAZED_SEQUENCES", "*/"), ids=lambda path: path.name)
def test_real_sequences(sequence, weights):
    overlaps = compare(read_frames(sequence), true_boxes(sequence), weights)
    assert overlaps[1] >= overlaps[0] - 0.005


@pytest.mark.alone
@pytest.mark.parametrize("weights", WEIGHTS)
def test_time_at_640_by_480(weights):
    """Prints CPU time. The tracker alone and ours take turns on the same rendered frames."""
    frames = list(Walk("box", 0, middle_s=2.5).frames(5))
    overlaps = compare(iter(frame[:2] for frame in frames), np.array([frame[2] for frame in frames]), weights)
    assert overlaps[1] >= overlaps[0] - 0.005
