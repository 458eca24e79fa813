"""A second look at patches that are no ellipse, for a ball that is held, striped, glaring or partly hidden.

Its outline is still a circle, of edges between any two colours. A Hough transform picks the best one around
each patch, and it counts as far as long arcs of edge run along it.
"""

import functools
import math
from typing import Any

import cv2
import numpy as np

from .color import Hues, strength
from .frame import Image
from .outline import (
    DIRECTIONS,
    EDGE_SPAN,
    MIN_STEP,
    RAYS,
    changes,
    color_distance,
    sample,
    semi_axes,
    trace,
)

# Letters and specks of a smaller size have arcs too.
MIN_BALL_RADIUS_PX = 10.0
MOST_PATCHES = 6
FULL_VOTE_STEP, BACKGROUND_SAMPLES = 3 * MIN_STEP, 9
BANDS = (0.12, 0.07)
# A ball's picture is nearly round, and an arc alone would let the ellipse stretch.
STIFFNESS = 6.0
# An edge runs along the outline if the colour changes this many times faster across it.
ALIGNMENT = 2.5
# These are in radii.
SAME_PATCH, SIDESTEP, MOST_SHIFT = 0.25, 0.035, 0.36
_RADII = np.linspace(0.3, 1.8, 43, dtype=np.float32)
_SHIFTS, _SIZES = np.linspace(-MOST_SHIFT, MOST_SHIFT, 11), np.linspace(0.7, 1.35, 12)
_WITHIN_AND_BEYOND = np.array([[0.85, 1.15]], np.float32)
_OUT_IN_AHEAD_BACK = np.array([[[1, 0], [0, 1]], [[-1, 0], [0, -1]], [[0, -1], [1, 0]], [[0, 1], [-1, 0]]])


def round_starts(ellipses: Any) -> Any:
    """A circle on each of the first few patches that are large enough."""
    kept: list[tuple[float, float, float]] = []
    # A stripe is nearly as long as its ball is wide.
    for (u, v), radius in zip(ellipses[:, :, 2], semi_axes(ellipses) @ (2 / 3, 1 / 3), strict=True):
        if radius >= MIN_BALL_RADIUS_PX and all(
            math.dist((u, v, radius), k) > SAME_PATCH * k[2] for k in kept
        ):
            kept.append((u, v, radius))
    return np.array([[[radius, 0, u], [0, radius, v]] for u, v, radius in kept[:MOST_PATCHES]])


def ball_outlines(image: Image, hues: Hues, starts: Any) -> tuple[Any, Any, Any]:
    """The ellipses, the share of each that arcs bear out, and the share that the colour runs over."""
    ellipses = _most_voted(image, starts)
    on_edge = np.zeros(RAYS, bool)
    for band in BANDS:
        ellipses, on_edge, _ = trace(image, changes, ellipses, band, STIFFNESS)
    on_edge &= _runs_along(image, ellipses)
    # A polygon, or texture, touches a circle in many short places.
    in_arc = on_edge & np.roll(on_edge, 1, axis=1) & np.roll(on_edge, -1, axis=1)
    colors = sample(image, ellipses, _WITHIN_AND_BEYOND)
    within, beyond = colors[:, :1], colors[:, 1:]
    runs_over = (color_distance(within, beyond) < MIN_STEP) & (strength(within, hues) > MIN_STEP)
    return ellipses, in_arc.mean(axis=1), (runs_over.reshape(-1, RAYS) & ~on_edge).mean(axis=1)


def _most_voted(image: Image, starts: Any) -> Any:
    votes = np.minimum(changes(sample(image, starts, _RADII[None]))[0] / FULL_VOTE_STEP, 1)
    # Texture has edges everywhere, and so should vote for nothing.
    votes -= cv2.blur(votes, (BACKGROUND_SAMPLES, 1))
    circles, cells = _nearby_circles()
    tally = votes.reshape(len(starts), -1).T.copy().take(cells, axis=0).sum(axis=0)
    best = starts[:, :, :2] @ circles[tally.argmax(axis=0)]
    best[:, :, 2] += starts[:, :, 2]
    return best


@functools.cache
def _nearby_circles() -> tuple[Any, Any]:
    """Circles near the unit circle, and for each ray the cell of the votes in which each of them cuts it."""
    grid = np.reshape(np.meshgrid(_SIZES, _SHIFTS, _SHIFTS), (3, -1))
    size, right, down = grid[:, np.hypot(*grid[1:]) <= MOST_SHIFT]
    along = DIRECTIONS.T @ (right, down)
    cut = along + np.sqrt(size**2 - right**2 - down**2 + along**2)
    between = (_RADII[EDGE_SPAN:] + _RADII[:-EDGE_SPAN]) / 2
    cells = np.rint(np.interp(cut, between, np.arange(len(between)))).astype(np.intp)
    circles = np.array([[size, 0 * size, right], [0 * size, size, down]]).transpose(2, 0, 1)
    return circles, cells + len(between) * np.arange(RAYS)[:, None]


def _runs_along(image: Image, ellipses: Any) -> Any:
    sidestep = np.maximum(1 / semi_axes(ellipses)[:, 1], SIDESTEP)[:, None, None]
    moved = np.repeat(ellipses[None], len(_OUT_IN_AHEAD_BACK), axis=0)
    moved[..., :2] += sidestep * (ellipses[:, :, :2] @ _OUT_IN_AHEAD_BACK[:, None])
    colors = sample(image, moved.reshape(-1, 2, 3), np.ones((1, 1), np.float32)).reshape(len(moved), -1, 3)
    across, along = color_distance(colors[::2], colors[1::2]).reshape(2, -1, RAYS)
    return across > ALIGNMENT * along
