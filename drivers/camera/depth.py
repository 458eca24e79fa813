"""What depth says of the target and of the way ahead."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...config.devices.camera import NEAREST_DEPTH_M, STRIP_SPAN
from .finder import Circle
from .frame import Frame

MIN_PLANE_POINTS = 12
MAX_PLANE_POINTS_ACROSS = 32
# The surface is fitted on the disc, then out to these radii as far as it stays flat.
PLANE_REACHES = (1.0, 2.0, 3.5)
MIN_FLAT_SHARE = 0.6
FLAT_SIGMAS = 3.0
# Depth errors are smooth over the image, so averaging pixels removes only so much.
RIPPLE_RAD, RIPPLE_RAD_PER_M2 = math.radians(0.5), math.radians(0.5)
# A ball's depth departs from a plane by a tenth of its radius.
MAX_BULGE = 0.06

OBSTACLE_POINTS = 4
FLOOR_QUANTILE = 0.1
BLIND_SHARE, NEAR_FLOOR_M = 0.9, (0.6, 1.0)


def depth_noise_m(depth_m: Any) -> Any:
    return 0.001 + 0.0015 * depth_m**2


class Surface(NamedTuple):
    depth_m: float
    """Of the circle's centre; 0 if unknown."""
    normal: tuple[float, float, float] = (0.0, 0.0, 0.0)
    normal_sd_rad: float = 0.0


def _around(frame: Frame, circle: Circle, reach: float) -> tuple[Any, Any, Any]:
    """Valid depths near a circle, their pixel offsets from its centre, and their distance in radii."""
    step, reach_px = frame.depth_step, reach * circle.radius_px + frame.depth_step
    stride = math.ceil(2 * reach_px / step / MAX_PLANE_POINTS_ACROSS)
    top, left = (max(math.ceil((centre - reach_px) / step), 0) for centre in (circle.v, circle.u))
    bottom, right = (max(int((centre + reach_px) / step) + 1, 0) for centre in (circle.v, circle.u))
    window = frame.depth_m[top:bottom:stride, left:right:stride]
    rows, columns = np.nonzero(window)
    offsets = np.array([(left + stride * columns) * step - circle.u, (top + stride * rows) * step - circle.v])
    radii = np.hypot(*(np.linalg.inv(circle.ellipse[:, :2]) @ offsets))
    return window[rows, columns].astype(float), offsets, radii


