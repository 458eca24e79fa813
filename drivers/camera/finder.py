"""Finds coloured discs and balls in a picture.

Patches of the colour, cut at several strengths from a reduced picture, are the candidates. Each is then
traced in the full picture, and kept if its edge is an ellipse and the colour fills it.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from .color import Hues, hue_and_chroma, strength
from .frame import Image
from .outline import RAYS, sample, semi_axes, trace

WORKING_PIXELS = 600_000
MAX_REDUCTION = 4
LEVELS = (36, 70, 110, 160)
MAX_PATCHES_PER_LEVEL = 100
MAX_CANDIDATES = 16
MIN_SOLIDITY = 0.55
MIN_RADIUS_PX = 1.5
# A disc seen from 66° to one side.
MIN_ASPECT = 0.4
MIN_FILL = 0.6
MAX_HUE_BEYOND_DEG = 4.0
MIN_QUALITY = 0.55
# Any speck is round to within a pixel, so a small circle must also be vivid and stand alone.
SMALL_PX = 7.0
VIVID = 130.0
SEARCH_BAND, CHECK_BAND, FINE_BAND = 0.4, 0.2, 0.05
_INSIDE = np.linspace(0.25, 0.8, 4, dtype=np.float32)
_AROUND = np.linspace(1.8, 5.0, 4, dtype=np.float32)


@dataclass(frozen=True)
class Circle:
    ellipse: Any
    """Maps (cos θ, sin θ, 1) to pixels."""
    radius_px: float
    """The longer semi-axis, which a slanted view leaves as it is."""
    quality: float

    @property
    def u(self) -> float:
        return float(self.ellipse[0, 2])

    @property
    def v(self) -> float:
        return float(self.ellipse[1, 2])

    def contains(self, u: float, v: float) -> bool:
        return math.hypot(u - self.u, v - self.v) <= self.radius_px


def find_circles(image: Image, hues: Hues) -> list[Circle]:
    """The likeliest first: clean, vivid and large."""
    ellipses = _candidates(image, hues)
    if not len(ellipses):
        return []
    ellipses = trace(image, hues, ellipses, SEARCH_BAND).ellipses
    ellipses, support = trace(image, hues, ellipses, CHECK_BAND)
    long_px, short_px = semi_axes(ellipses).T
    colors = sample(image, ellipses, np.concatenate([_INSIDE, _AROUND])[None])
    inside, around = np.split(strength(colors, hues).reshape(len(ellipses), RAYS, -1), 2, axis=2)
    level = np.sort(inside.reshape(len(ellipses), -1))[:, 2 * inside[0].size // 3].astype(float)
    fill = (inside > 0.4 * level[:, None, None]).mean(axis=(1, 2))
    clutter = (around > 0.4 * level[:, None, None]).mean(axis=(1, 2))

    aspect = short_px / long_px
    pallor = np.maximum(1 - level / VIVID, 0)
    smallness = np.minimum(SMALL_PX / short_px, 2.0)
    doubt = 0.1 + pallor + np.minimum(3 * clutter, 0.3) + 0.3 * (1 - aspect)
    quality = support - 0.4 * (1 - aspect) - 0.2 * pallor - 0.5 * smallness * doubt
    passed = (
        (quality >= MIN_QUALITY) & (aspect >= MIN_ASPECT) & (fill >= MIN_FILL) & (long_px >= MIN_RADIUS_PX)
    )

    circles: list[Circle] = []
    for i in np.argsort(-(quality + 0.1 * np.log(long_px) + 0.3 * level / 255)):
        if not passed[i] or any(circle.contains(*ellipses[i, :, 2]) for circle in circles):
            continue
        hue_deg, _ = hue_and_chroma(colors[i * RAYS : (i + 1) * RAYS, : len(_INSIDE)])
        if hues.beyond_deg(hue_deg) <= MAX_HUE_BEYOND_DEG:
            circles.append(Circle(ellipses[i], float(long_px[i]), float(quality[i])))
    return circles


def sharpened(image: Image, hues: Hues, circle: Circle) -> Circle:
    """A large circle's edge was sampled coarsely; this places it to a fraction of a pixel."""
    ellipse = trace(image, hues, circle.ellipse[None], FINE_BAND).ellipses[0]
    return Circle(ellipse, float(semi_axes(ellipse)[0]), circle.quality)


def _candidates(image: Image, hues: Hues) -> Any:
    height, width = image.shape[:2]
    step = min(math.ceil(math.sqrt(height * width / WORKING_PIXELS)), MAX_REDUCTION, height, width)
    reduced: Any = image[: height - height % step, : width - width % step]
    if step > 1:
        reduced = cv2.resize(reduced, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    strengths = strength(reduced, hues)
    patches: list[tuple[float, tuple[float, float, float, float, float]]] = []
    for level in LEVELS:
        mask = cv2.threshold(strengths, level, 1, cv2.THRESH_BINARY)[1]
        contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        for contour in sorted(contours, key=len, reverse=True)[:MAX_PATCHES_PER_LEVEL]:
            if patch := _patch(contour):
                patches.append((patch[0] + level / 1e3, patch[1]))

    kept: list[tuple[float, float, float, float, float]] = []
    for _, shape in sorted(patches, reverse=True):
        near = 0.25 * shape[2] + 0.5
        if not any(math.dist(shape[:3], other[:3]) < near for other in kept):
            kept.append(shape)
            if len(kept) == MAX_CANDIDATES:
                break
    centre = (step - 1) / 2
    return np.array(
        [
            [[step * a, step * b, step * u + centre], [step * b, step * c, step * v + centre]]
            for u, v, a, b, c in kept
        ]
    )


def _patch(contour: Any) -> tuple[float, tuple[float, float, float, float, float]] | None:
    """How promising a patch is, and its hull's centre and symmetric shape matrix; None for a hopeless one."""
    # Outer contours run anticlockwise, holes clockwise.
    area = -cv2.contourArea(contour, oriented=True)
    if area < 0 or len(contour) < 3:
        return None
    hull = cv2.moments(cv2.convexHull(contour))
    hull_area = hull["m00"]
    if hull_area < 0.5 or area < MIN_SOLIDITY * hull_area:
        return None
    # An ellipse's matrix is twice the root of its covariance.
    uu, uv, vv = hull["mu20"] / hull_area, hull["mu11"] / hull_area, hull["mu02"] / hull_area
    root = math.sqrt(max(uu * vv - uv * uv, 0))
    roundness = 2 * root / (uu + vv)
    if roundness < 2 * MIN_ASPECT / (1 + MIN_ASPECT**2):
        return None
    scale = 2 / math.sqrt(uu + vv + 2 * root)
    # The contour joins pixel centres, half a pixel inside the edge.
    shape = (scale * (uu + root) + 0.5, scale * uv, scale * (vv + root) + 0.5)
    promise = roundness + area / hull_area + 0.06 * math.log(hull_area)
    return promise, (hull["m10"] / hull_area, hull["m01"] / hull_area, *shape)
