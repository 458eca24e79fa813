"""Where in a picture a circle of the colour may be: patches cut from a reduced copy at several strengths."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from .color import Hues, strength
from .frame import Image

WORKING_PIXELS = 600_000
MAX_REDUCTION = 4
LEVELS = (30, 60, 95, 135, 180)
# A surface whose strength is near a level breaks into specks, which are slow to trace.
MAX_EDGES, EDGE_ROW_STEP, SMOOTHING_PX = 2500, 8, (3, 7)
MAX_PATCHES_PER_LEVEL = 40
MAX_CANDIDATES = 16
MIN_SOLIDITY = 0.55
# A disc seen from 66° to one side.
MIN_ASPECT = 0.4
# A ball that touches something of its colour is the widest part of a ragged patch.
MERGED_PER_LEVEL, MERGED_MIN_PX, MERGED_RASTER_PX = 3, 16, 64
CLEAN_PROMISE, MERGED_PROMISE = 1.9, 1.7
COARSE_SIDE_PX, COARSE_LEVELS = 60, (40, 110)
_SEAM = np.ones((5, 5), np.uint8)


class _Patch(NamedTuple):
    promise: float
    u: float
    v: float
    # The ellipse's symmetric matrix.
    uu: float
    uv: float
    vv: float

    def enlarged(self, step: int) -> "_Patch":
        u, v, uu, uv, vv = (step * length for length in self[1:])
        return _Patch(self.promise, u + (step - 1) / 2, v + (step - 1) / 2, uu, uv, vv)


def candidates(image: Image, hues: Hues) -> Any:
    """Ellipses, as `outline` takes them."""
    height, width = image.shape[:2]
    step = min(math.ceil(math.sqrt(height * width / WORKING_PIXELS)), MAX_REDUCTION, height, width)
    strengths = strength(_reduced(image, step), hues)
    kept: list[_Patch] = []
    for patch in sorted([*_patches(_masks(strengths)), *_joined_patches(strengths)], key=_rank, reverse=True):
        place, same_px = patch[1:4], 0.12 * patch.uu + 0.5
        if not any(math.dist(place, other[1:4]) < same_px for other in kept):
            kept.append(patch)
            if len(kept) == MAX_CANDIDATES:
                break
    enlarged = (patch.enlarged(step) for patch in kept)
    return np.array([[[p.uu, p.uv, p.u], [p.uv, p.vv, p.v]] for p in enlarged]).reshape(-1, 2, 3)


def _reduced(image: Any, step: int) -> Any:
    if step == 1:
        return image
    whole = image[: len(image) // step * step, : image.shape[1] // step * step]
    return cv2.resize(whole, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)


def _rank(patch: _Patch) -> float:
    return patch.promise + 0.12 * math.log(patch.uu)


def _joined_patches(strengths: Any) -> Iterator[_Patch]:
    """Seams and lettering cut a ball into pieces, which join up in a coarse copy."""
    step = max(min(strengths.shape) // COARSE_SIDE_PX, 1)
    closed = cv2.morphologyEx(_reduced(strengths, step), cv2.MORPH_CLOSE, _SEAM)
    for patch in _patches((level, (closed > level).view(np.uint8)) for level in COARSE_LEVELS):
        if patch.uu > len(_SEAM):
            yield patch.enlarged(step)


def _patches(masks: Iterator[tuple[int, Any]]) -> Iterator[_Patch]:
    for level, mask in masks:
        contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        merged = 0
        for contour in sorted(contours, key=len, reverse=True)[:MAX_PATCHES_PER_LEVEL]:
            # Outer contours run anticlockwise, holes clockwise.
            area = -cv2.contourArea(contour, oriented=True)
            if area <= 0:
                continue
            found = [_as_ellipse(contour, area)]
            is_clean = found[0] and found[0].promise > CLEAN_PROMISE
            if not is_clean and merged < MERGED_PER_LEVEL and area > MERGED_MIN_PX**2:
                merged += 1
                found.append(_widest_part(contour))
            for patch in filter(None, found):
                yield patch._replace(promise=patch.promise + level / 1e3)


def _masks(strengths: Any) -> Iterator[tuple[int, Any]]:
    smoothed, strongest = {1: strengths}, strengths.max()
    for level in (level for level in LEVELS if level < strongest):
        for size in (1, *SMOOTHING_PX):
            if size not in smoothed:
                smoothed[size] = cv2.blur(strengths, (size, size))
            rows = smoothed[size][::EDGE_ROW_STEP] > level
            edges = EDGE_ROW_STEP * np.count_nonzero(rows[:, 1:] != rows[:, :-1])
            if edges < size * MAX_EDGES or size == SMOOTHING_PX[-1]:
                yield level, cv2.threshold(smoothed[size], level, 1, cv2.THRESH_BINARY)[1]
                break


def _as_ellipse(contour: Any, area: float) -> _Patch | None:
    hull = cv2.moments(cv2.convexHull(contour))
    hull_area = hull["m00"]
    # An ellipse's matrix is twice the root of its covariance.
    uu, uv, vv = hull["mu20"] / hull_area, hull["mu11"] / hull_area, hull["mu02"] / hull_area
    root = math.sqrt(max(uu * vv - uv * uv, 0))
    roundness, solidity = 2 * root / (uu + vv), area / hull_area
    if solidity < MIN_SOLIDITY or roundness < 2 * MIN_ASPECT / (1 + MIN_ASPECT**2):
        return None
    scale = 2 / math.sqrt(uu + vv + 2 * root)
    # The contour joins pixel centres, half a pixel inside the edge.
    shape = (scale * (uu + root) + 0.5, scale * uv, scale * (vv + root) + 0.5)
    return _Patch(roundness + solidity, hull["m10"] / hull_area, hull["m01"] / hull_area, *shape)


def _widest_part(contour: Any) -> _Patch | None:
    left, top, width, height = cv2.boundingRect(contour)
    scale = min(MERGED_RASTER_PX / max(width, height), 1.0)
    raster = np.zeros((MERGED_RASTER_PX + 3, MERGED_RASTER_PX + 3), np.uint8)
    cv2.fillPoly(raster, [((contour - (left, top)) * scale + 1.5).astype(np.int32)], (1,))
    _, radius, _, (u, v) = cv2.minMaxLoc(cv2.distanceTransform(raster, cv2.DIST_L2, 5))
    if radius < 3:
        return None
    return _Patch(
        MERGED_PROMISE, left + (u - 1) / scale, top + (v - 1) / scale, radius / scale, 0.0, radius / scale
    )
