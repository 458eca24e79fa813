"""What a boxed thing looks like. OpenCV's trackers report success on an empty scene, so this judges them."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from ..camera.frame import Image
from .box import Box

PATCH_PX = 24
"""Patches are scaled so that the box has this size."""
CONTEXT, SURROUND = 1.15, 2.2
"""In box sizes: what a template covers, and where the background's colours are taken."""
BINS, SLIP_SIZES = 10, 0.15
SIZE_STEP = 1.12


def patch(image: Image, box: Box, shape: tuple[int, int], margin_px: int = 0) -> Any:
    """The box and its context at `shape`, with so many more pixels on each side."""
    step_u, step_v = CONTEXT * box.w / shape[1], CONTEXT * box.h / shape[0]
    width, height = size = (shape[1] + 2 * margin_px, shape[0] + 2 * margin_px)
    # Sampled finer and averaged, since a warp alone would alias.
    fine = 2 if step_u + step_v > 3 and margin_px < PATCH_PX else 1
    left, top = box.u - step_u * (width - 1 / fine) / 2, box.v - step_v * (height - 1 / fine) / 2
    warp = np.array([[step_u / fine, 0, left], [0, step_v / fine, top]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    sampled = cv2.warpAffine(image, warp, (fine * width, fine * height), None, flags, cv2.BORDER_REPLICATE)
    return sampled if fine == 1 else cv2.resize(sampled, size, interpolation=cv2.INTER_AREA)


class Template:
    def __init__(self, image: Image, box: Box, share: float = 1.0) -> None:
        """It leaves out the rim beyond `share` of the usual width and height."""
        scale = CONTEXT * PATCH_PX / box.size_px
        height, width = (min(max(round(side * scale), 6), 4 * PATCH_PX) for side in (box.h, box.w))
        top, left = round((1 - share) * height / 2), round((1 - share) * width / 2)
        self._whole = height, width
        self._pixels = patch(image, box, self._whole)[top : height - top, left : width - left].copy()

    def matches(self, image: Image, near: Box, reach_sizes: float) -> Iterator[tuple[float, Box]]:
        """Correlations within reach, at the size of `near`, and where each is. The best comes first."""
        scores, (step_u, step_v) = self._correlate(image, near, reach_sizes), self._steps_px(near)
        margin_px, (height, width) = len(scores) // 2, self._whole
        while True:
            _, best, _, (x, y) = cv2.minMaxLoc(scores)
            u, v = x + _peak(scores[y], x) - margin_px, y + _peak(scores[:, x], y) - margin_px
            yield best, Box.around(near.u + u * step_u, near.v + v * step_v, near.w, near.h)
            scores[max(y - height // 2, 0) : y + height // 2, max(x - width // 2, 0) : x + width // 2] = -1.0

    def match(self, image: Image, near: Box) -> tuple[float, Box]:
        return next(self.matches(image, near, SLIP_SIZES))

    def resized(self, image: Image, near: Box, steps: int) -> tuple[float, Box]:
        """The best match up to so many steps of size either way."""
        scales = (SIZE_STEP**step for step in range(-steps, steps + 1))
        return max(self.match(image, Box.around(near.u, near.v, k * near.w, k * near.h)) for k in scales)

    def ambiguity(self, image: Image, box: Box) -> float:
        """How well it also matches beside its own place, as an edge or a stripe does."""
        scores = self._correlate(image, box, 1.0)
        middle, slip_px = len(scores) // 2, int(SLIP_SIZES * PATCH_PX)
        scores[middle - slip_px : middle + slip_px + 1, middle - slip_px : middle + slip_px + 1] = -1.0
        return float(scores.max())

    def _steps_px(self, box: Box) -> tuple[float, float]:
        return CONTEXT * box.w / self._whole[1], CONTEXT * box.h / self._whole[0]

    def _correlate(self, image: Image, near: Box, reach_sizes: float) -> Any:
        (height, width), (step_u, step_v) = self._pixels.shape[:2], self._steps_px(near)
        margin_px = max(round(min(reach_sizes * PATCH_PX, max(image.shape) / min(step_u, step_v))), 2)
        inner = Box.around(near.u, near.v, step_u * width / CONTEXT, step_v * height / CONTEXT)
        around = patch(image, inner, (height, width), margin_px)
        return cv2.matchTemplate(around, self._pixels, cv2.TM_CCOEFF_NORMED)


def _peak(values: Any, at: int) -> float:
    """How far from `at` a parabola through its neighbours peaks."""
    if not 0 < at < len(values) - 1:
        return 0.0
    before, best, after = values[at - 1 : at + 2].tolist()
    return (after - before) / (2 * (2 * best - before - after) + 1e-9)


class Colors:
    """Histograms of the thing and of its surroundings. They outlast a change of pose."""

    def __init__(self, image: Image, box: Box) -> None:
        self._inside, self._around = _histograms(image, box)

    def likeness(self, seen: "Colors") -> tuple[float, float]:
        """1 for the thing as it has been, and 0 for its surroundings; and how far those differ, up to 1."""
        telling = self._telling()
        empty = telling @ self._around
        contrast = float(telling @ self._inside - empty)
        return min(float(telling @ seen._inside - empty) / (abs(contrast) + 1e-2), 1.0), contrast

    def focus(self, image: Image, box: Box, share: float) -> Box:
        """A box of that share of the size, about the middle of the thing's colours within `box`."""
        bins = patch(image, box, (PATCH_PX, PATCH_PX)).astype(int) * BINS // 256
        telling = self._telling()
        weights = (telling[bins @ (BINS**2, BINS, 1)] - telling @ self._around).clip(0) + 1e-9
        across = CONTEXT * ((np.arange(PATCH_PX) + 0.5) / PATCH_PX - 0.5)
        u, v = (float(np.average(across, weights=weights.sum(axis))) for axis in (0, 1))
        return Box.around(box.u + u * box.w, box.v + v * box.h, share * box.w, share * box.h)

    def _telling(self) -> Any:
        """For each colour, how likely a pixel of it is to be the thing's."""
        return self._inside / (self._inside + self._around + 1e-4)

    def learn(self, seen: "Colors", share: float) -> None:
        self._inside += share * (seen._inside - self._inside)
        self._around += share * (seen._around - self._around)


def _histograms(image: Image, box: Box) -> tuple[Any, Any]:
    pixels = patch(image, box, (PATCH_PX, PATCH_PX), _SURROUND_PX)
    inside, around = (
        cv2.calcHist([pixels], (0, 1, 2), mask, (BINS,) * 3, (0, 256) * 3).ravel() / count
        for mask, count in _MASKS
    )
    return inside, around


def _mask(inset_px: int, is_inside: bool) -> tuple[Any, int]:
    side_px = PATCH_PX + 2 * (_SURROUND_PX - inset_px)
    mask = np.pad(np.full((side_px, side_px), is_inside, np.uint8), inset_px, constant_values=not is_inside)
    return mask, int(mask.sum())


_SURROUND_PX = round(PATCH_PX * (SURROUND / CONTEXT - 1) / 2)
_MASKS = _mask(_SURROUND_PX + PATCH_PX // 6, True), _mask(_SURROUND_PX, False)
