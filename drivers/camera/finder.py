"""Finds coloured discs and balls in a picture.

Patches of the colour, cut at several strengths from a reduced picture, are the candidates. Each is then
traced in the full picture, and kept if its edge is an ellipse and the colour fills it.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .candidates import MIN_ASPECT, candidates
from .color import Hues, hue_and_chroma, strength
from .frame import Image
from .outline import RAYS, sample, semi_axes, trace

MIN_RADIUS_PX = 1.5
MIN_SUPPORT, MIN_FILL = 0.61, 0.55
# A hexagon's edge is on an ellipse about as often as that of a ball in a hand, but its flaws are regular.
POLYGON_CORNERS, POLYGON_SUPPORT = 0.035, 0.7
MAX_HUE_BEYOND_DEG = 4.0
SIZE_PREFERENCE, HUE_PREFERENCE = 0.5, 2.0
SEARCH_BAND, CHECK_BAND, FINE_BAND = 0.4, 0.2, 0.05
# In radii.
_INSIDE, _AROUND = np.array([[0.3, 0.5, 0.65, 0.8], [2, 3, 4, 6]], np.float32)


class Clues(NamedTuple):
    support: Any
    corners: Any
    slant: Any
    vividness: Any
    smallness: Any
    """Any speck is round to within a pixel, so a small circle must also be vivid and stand alone."""
    clutter: Any


# The log odds of being a circle: rounded from logistic regressions on photographs and rendered pictures.
WEIGHTS = Clues(support=7.5, corners=-12.0, slant=-2.0, vividness=2.0, smallness=-8.0, clutter=-12.0)
BIAS = 1.0


@dataclass(frozen=True)
class Circle:
    ellipse: Any
    """Maps (cos θ, sin θ, 1) to pixels."""
    radius_px: float
    """The longer semi-axis, which a slanted view leaves as it is."""
    odds: float = 0.0
    """The log odds that it is a circle at all."""

    @property
    def u(self) -> float:
        return float(self.ellipse[0, 2])

    @property
    def v(self) -> float:
        return float(self.ellipse[1, 2])

    def contains(self, u: float, v: float) -> bool:
        return math.hypot(u - self.u, v - self.v) <= self.radius_px


def find_circles(image: Image, hues: Hues, least_odds: float = 0.0) -> list[Circle]:
    """The likeliest first: clean, vivid, large and true in hue."""
    ellipses = candidates(image, hues)
    if not len(ellipses):
        return []
    ellipses, odds, colors = _examine(image, hues, ellipses)
    radius_px = semi_axes(ellipses)[:, 0]
    ranked: list[tuple[float, int]] = []
    for i in np.flatnonzero(odds > least_odds).tolist():
        beyond_deg = hues.beyond_deg(hue_and_chroma(colors[i])[0])
        if beyond_deg <= MAX_HUE_BEYOND_DEG:
            off_hue = (1 + beyond_deg / hues.reach_deg) ** 2
            ranked.append((odds[i] + SIZE_PREFERENCE * math.log(radius_px[i]) - HUE_PREFERENCE * off_hue, i))
    circles: list[Circle] = []
    for _, i in sorted(ranked, reverse=True):
        if not any(circle.contains(*ellipses[i, :, 2]) for circle in circles):
            circles.append(Circle(ellipses[i], float(radius_px[i]), float(odds[i])))
    return circles


def _examine(image: Image, hues: Hues, ellipses: Any) -> tuple[Any, Any, Any]:
    """The ellipses fitted to their edges, their log odds, and the colours inside them."""
    ellipses, _, first_corners = trace(image, hues, ellipses, SEARCH_BAND)
    ellipses, support, corners = trace(image, hues, ellipses, CHECK_BAND)
    long_px, short_px = semi_axes(ellipses).T
    colors = sample(image, ellipses, np.concatenate([_INSIDE, _AROUND])[None])
    inside, around = np.split(strength(colors, hues).reshape(len(ellipses), RAYS, -1), 2, axis=2)
    level = np.sort(inside.reshape(len(ellipses), -1))[:, 2 * inside[0].size // 3] + 1.0
    fill, clutter = ((part > level[:, None, None] / 2).mean(axis=(1, 2)) for part in (inside, around))
    clues = Clues(
        support=support,
        corners=np.maximum(first_corners, corners),
        slant=1 - short_px / long_px,
        vividness=np.log(level / 255),
        smallness=1 / np.sqrt(short_px),
        clutter=np.sqrt(clutter / short_px),
    )
    possible = (support >= np.where(clues.corners > POLYGON_CORNERS, POLYGON_SUPPORT, MIN_SUPPORT)) & (
        fill >= MIN_FILL
    )
    possible &= (short_px >= MIN_ASPECT * long_px) & (long_px >= MIN_RADIUS_PX)
    odds = np.where(possible, np.dot(WEIGHTS, clues) + BIAS, -np.inf)
    return ellipses, odds, colors.reshape(len(ellipses), RAYS, -1, 3)[:, :, : len(_INSIDE)]


def sharpened(image: Image, hues: Hues, circle: Circle) -> Circle:
    """A large circle's edge was sampled coarsely; this places it to a fraction of a pixel."""
    ellipse = trace(image, hues, circle.ellipse[None], FINE_BAND).ellipses[0]
    return Circle(ellipse, float(semi_axes(ellipse)[0]), circle.odds)