def circle_depth_m(frame: Frame, circle: Circle) -> float:
    depths_m, _, radii = _around(frame, circle, 1.0)
    inside = np.sort(depths_m[radii <= max(0.8, frame.depth_step / circle.radius_px)])
    return float(inside[len(inside) // 2]) if len(inside) else 0.0


def surface_at(frame: Frame, circle: Circle, depth_m: float) -> Surface:
    """Fits 1/z, which on a plane is linear in the pixel. `depth_m` is the disc's median."""
    focal_px, centre_u, centre_v = frame.lens
    depths_m, offsets, radii = _around(frame, circle, PLANE_REACHES[-1])
    rays, inverse = np.vstack([offsets / focal_px, np.ones(len(radii))]), 1 / depths_m
    noise = depth_noise_m(depth_m) / depth_m**2
    radius_m = circle.radius_px * depth_m / focal_px
    # However slanted the disc, a depth this far from its centre's belongs to something else.
    flat = np.abs(depths_m - depth_m) < radius_m * np.maximum(radii, 1) + FLAT_SIGMAS * depth_noise_m(depth_m)
    fit = None
    for reach in PLANE_REACHES:
        near = radii <= reach
        if fit is not None:
            plane, covariance, _ = fit
            spread = np.sqrt(noise**2 + np.sum(rays * (covariance @ rays), axis=0))
            flat = np.abs(inverse - plane @ rays) < FLAT_SIGMAS * spread
            ring = near & (radii > 1)
            if np.count_nonzero(flat & ring) < MIN_FLAT_SHARE * np.count_nonzero(ring):
                break
        fit = _fit_plane(rays[:, near & flat], inverse[near & flat], noise) or fit
        if fit is not None and reach == 1 and fit[2] * depth_m**2 > MAX_BULGE * radius_m + noise * depth_m**2:
            return Surface(depth_m)
    if fit is None:
        return Surface(depth_m)
    (slope_x, slope_y, at_centre), covariance, _ = fit
    x, y = (circle.u - centre_u) / focal_px, (circle.v - centre_v) / focal_px
    away = (slope_x, slope_y, at_centre - slope_x * x - slope_y * y)
    length = math.hypot(*away)
    ripple_rad = RIPPLE_RAD + RIPPLE_RAD_PER_M2 * depth_m**2
    sd_rad = math.hypot(math.sqrt(covariance[0, 0]) / length, ripple_rad)
    return Surface(1 / at_centre, (-away[0] / length, -away[1] / length, -away[2] / length), sd_rad)


def _fit_plane(rays: Any, inverse: Any, noise: float) -> tuple[Any, Any, float] | None:
    """The plane, its covariance and the scatter about it, after dropping outliers once."""
    for last in (False, True):
        if len(inverse) < MIN_PLANE_POINTS:
            return None
        unit_covariance = np.linalg.inv(rays @ rays.T + 1e-12 * np.eye(3))
        plane = unit_covariance @ (rays @ inverse)
        residuals = inverse - plane @ rays
        scatter = math.sqrt(residuals @ residuals / len(residuals))
        kept = np.abs(residuals) <= FLAT_SIGMAS * max(scatter, noise)
        if last or kept.all():
            return plane, unit_covariance * max(scatter, noise) ** 2, scatter
        rays, inverse = rays[:, kept], inverse[kept]
    return None


class Mounting(NamedTuple):
    height_m: float
    pitch_rad: float
    pitch_slack_rad: float
    """How far the floor in the picture may correct `pitch_rad`."""
    roll_slack_rad: float
    obstacle_height_m: float
    headroom_m: float
    floor_has_depth: bool


def nearest_obstacles_m(frame: Frame, mounting: Mounting, strips: int) -> Any:
    """For each strip, the level distance ahead to what stands on the floor; 0 where nothing does."""
    focal_px, centre_u, centre_v = frame.lens
    edges = (centre_u + focal_px * np.linspace(-STRIP_SPAN, STRIP_SPAN, strips + 1)) / frame.depth_step
    first = np.rint(edges).astype(int)
    columns = np.clip(first[:-1, None] + np.arange(np.diff(first).max()), 0, frame.depth_m.shape[1] - 1)
    z = frame.depth_m.T[columns]
    slope = ((frame.depth_step * np.arange(z.shape[2]) - centre_v) / focal_px).astype(np.float32)

    rightward = ((frame.depth_step * first[:-1] - centre_u) / focal_px).astype(np.float32)
    pitch_rad = _floor_pitch_rad(z[:, 0], slope, rightward, mounting).astype(np.float32)[:, None, None]
    cos, sin = np.cos(pitch_rad), np.sin(pitch_rad)
    descent = slope * cos + sin
    below_m = z * descent
    standing = (z > 0) & (below_m < mounting.height_m - mounting.obstacle_height_m)
    standing &= below_m > -mounting.headroom_m
    ahead_m = np.where(standing, z * (cos - slope * sin), np.float32(np.inf)).reshape(strips, -1)
    # A few stray pixels are no obstacle.
    nearest_m = np.partition(ahead_m, OBSTACLE_POINTS - 1, axis=1)[:, OBSTACLE_POINTS - 1].astype(float)
    nearest_m[np.isinf(nearest_m)] = 0
    # What is too near to measure has no depth, and takes that of the near floor behind it.
    nearest, furthest = (mounting.height_m / distance_m for distance_m in NEAR_FLOOR_M)
    near_floor = (furthest < descent[strips // 2, 0]) & (descent[strips // 2, 0] < nearest)
    watched = z[..., near_floor] if mounting.floor_has_depth and near_floor.sum() >= OBSTACLE_POINTS else z
    nearest_m[(watched == 0).mean(axis=(1, 2)) > BLIND_SHARE] = NEAREST_DEPTH_M / 2
    return nearest_m


def _floor_pitch_rad(z: Any, slope: Any, rightward: Any, mounting: Mounting) -> Any:
    """For each strip, since a camera that rolls sees the floor higher on one side.

    Each point would be on the floor at one pitch. None lies under it, so the least of these is true.
    """
    distances_m = z * np.hypot(1, slope)
    seen = distances_m > mounting.height_m
    if not seen.any():
        return np.full(len(z), mounting.pitch_rad)
    sines = mounting.height_m / np.maximum(distances_m, mounting.height_m)
    pitches = np.where(seen, np.arcsin(sines) - np.arctan(slope), np.inf)
    rolled = _roll_rad(pitches, rightward, mounting.roll_slack_rad) * rightward
    level = (pitches - rolled[:, None])[seen]
    low = int(FLOOR_QUANTILE * len(level))
    correction = float(np.partition(level, low)[low]) - mounting.pitch_rad
    # Past the slack the lowest thing in view is not the floor.
    return mounting.pitch_rad + (correction + rolled) * (abs(correction) <= mounting.pitch_slack_rad)


def _roll_rad(pitches: Any, rightward: Any, slack_rad: float) -> float:
    """The median slope between strips half a picture apart, which an obstacle in a few does not sway."""
    low, half = int(FLOOR_QUANTILE * pitches.shape[1]), len(pitches) // 2
    floors = np.partition(pitches, low, axis=1)[:, low]
    both = np.isfinite(floors[:half] + floors[-half:])
    if not both.any():
        return 0.0
    rise = np.median(floors[-half:][both] - floors[:half][both])
    return float(np.clip(rise / (rightward[-half] - rightward[0]), -slack_rad, slack_rad))
