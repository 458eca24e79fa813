"""How the whole scene moves from one picture to the next."""

from typing import Any

import cv2
import numpy as np

from ...rt_loop.compiler import Floats
from ..camera.frame import Image
from .box import Box

WIDTH_PX, GRID, WINDOW_PX, LEVELS = 320, (8, 6), 13, 3
FEWEST_POINTS, AGREEMENT_PX, LEAST_TEXTURE = 12, 0.7, 3e-4
_ITERATIONS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)
_GRID = (np.indices(GRID).reshape(2, -1).T + 0.5) / GRID
LANDMARK_REACH, STILL_SHARE = 0.1, 5e-4
"""Of the picture's width."""


class SceneFlow:
    def __init__(self) -> None:
        self._last: Any = None
        self._step = 1
        self._key: Any = None
        self._from_key = np.eye(3)

    def step(self, image: Image, ignored: Box | None) -> Floats | None:
        """The homography from the last picture's pixels to this one's; None if the scene is too bare."""
        step = self._step = max(round(image.shape[1] / WIDTH_PX), 1)
        # Shrunk first where that skips most pixels, and last where it reads them all.
        grey = _shrunk(_grey(image), step) if step <= 2 else _grey(_shrunk(image, step))
        last, self._last = self._last, grey
        return None if last is None or last.shape != grey.shape else _flow(last, grey, step, ignored)

    def landmark(self, warp: Floats | None, centre_px: Floats) -> Floats | None:
        """After each `step`: where a key picture's `centre_px` is now, or None if this is the new key.

        It is measured against the key, since the errors of `warp` would add up as fast as an IMU drifts.
        """
        grey, step = self._last, self._step
        if self._key is not None and warp is not None:
            guess = warp @ self._from_key
            enlarge = np.array([[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2], [0, 0, 1]])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            back = cv2.warpPerspective(
                grey, np.linalg.solve(enlarge, guess @ enlarge), grey.shape[::-1], None, flags
            )
            if (rest := _flow(self._key, back, step, None)) is not None:
                self._from_key = guess @ rest
                found_px = warped(self._from_key, centre_px)
                if np.linalg.norm(found_px - centre_px) < LANDMARK_REACH * step * grey.shape[1]:
                    return found_px
        self._key, self._from_key = grey, np.eye(3)
        return None


def _grey(image: Any) -> Any:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _shrunk(image: Any, step: int) -> Any:
    return image if step == 1 else cv2.resize(image, None, fx=1 / step, fy=1 / step)


def _flow(last: Any, grey: Any, step: int, ignored: Box | None) -> Floats | None:
    """The pictures have been shrunk by `step`."""
    before: Any = (_GRID * grey.shape[::-1]).astype(np.float32)
    if ignored:
        reach_px = np.array([ignored.w, ignored.h]) / 2 + step * WINDOW_PX / 2
        before = before[(np.abs(step * before - (ignored.u, ignored.v)) > reach_px).any(axis=1)]
    if len(before) < FEWEST_POINTS:
        return None
    window = (WINDOW_PX, WINDOW_PX)
    after, found, _ = cv2.calcOpticalFlowPyrLK(
        last,
        grey,
        before,
        before.copy(),
        winSize=window,
        maxLevel=LEVELS,
        criteria=_ITERATIONS,
        minEigThreshold=LEAST_TEXTURE,
    )
    found = found.ravel() > 0
    if found.sum() < FEWEST_POINTS:
        return None
    before, after = (step * points[found] + (step - 1) / 2 for points in (before, after))
    return _homography(before.astype(float), after.astype(float), step * AGREEMENT_PX)


def _homography(before: Floats, after: Floats, agreement_px: float) -> Floats | None:
    """By trimmed least squares, in a tenth of the time of `cv2.findHomography`."""
    rows, middle = np.zeros((len(before), 2, 9)), len(before) // 2
    rows[:, 0, :2] = rows[:, 1, 3:5] = before
    rows[:, 0, 2] = rows[:, 1, 5] = 1.0
    rows[:, :, 6:8], rows[:, :, 8] = after[:, :, None] * -before[:, None, :], -after
    shifts, entries = after - before, np.ones(9)
    misses_px = np.abs((shifts - np.sort(shifts, axis=0)[middle]).view(complex)[:, 0])
    for _ in range(3):
        kept = rows[misses_px < max(2 * np.sort(misses_px)[middle], agreement_px / 2)].reshape(-1, 9)
        sums = kept.T @ kept
        entries[:8] = cv2.solve(sums[:8, :8], -sums[:8, 8:])[1][:, 0]
        misses_px = np.abs((rows.reshape(-1, 9) @ entries).view(complex))
        if misses_px.max() < agreement_px:
            break
    is_scene = np.count_nonzero(misses_px < agreement_px) >= max(FEWEST_POINTS, len(before) / 2)
    return entries.reshape(3, 3) if is_scene else None


def is_still(warp: Floats, size_px: tuple[int, int]) -> bool:
    """Whether no part of the scene has moved by more than noise or a codec could make it seem to."""
    corners_px = _GRID[[0, GRID[1] - 1, -GRID[1], -1]] * size_px
    return bool(np.abs(warped(warp, corners_px) - corners_px).max() < STILL_SHARE * size_px[0])


def warped(warp: Floats, pixels: Floats) -> Floats:
    """`pixels` has a row for each."""
    return (pixels @ warp[:2, :2].T + warp[:2, 2]) / (pixels @ warp[2, :2] + warp[2, 2])[:, None]
