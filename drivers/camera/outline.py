"""Fits ellipses to the edges of coloured patches, along rays from their centres, many at a time.

An ellipse is a 2 x 3 matrix that maps (cos θ, sin θ, 1) to pixels.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from .color import Hues, strength
from .frame import Image

RAYS = 48
SAMPLES = 24
EDGE_SPAN = 3
MIN_BAND_PX = 2.5
MAX_BAND = 0.9
MIN_STEP = 14
MAX_OUTSIDE_SHARE = 0.75
# An edge is on the ellipse within this share of the radius, plus the pixels that noise moves it.
TOLERANCE, TOLERANCE_PX = 0.025, 0.2
ROUGHNESS_WEIGHT = 0.7
WIDER_TOLERANCES = (2.5, 1.5, 1.0, 0.7)
LEAST_DAMPING = 0.01

_ANGLES = 2 * np.pi * (np.arange(RAYS) + 0.5) / RAYS
DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)
# A small change of size, centre and stretch moves the edge by these five patterns. A corner matches none.
_PATTERNS = np.array([np.ones(RAYS), *DIRECTIONS, np.cos(2 * _ANGLES), np.sin(2 * _ANGLES)]).T
_ACROSS = np.linspace(-1, 1, SAMPLES, dtype=np.float32)
_BETWEEN = (_ACROSS[EDGE_SPAN:] + _ACROSS[:-EDGE_SPAN]) / 2
_CHANNEL_MEAN = np.full((1, 3), 1 / 3)

# From the colours along rays: the steps between samples, and whether each ray may have an edge at all.
Edges = Callable[[Image], tuple[Any, Any]]


class Traced(NamedTuple):
    ellipses: Any
    on_edge: Any
    """For each ray, whether its edge lies on the ellipse."""
    corners: Any
    """How far 3 to 6 evenly spaced corners stand out of the edge, beyond its roughness, in radii."""


def semi_axes(ellipses: Any) -> Any:
    """Long, then short."""
    return np.linalg.svd(ellipses[..., :2], compute_uv=False)


def sample(image: Image, ellipses: Any, radii: Any) -> Any:
    """Colours on every ray at `radii` (1 is the edge), one row for each ray of each ellipse."""
    ellipses = ellipses.astype(np.float32)
    along = (ellipses[:, :, :2] @ DIRECTIONS)[..., None] * radii[:, None, None, :]
    points = along + ellipses[:, :, 2, None, None]
    u, v = (points[:, axis].reshape(-1, radii.shape[1]) for axis in (0, 1))
    return cv2.remap(image, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def falls_of(hues: Hues, colors: Image) -> tuple[Any, Any]:
    """Edges where the colour's strength falls."""
    profiles = strength(colors, hues).astype(np.float32)
    drops = profiles[:, :-EDGE_SPAN] - profiles[:, EDGE_SPAN:]
    return drops, profiles[:, -EDGE_SPAN:].min(axis=1) < MAX_OUTSIDE_SHARE * profiles.max(axis=1)


def changes(colors: Image) -> tuple[Any, Any]:
    """Edges between any two colours."""
    return color_distance(colors[:, :-EDGE_SPAN], colors[:, EDGE_SPAN:]), True


def color_distance(first: Image, second: Image) -> Any:
    """RMS over the channels."""
    return np.sqrt(cv2.transform(cv2.absdiff(first, second).astype(np.float32) ** 2, _CHANNEL_MEAN))


def trace(image: Image, edges: Edges, ellipses: Any, band: float, stiffness: float = 0.0) -> Traced:
    """Moves each ellipse onto the steepest edge within `band` radii. `stiffness` (rays) resists stretch."""
    radius_px = semi_axes(ellipses).mean(axis=1, keepdims=True)
    bands = np.clip(MIN_BAND_PX / radius_px, band, MAX_BAND).astype(np.float32)
    steps, plausible = edges(sample(image, ellipses, 1 + bands * _ACROSS))
    steepest = steps.max(axis=1)
    weights = np.maximum(steps - steepest[:, None] / 2, 0)
    offsets = bands * (weights @ _BETWEEN / (weights.sum(axis=1) + 1e-6)).reshape(-1, RAYS)
    is_edge = ((steepest >= MIN_STEP) & plausible).reshape(-1, RAYS)

    tolerance = TOLERANCE + TOLERANCE_PX / radius_px
    residuals, change = offsets, np.zeros((len(ellipses), _PATTERNS.shape[1]))
    damping = np.diag(LEAST_DAMPING + np.array([0, 0, 0, stiffness, stiffness]))
    for widening in WIDER_TOLERANCES:
        weighted = _PATTERNS.T * (is_edge / (1 + (residuals / (widening * tolerance)) ** 4))[:, None]
        damped = weighted @ _PATTERNS + damping
        change = np.linalg.solve(damped, weighted @ offsets[..., None])[..., 0]
        residuals = offsets - change @ _PATTERNS.T
    size, right, down, stretch, shear = np.clip(change, -0.45, 0.45).T
    warp = np.array([[1 + size + stretch, shear, right], [shear, 1 + size - stretch, down]]).transpose(
        2, 0, 1
    )
    moved = ellipses[:, :, :2] @ warp
    moved[:, :, 2] += ellipses[:, :, 2]
    on_edge = is_edge & (np.abs(residuals) < tolerance)
    waves = np.abs(np.fft.rfft(offsets * is_edge)[:, 3:]) * 2 / RAYS
    cornered = waves[:, :4].max(axis=1)
    roughness = np.sqrt(np.maximum((waves**2).sum(axis=1) - cornered**2, 0))
    return Traced(moved, on_edge, np.maximum(cornered - ROUGHNESS_WEIGHT * roughness, 0))
