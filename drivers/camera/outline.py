"""Fits ellipses to the edges of coloured patches, along rays from their centres, many at a time.

An ellipse is a 2 x 3 matrix that maps (cos θ, sin θ, 1) to pixels.
"""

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
MIN_DROP = 14
MAX_OUTSIDE_SHARE = 0.75
# An edge is on the ellipse within this share of the radius, plus the pixels that noise moves it.
TOLERANCE, TOLERANCE_PX = 0.025, 0.2
ROUGHNESS_WEIGHT = 0.7
WIDER_TOLERANCES = (2.5, 1.5, 1.0, 0.7)

_ANGLES = 2 * np.pi * (np.arange(RAYS) + 0.5) / RAYS
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)
# A small change of size, centre and stretch moves the edge by these five patterns. A corner matches none.
_PATTERNS = np.array([np.ones(RAYS), *_DIRECTIONS, np.cos(2 * _ANGLES), np.sin(2 * _ANGLES)]).T
_ACROSS = np.linspace(-1, 1, SAMPLES, dtype=np.float32)
_BETWEEN = (_ACROSS[EDGE_SPAN:] + _ACROSS[:-EDGE_SPAN]) / 2


class Traced(NamedTuple):
    ellipses: Any
    support: Any
    """Share of the rays whose edge lies on the ellipse."""
    corners: Any
    """How far 3 to 6 evenly spaced corners stand out of the edge, beyond its roughness, in radii."""


def semi_axes(ellipses: Any) -> Any:
    """Long, then short."""
    return np.linalg.svd(ellipses[..., :2], compute_uv=False)


def sample(image: Image, ellipses: Any, radii: Any) -> Any:
    """Colours on every ray at `radii` (1 is the edge), one row for each ray of each ellipse."""
    ellipses = ellipses.astype(np.float32)
    along = (ellipses[:, :, :2] @ _DIRECTIONS)[..., None] * radii[:, None, None, :]
    points = along + ellipses[:, :, 2, None, None]
    u, v = (points[:, axis].reshape(-1, radii.shape[1]) for axis in (0, 1))
    return cv2.remap(image, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def trace(image: Image, hues: Hues, ellipses: Any, band: float) -> Traced:
    """Moves each ellipse onto the steepest fall of the colour within `band` radii of its edge."""
    radius_px = semi_axes(ellipses).mean(axis=1, keepdims=True)
    bands = np.clip(MIN_BAND_PX / radius_px, band, MAX_BAND).astype(np.float32)
    profiles = strength(sample(image, ellipses, 1 + bands * _ACROSS), hues)
    profiles = profiles.reshape(-1, RAYS, SAMPLES).astype(np.float32)
    drops = profiles[..., :-EDGE_SPAN] - profiles[..., EDGE_SPAN:]
    steepest = drops.max(axis=2, keepdims=True)
    weights = np.maximum(drops - steepest / 2, 0)
    offsets = bands * (weights @ _BETWEEN) / (weights.sum(axis=2) + 1e-6)
    outside = profiles[..., -EDGE_SPAN:].min(axis=2)
    is_edge = (steepest[..., 0] >= MIN_DROP) & (outside < MAX_OUTSIDE_SHARE * profiles.max(axis=2))

    tolerance = TOLERANCE + TOLERANCE_PX / radius_px
    residuals, change = offsets, np.zeros((len(ellipses), _PATTERNS.shape[1]))
    for widening in WIDER_TOLERANCES:
        weighted = _PATTERNS.T * (is_edge / (1 + (residuals / (widening * tolerance)) ** 4))[:, None]
        damped = weighted @ _PATTERNS + 0.01 * np.eye(_PATTERNS.shape[1])
        change = np.linalg.solve(damped, weighted @ offsets[..., None])[..., 0]
        residuals = offsets - change @ _PATTERNS.T
    size, right, down, stretch, shear = np.clip(change, -0.45, 0.45).T
    warp = np.array([[1 + size + stretch, shear, right], [shear, 1 + size - stretch, down]]).transpose(
        2, 0, 1
    )
    moved = ellipses[:, :, :2] @ warp
    moved[:, :, 2] += ellipses[:, :, 2]
    support = (is_edge & (np.abs(residuals) < tolerance)).mean(axis=1)
    waves = np.abs(np.fft.rfft(offsets * is_edge)[:, 3:]) * 2 / RAYS
    cornered = waves[:, :4].max(axis=1)
    roughness = np.sqrt(np.maximum((waves**2).sum(axis=1) - cornered**2, 0))
    return Traced(moved, support, np.maximum(cornered - ROUGHNESS_WEIGHT * roughness, 0))
