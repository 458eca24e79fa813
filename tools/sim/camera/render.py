"""Colour and depth pictures of a room, with a real camera's flaws.

Walls are ray-cast at the depth's resolution and enlarged; only the decals are drawn pixel by pixel.
"""

import math
from typing import Any

import cv2
import numpy as np

from ....drivers.camera.frame import Frame, Lens
from ....rt_loop.compiler import Floats, kernel
from .room import CENTRE, COLOR, ROUND, A, B, Room

WIDTH, HEIGHT, DEPTH_STEP = 640, 480, 4
FOCAL_PX, CENTRE_U, CENTRE_V = 525.0, 319.5, 239.5
LENS = Lens(FOCAL_PX, CENTRE_U, CENTRE_V)
NEAREST_M, FARTHEST_M, DEPTH_HOLES = 0.5, 4.5, 0.02
NORMAL_BIAS_RAD = math.radians(0.3)
COLOR_NOISE, NOISE_CHOICES = 4.0, 4096
JPEG_QUALITY, JPEG_BLOCK = 80, 16
SHADOW, SHADOW_WIDTH_M = 0.55, 0.6
HIGHLIGHT_RADII = 0.3
CEILING = 200


class Renderer:
    """The seed draws the light's colour and strength, a shadow across the target, and the depth's bias."""

    def __init__(self, room: Room, seed: int) -> None:
        self.room = room
        self._random = random = np.random.default_rng([seed, *b"render"])
        self._light = random.uniform(0.6, 1.1) * (1 + random.uniform(-0.2, 0.2) * np.array([-1, 0, 1]))
        self._across_shadow = random.normal(size=3)
        self._across_shadow /= np.linalg.norm(self._across_shadow)
        self._shadow_edge_m = self._across_shadow @ room.target_m + random.uniform(-0.1, 0.1)
        self._highlight = random.uniform(-0.5, 0.5, 2)
        self._bias_rad = random.normal(0, NORMAL_BIAS_RAD)
        grain = random.normal(3 * COLOR_NOISE, COLOR_NOISE, 3 * WIDTH * HEIGHT + NOISE_CHOICES)
        self._grain = grain.clip(0).astype(np.uint8)
        self._depth_grain = random.normal(size=WIDTH * HEIGHT // DEPTH_STEP**2 + NOISE_CHOICES)
        self._depth_grain[random.random(len(self._depth_grain)) < DEPTH_HOLES] = np.inf

    def render(self, pose: Floats, arrived_s: float, smear_px: float = 0.0) -> Frame:
        """`pose` is the camera's rotation and position in the world, 3 x 4."""
        rotation, position = pose[:, :3], pose[:, 3]
        faces, decals = (
            _in_camera_frame(rows, rotation, position) for rows in (self.room.faces, self.room.decals)
        )
        faces[:, COLOR] *= self._light
        decals[:, COLOR] *= self._light
        shadow = np.append(
            self._across_shadow @ rotation, self._across_shadow @ position - self._shadow_edge_m
        )
        shape = (HEIGHT // DEPTH_STEP, WIDTH // DEPTH_STEP)
        coarse, true_m = np.empty((*shape, 3), np.uint8), np.empty(shape)
        _cast(faces, shadow, coarse, true_m)
        color: Any = cv2.resize(coarse, (WIDTH, HEIGHT))
        for decal in decals:
            _draw(decal, shadow, self._highlight, true_m, color)
        first = self._random.integers(NOISE_CHOICES)
        cv2.add(color, self._grain[first : first + color.size].reshape(color.shape), color)
        _degrade(color, _bounds(decals[0]), smear_px)

        target = decals[0, CENTRE]
        ripple_rad = self._random.normal(0, math.radians(0.5 + 0.7 * min(abs(target[2]), FARTHEST_M) ** 2))
        depth_m = np.empty(shape, np.float32)
        _measure(true_m, self._depth_grain[first:], self._bias_rad, ripple_rad, target, depth_m)
        return Frame(arrived_s, color, depth_m, DEPTH_STEP, LENS)


def _in_camera_frame(rows: list[list[float]], rotation: Floats, position: Floats) -> Floats:
    faces = np.array(rows)
    faces[:, CENTRE] -= position
    for vector in (A, B, CENTRE):
        faces[:, vector] = faces[:, vector] @ rotation
    return faces


def _degrade(color: Any, bounds: tuple[int, int, int, int], smear_px: float) -> None:
    """Motion blur and JPEG, around the target only, which is where they matter."""
    left, top, right, bottom = bounds
    if left >= right or top >= bottom:
        return
    left, top = (max(edge // JPEG_BLOCK - 1, 0) * JPEG_BLOCK for edge in (left, top))
    window = color[top : bottom + JPEG_BLOCK, left : right + JPEG_BLOCK]
    blurred = cv2.blur(window, (2 * round(smear_px / 2) + 1, 1))
    encoded = cv2.imencode(".jpg", blurred, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
    window[:] = cv2.imdecode(encoded, cv2.IMREAD_COLOR)


@kernel
def _from_ray(face: Floats) -> Floats:
    """The matrix that turns a ray (x, y, 1) into (s, t, 1) / z: the inverse of the columns a, b, centre."""
    inverse = np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            p, q, m, n = 3 * ((i + 1) % 3), 3 * ((i + 2) % 3), (j + 1) % 3, (j + 2) % 3
            inverse[i, j] = face[p + m] * face[q + n] - face[p + n] * face[q + m]
    determinant = inverse[0, 0] * face[0] + inverse[0, 1] * face[1] + inverse[0, 2] * face[2]
    for i in range(3):
        for j in range(3):
            inverse[i, j] /= determinant
    return inverse


@kernel
def _hit(M: Floats, x: float, y: float) -> tuple[float, float, float]:
    z = 1 / (M[2, 0] * x + M[2, 1] * y + M[2, 2])
    return z * (M[0, 0] * x + M[0, 1] * y + M[0, 2]), z * (M[1, 0] * x + M[1, 1] * y + M[1, 2]), z


@kernel
def _shade(shadow: Floats, x: float, y: float, z: float) -> float:
    return SHADOW if 0 < z * (shadow[0] * x + shadow[1] * y + shadow[2]) + shadow[3] < SHADOW_WIDTH_M else 1.0


@kernel
def _cast(faces: Floats, shadow: Floats, color: Any, depth_m: Floats) -> None:
    depth_m.fill(math.inf)
    color.fill(CEILING)
    for face in faces:
        M = _from_ray(face)
        for row in range(depth_m.shape[0]):
            y = (DEPTH_STEP * row - CENTRE_V) / FOCAL_PX
            for column in range(depth_m.shape[1]):
                x = (DEPTH_STEP * column - CENTRE_U) * (1 / FOCAL_PX)
                s, t, z = _hit(M, x, y)
                if 0 < z < depth_m[row, column] and abs(s) <= 1 and abs(t) <= 1:
                    depth_m[row, column] = z
                    shade = _shade(shadow, x, y, z)
                    for channel in range(3):
                        color[row, column, channel] = min(shade * face[ROUND - 3 + channel], 255.0)


@kernel
def _bounds(face: Floats) -> tuple[int, int, int, int]:
    left, top, right, bottom = WIDTH, HEIGHT, 0, 0
    for s in (-1.0, 1.0):
        for t in (-1.0, 1.0):
            z = face[8] + s * face[2] + t * face[5]
            if z < NEAREST_M / 10:
                return 0, 0, 0, 0
            u = int(CENTRE_U + FOCAL_PX * (face[6] + s * face[0] + t * face[3]) / z)
            v = int(CENTRE_V + FOCAL_PX * (face[7] + s * face[1] + t * face[4]) / z)
            left, top, right, bottom = (
                min(left, u - 1),
                min(top, v - 1),
                max(right, u + 3),
                max(bottom, v + 3),
            )
    return max(left, 0), max(top, 0), min(right, WIDTH), min(bottom, HEIGHT)


@kernel
def _draw(decal: Floats, shadow: Floats, highlight: Floats, depth_m: Floats, color: Any) -> None:
    M, (left, top, right, bottom) = _from_ray(decal), _bounds(decal)
    pixels_per_s = FOCAL_PX * math.sqrt(decal[0] ** 2 + decal[1] ** 2 + decal[2] ** 2) / decal[8]
    for v in range(top, bottom):
        for u in range(left, right):
            x, y = (u - CENTRE_U) / FOCAL_PX, (v - CENTRE_V) / FOCAL_PX
            s, t, z = _hit(M, x, y)
            edge = math.sqrt(s * s + t * t) if decal[ROUND] else max(abs(s), abs(t))
            cover = min((1 - edge) * pixels_per_s + 0.5, 1.0)
            is_hidden = depth_m[v // DEPTH_STEP, u // DEPTH_STEP] < 0.95 * z
            if cover <= 0 or is_hidden:
                continue
            glare = max(1 - ((s - highlight[0]) ** 2 + (t - highlight[1]) ** 2) / HIGHLIGHT_RADII**2, 0.0)
            shade = _shade(shadow, x, y, z)
            for channel in range(3):
                paint = min(shade * decal[ROUND - 3 + channel] + 255 * glare, 255.0)
                color[v, u, channel] = cover * paint + (1 - cover) * color[v, u, channel]


@kernel
def _measure(
    true_m: Floats, grain: Floats, bias_rad: float, ripple_rad: float, target: Floats, depth_m: Any
) -> None:
    """A bias tilts the whole picture for good; each frame's ripple tilts the part around the target."""
    ripple_m = 0.4
    rows, columns = true_m.shape
    for row in range(rows):
        y = (DEPTH_STEP * row - CENTRE_V) / FOCAL_PX
        for column in range(columns):
            x = (DEPTH_STEP * column - CENTRE_U) * (1 / FOCAL_PX)
            z = true_m[row, column]
            beside_m = x * z - target[0]
            away = (beside_m**2 + (y * z - target[1]) ** 2 + (z - target[2]) ** 2) / ripple_m**2
            z += bias_rad * x * z + ripple_rad * beside_m * max(1 - away * away, 0.0)
            z += (0.001 + 0.0015 * z * z) * grain[row * columns + column]
            depth_m[row, column] = z if NEAREST_M <= z <= FARTHEST_M else 0.0
