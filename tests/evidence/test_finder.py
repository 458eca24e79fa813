"""The figures of docs/camera.md."""

import json
import math
import os
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from gazed.drivers.camera.color import NAMED_HUES
from gazed.drivers.camera.finder import find_circles
from gazed.tools.photo import read_photo
from support.pictures import as_jpeg, backdrop, paint

pytestmark = pytest.mark.evidence
PHOTOS = os.environ.get("GAZED_PHOTOS")


@pytest.mark.alone
def test_time_for_a_full_hd_frame():
    cv2.setNumThreads(1)
    random, image = np.random.default_rng(0), backdrop(1920, 1080)
    for _ in range(150):
        paint(
            image,
            *random.uniform(60, (1860, 1020)),
            random.uniform(5, 50),
            random.uniform(0, 255, 3),
            corners=4,
        )
    image = as_jpeg(paint(image, 900, 500, 40), 80)
    times_s = []
    for _ in range(100):
        start_s = time.process_time()
        circles = find_circles(image, NAMED_HUES["red"])
        times_s.append(time.process_time() - start_s)
    print(f"\n1920×1080: {1e3 * np.median(times_s):.1f} ms, {30 * np.median(times_s):.2f} of a frame period")
    assert circles[0].contains(900, 500)


@pytest.mark.skipif(not PHOTOS, reason="GAZED_PHOTOS names no folder of labelled photographs")
def test_photographs():
    """labels.json lists `file`, `color`, `half` and `circles`: u, v and radius of each right answer."""
    right = {}
    for label in json.loads(Path(PHOTOS, "labels.json").read_text()):
        image = read_photo(Path(PHOTOS, label["file"]))
        found, slack_px = find_circles(image, NAMED_HUES[label["color"]])[:1], max(image.shape) / 150
        matches = [
            math.hypot(circle.u - u, circle.v - v) < 0.35 * radius + slack_px
            and abs(circle.radius_px - radius) < 0.3 * radius + slack_px
            for circle in found
            for u, v, radius in label["circles"]
        ]
        right.setdefault(label["half"], []).append(any(matches) or not (found or label["circles"]))
    for half, answers in right.items():
        print(f"\n{half}: {sum(answers)} of {len(answers)}")
    assert np.mean([answer for half in right if half != "tune" for answer in right[half]]) >= 0.9
