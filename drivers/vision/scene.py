"""How the whole scene moves from one picture to the next."""

from typing import Any

import cv2
import numpy as np

from ...rt_loop.compiler import Floats
from ..camera.frame import Image
from .box import Box

WIDTH_PX, GRID, WINDOW_PX, LEVELS = 320, (8, 6), 13, 3
FEWEST_POINTS, AGREEMENT_PX, LEAST_TEXTURE = 12, 0.7, 3e-4


class SceneFlow:
    def __init__(self) -> None:
        self._last: Any = None
        self._grid = (np.indices(GRID).reshape(2, -1).T + 0.5) / GRID

    def step(self, image: Image, ignored: Box | None) -> Floats | None:
        """The homography from the last picture's pixels to this one's; None if the scene is too bare."""
        step = max(round(image.shape[1] / WIDTH_PX), 1)
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        grey = cv2.resize(grey, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        last, self._last = self._last, grey
        if last is None or last.shape != grey.shape:
            return None
        before: Any = (self._grid * grey.shape[::-1]).astype(np.float32)
        if ignored:
            reach_px = np.array([ignored.w, ignored.h]) / 2 + step * WINDOW_PX / 2
            before = before[(np.abs(step * before - (ignored.u, ignored.v)) > reach_px).any(axis=1)]
        if len(before) < FEWEST_POINTS:
            return None
        window = (WINDOW_PX, WINDOW_PX)
        after, found, _ = cv2.calcOpticalFlowPyrLK(
            last, grey, before, before.copy(), winSize=window, maxLevel=LEVELS, minEigThreshold=LEAST_TEXTURE
        )
        found = found.ravel() > 0
        if found.sum() < FEWEST_POINTS:
            return None
        before, after = (step * points[found] + (step - 1) / 2 for points in (before, after))
        return _homography(before.astype(float), after.astype(float), step * AGREEMENT_PX)


def _homography(before: Floats, after: Floats, agreement_px: float) -> Floats | None:
    """By trimmed least squares, in a fifth of the time of `cv2.findHomography`."""
    rows = np.zeros((len(before), 2, 8))
    rows[:, 0, :2] = rows[:, 1, 3:5] = before
    rows[:, 0, 2] = rows[:, 1, 5] = 1.0
    rows[:, :, 6:] = -after[:, :, None] * before[:, None, :]
    errors, entries = after - before - np.median(after - before, axis=0), np.zeros(8)
    for _ in range(3):
        misses_px = np.hypot(*errors.T)
        agree = misses_px < max(2 * np.sort(misses_px)[len(before) // 2], agreement_px / 2)
        kept = rows[agree].reshape(-1, 8)
        entries = np.linalg.solve(kept.T @ kept + 1e-9 * np.eye(8), kept.T @ after[agree].ravel())
        errors = rows @ entries - after
    is_scene = np.count_nonzero(np.hypot(*errors.T) < agreement_px) >= max(FEWEST_POINTS, len(before) / 2)
    return np.append(entries, 1.0).reshape(3, 3) if is_scene else None


def warped(warp: Floats, pixels: Floats) -> Floats:
    """`pixels` has a row for each."""
    return (pixels @ warp[:2, :2].T + warp[:2, 2]) / (pixels @ warp[2, :2] + warp[2, 2])[:, None]
