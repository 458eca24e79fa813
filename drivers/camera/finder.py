"""Finds coloured discs and balls in a picture.

Patches of the colour, cut at several strengths from a reduced picture, are the candidates. Each is then
traced in the full picture, and kept if its edge is an ellipse and the colour fills it. If none is, `balls`
takes a second look.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .balls import MIN_BALL_RADIUS_PX, ball_outlines, round_starts
from .candidates import MIN_ASPECT, candidates
from .color import Hues, hue_and_chroma, strength
from .frame import Image
from .outline import RAYS, falls_of, sample, semi_axes, trace

MIN_RADIUS_PX = 1.5
MIN_SUPPORT, MIN_FILL = 0.61, 0.55
# A hexagon's edge is on an ellipse about as often as that of a ball in a hand, but its flaws are regular.
POLYGON_CORNERS, POLYGON_SUPPORT = 0.035, 0.7
MAX_HUE_BEYOND_DEG = 4.0
# For the second look. A balloon or an arch has the arcs of a hidden ball, but its colour runs over the rest.
MIN_ARCS, MAX_RUN_OVER, MIN_BALL_STRENGTH, ARC_WEIGHT = 0.32, 0.15, 70, 10.0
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
    circles = _ranked(hues, least_odds, *_examine(image, hues, ellipses))
    if not circles and len(starts := round_starts(ellipses)):
        return _ranked(hues, least_odds, *_examine_balls(image, hues, starts))
    return circles


def _ranked(hues: Hues, least_odds: float, ellipses: Any, odds: Any, colors: Any) -> list[Circle]:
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
    edges = partial(falls_of, hues)
    ellipses, _, first_corners = trace(image, edges, ellipses, SEARCH_BAND)
    ellipses, on_edge, corners = trace(image, edges, ellipses, CHECK_BAND)
    support, (long_px, short_px) = on_edge.mean(axis=1), semi_axes(ellipses).T
    colors, level, inside, around = _coloring(image, hues, ellipses)
    fill, clutter = inside.mean(axis=(1, 2)), around.mean(axis=(1, 2))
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
    return ellipses, odds, colors


def _examine_balls(image: Image, hues: Hues, starts: Any) -> tuple[Any, Any, Any]:
    """As `_examine`. Stripes and fingers are left out of the colours."""
    ellipses, arcs, run_over = ball_outlines(image, hues, starts)
    colors, level, inside, _ = _coloring(image, hues, ellipses)
    possible = (arcs >= MIN_ARCS) & (run_over <= MAX_RUN_OVER) & (inside.mean(axis=(1, 2)) >= MIN_FILL)
    possible &= (level >= MIN_BALL_STRENGTH) & (semi_axes(ellipses)[:, 1] >= MIN_BALL_RADIUS_PX)
    shown = [all_colors[is_shown] for all_colors, is_shown in zip(colors, inside, strict=True)]
    for i in np.flatnonzero(possible).tolist():
        # Pixels chosen for their hue get no allowance for it.
        possible[i] = hues.beyond_deg(hue_and_chroma(shown[i])[0]) <= 0
    return ellipses, np.where(possible, ARC_WEIGHT * (arcs - MIN_ARCS), -np.inf), shown


def _coloring(image: Image, hues: Hues, ellipses: Any) -> tuple[Any, Any, Any, Any]:
    """The colours inside each ellipse, their usual strength, and where half of it shows, in and around."""
    colors = sample(image, ellipses, np.concatenate([_INSIDE, _AROUND])[None])
    inside, around = np.split(strength(colors, hues).reshape(len(ellipses), RAYS, -1), 2, axis=2)
    level = np.sort(inside.reshape(len(ellipses), -1))[:, 2 * inside[0].size // 3] + 1.0
    half = level[:, None, None] / 2
    return (
        colors.reshape(len(ellipses), RAYS, -1, 3)[:, :, : len(_INSIDE)],
        level,
        inside > half,
        around > half,
    )


def sharpened(image: Image, hues: Hues, circle: Circle) -> Circle:
    """A large circle's edge was sampled coarsely; this places it to a fraction of a pixel."""
    ellipse = trace(image, partial(falls_of, hues), circle.ellipse[None], FINE_BAND).ellipses[0]
    return Circle(ellipse, float(semi_axes(ellipse)[0]), circle.odds)
