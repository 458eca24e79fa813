"""The figures of docs/following.md. Run with `-s`.

GAZED_PATHS names a folder of `time,x,y,z` files. GAZED_SEQUENCES names one of sequences, each a folder
with frames and `groundtruth*.txt`; GAZED_NANOTRACK may name NanoTrack's weights.
"""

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
from gazed.tools.evaluation.follow import evaluate_follow
from gazed.tools.evaluation.gaze import begin_tracking
from gazed.tools.evaluation.measures import rms
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world
from gazed.tools.video import read_frames
from support.following import Detector, crossing, occlusion

pytestmark = [pytest.mark.evidence, pytest.mark.timeout(0)]
SEEDS = int(os.environ.get("GAZED_SEEDS", "100"))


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


@pytest.mark.parametrize("kind", ["point", "pixel"])
@pytest.mark.parametrize("seed", range(3))
def test_a_detector_at_10_hz(kind, seed):
    rig = load_rig("pantilt")
    with Run(rig, build_world(rig, Setting("real", seed))) as run:
        begin_tracking(run)
        run.run_for(10)
        error_rad = rms(Detector(run, kind, run.loop.pursue, -4.0).follow(6)[1000:])
    print(kind, seed, error_rad)
    assert error_rad < 0.01


def test_a_fixed_marker_for_half_an_hour(tmp_path):
    (tmp_path / "still.csv").write_text("time,x,y,z\n0,3,0.3,0.8\n1,3,0.3,0.8\n")
    print(
        result := evaluate_follow(
            load_rig("pantilt"), Setting("follow", target_path=tmp_path / "still.csv"), 1800
        )
    )
    assert result["rms_error"] <= 0.0015


@pytest.mark.parametrize("kind", ["marker", "ball", "box"])
def test_occlusions_and_twins(kind):
    hidden = [occlusion(kind, seed) for seed in range(SEEDS)]
    reported = sum(np.isnan(during[10:]).all() for _, during, _ in hidden)
    regained = sum(after[-1] < 10 for _, _, after in hidden)
    kept = sum(crossing(kind, seed) < 15 for seed in range(SEEDS))
    print(f"{kind}: of {SEEDS}, reported {reported}, regained {regained}, kept from a twin {kept}")
    assert min(reported, regained) >= 0.95 * SEEDS and kept >= 0.9 * SEEDS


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


@pytest.mark.parametrize("weights", [None, *map(Path, filter(None, [os.environ.get("GAZED_NANOTRACK")]))])
@pytest.mark.parametrize("sequence", named("GAZED_SEQUENCES", "*/"), ids=lambda path: path.name)
def test_real_sequences(sequence, weights):
    cv2.setNumThreads(1)
    truth, frames = true_boxes(sequence), read_frames(sequence)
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
        sequence.name,
        weights,
        "overlap",
        np.round(overlaps, 3),
        "ms",
        (1e3 * np.mean(cpu_s, axis=0)).round(1),
    )
    assert overlaps[1] >= overlaps[0] - 0.005
