"""What a head's camera sees in the `follow` scenario: a target that moves before a cluttered backdrop."""

import functools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ....drivers.camera.frame import Image
from ....drivers.vision.box import Box
from ....rt_loop.compiler import Floats

MARKER, BALL_COLOR = 7, "red"
WIDTH_PX, HEIGHT_PX, CELL_PX = 640, 480, 16
PANORAMA_PX, SPRITE_PX = 3072, 96
NOISE_LEVELS, BLUR_PX = 3.0, 0.7


@functools.lru_cache(1)
def _panorama(seed: int) -> Any:
    random, height = np.random.default_rng([seed, *b"backdrop"]), PANORAMA_PX // 2
    coarse = random.uniform(70, 180, (12, 24, 1)) + random.uniform(-20, 20, (12, 24, 3))
    image = cv2.resize(coarse.astype(np.uint8), (PANORAMA_PX, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(9000):
        x, y, w, h = random.integers((0, 0, 3, 3), (PANORAMA_PX, height, 45, 45)).tolist()
        image[y : y + h, x : x + w] = random.uniform(50, 200) + random.uniform(-25, 25, 3)
    # `remap` is twice as fast with four channels.
    return cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)


def _sprite(kind: str, seed: int) -> Any:
    """Blue, green, red and opacity."""
    random, n = np.random.default_rng([seed, *b"target"]), SPRITE_PX
    sprite = np.zeros((n, n, 4), np.uint8)
    if kind == "marker":
        family = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
        sprite[:] = (230, 230, 230, 255)
        sprite[12:-12, 12:-12, :3] = 25 + family.generateImageMarker(MARKER, n - 24)[..., None] // 255 * 205
    elif kind == "ball":
        sprite[:] = (30, 30, 210, 0)
        cv2.circle(sprite, (n - 1, n - 1), n - 8, (30, 30, 210, 255), -1, cv2.LINE_AA, 1)
    else:
        # A figure: a head, a patterned coat and two legs.
        coat, legs = (random.uniform(10, 240, 3).tolist() for _ in range(2))
        sprite[:] = (*coat, 0)
        cv2.circle(sprite, (48, 11), 10, (120, 150, 205, 255), -1, cv2.LINE_AA)
        sprite[21:60, 24:72] = (*coat, 255)
        sprite[60:95, 30:46] = sprite[60:95, 50:66] = (*legs, 255)
        for x, y in random.integers((24, 21), (63, 53), (7, 2)).tolist():
            sprite[y : y + 6, x : x + 9, :3] = random.uniform(0, 255, 3)
    return sprite


class Stage:
    """`size_m` is the target's height. The backdrop is a sphere of `radius_m` about the origin."""

    def __init__(self, kind: str, seed: int, focal_px: float, size_m: float, radius_m: float) -> None:
        self._kind, self._focal_px, self._size_m, self._radius_m = kind, focal_px, size_m, radius_m
        self._panorama, self._sprite = _panorama(seed), _sprite(kind, seed)
        self._random = np.random.default_rng([seed, *b"sensor"])
        noise = self._random.normal(0, NOISE_LEVELS, (HEIGHT_PX + 64, WIDTH_PX + 64, 3))
        self._noise = noise.round().astype(np.int8)
        # One cell beyond each edge, where interpolation would stop.
        v, u = (np.mgrid[-1 : HEIGHT_PX // CELL_PX + 1, -1 : WIDTH_PX // CELL_PX + 1] + 0.5) * CELL_PX
        rays = np.stack([u - WIDTH_PX / 2, v - HEIGHT_PX / 2, np.full(u.shape, focal_px)], axis=-1)
        self._rays = rays / np.linalg.norm(rays, axis=-1, keepdims=True)

    def render(self, pose: Floats, targets_m: Sequence[Floats] | Floats, smear_px: float = 0.0) -> Image:
        """`pose` is the camera's rotation and position, 3 x 4. Later targets hide earlier ones."""
        image = self._backdrop(pose)
        for target_m in targets_m:
            self._paste(image, pose, target_m)
        image = cv2.GaussianBlur(image, (0, 0), float(np.hypot(BLUR_PX, min(smear_px, 20.0) / 12**0.5)))
        y, x = self._random.integers(64, size=2)
        return np.asarray(
            cv2.add(image, self._noise[y : y + HEIGHT_PX, x : x + WIDTH_PX], dtype=cv2.CV_8U), np.uint8
        )

    def box(self, pose: Floats, target_m: Floats) -> Box:
        """As an operator would draw it."""
        (u, v), side_px = self.pixels(pose, target_m), self._size_m * self._focal_px
        side_px /= np.linalg.norm(target_m - pose[:, 3])
        return Box.around(u, v, float(side_px / 2 if self._kind == "box" else side_px), float(side_px))

    def pixels(self, pose: Floats, points_m: Floats) -> Floats:
        seen = (points_m - pose[:, 3]) @ pose[:, :3]
        return self._focal_px * seen[..., :2] / seen[..., 2:] + ((WIDTH_PX - 1) / 2, (HEIGHT_PX - 1) / 2)

    def _backdrop(self, pose: Floats) -> Any:
        rays, eye_m = self._rays @ pose[:, :3].T, pose[:, 3]
        along_m = rays @ eye_m
        reach_m = np.sqrt(along_m**2 + self._radius_m**2 - eye_m @ eye_m) - along_m
        x, y, z = np.moveaxis(eye_m + reach_m[..., None] * rays, -1, 0)
        heading = np.arctan2(pose[1, 2], pose[0, 2])
        azimuth = heading + np.angle((x + 1j * y) * np.exp(-1j * heading))
        places = PANORAMA_PX / (2 * np.pi) * np.stack([np.pi - azimuth, np.arccos(z / self._radius_m)], -1)
        fine = cv2.resize(places.astype(np.float32), None, fx=CELL_PX, fy=CELL_PX)
        inner: Any = fine[CELL_PX:-CELL_PX, CELL_PX:-CELL_PX]
        seen = cv2.remap(self._panorama, inner, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)  # pyright: ignore
        return cv2.cvtColor(seen, cv2.COLOR_BGRA2BGR)

    def _paste(self, image: Any, pose: Floats, target_m: Floats) -> None:
        """It stands upright, and faces the camera."""
        away = (target_m - pose[:, 3]) / np.linalg.norm(target_m - pose[:, 3])
        right = np.cross(away, (0, 0, 1))
        if away @ pose[:, 2] < 0.5 or not right.any():
            return
        right /= np.linalg.norm(right)
        square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
        corners = self.pixels(pose, target_m + self._size_m * square @ [right, np.cross(away, right)])
        low = np.clip(corners.min(axis=0) - 1, 0, (WIDTH_PX, HEIGHT_PX)).astype(int)
        high = np.clip(corners.max(axis=0) + 2, 0, (WIDTH_PX, HEIGHT_PX)).astype(int)
        if (high <= low).any():
            return
        # Drawn three times as large and averaged, so that edges fall between pixels.
        sources, places = (square + 0.5) * SPRITE_PX - 0.5, 3 * (corners - low) + 1
        warp = cv2.getPerspectiveTransform(sources.astype(np.float32), places.astype(np.float32))
        large = cv2.warpPerspective(self._sprite, warp, (3 * (high - low)).tolist())
        drawn = cv2.resize(large, (high - low).tolist(), interpolation=cv2.INTER_AREA)
        behind, opacity = image[low[1] : high[1], low[0] : high[0]], drawn[..., 3:] / 255
        behind[:] = opacity * drawn[..., :3] + (1 - opacity) * behind
