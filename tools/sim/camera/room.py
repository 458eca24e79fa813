"""A room with a target on one wall. The rover starts at the world's origin, heading along x."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from ....config.devices.camera import CameraSection
from ....drivers.camera.color import NAMED_HUES
from ....rt_loop.compiler import Floats

ROOM_M, WALL_M = 10.0, 2.5
TARGET_ABOVE_CAMERA_M = 0.15
DEFAULT_RADIUS_M = 0.06
# Columns of a face: it covers centre + s·a + t·b for s and t within ±1, or within the unit circle.
A, B, CENTRE, COLOR = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 12)
ROUND = 12


class Start(NamedTuple):
    range_m: float
    approach_rad: float
    """The line of sight, less the heading that faces the wall."""
    bearing_rad: float
    """Of the target, to the left."""


def draw_start(seed: int, widest_approach_deg: float = 30.0) -> Start:
    random = np.random.default_rng([seed, *b"start"])
    range_m, approach_deg = random.uniform(1, 4), random.uniform(-widest_approach_deg, widest_approach_deg)
    return Start(range_m, math.radians(approach_deg), math.radians(random.uniform(-20, 20)))


@dataclass
class Room:
    facing_rad: float
    faces: list[list[float]] = field(default_factory=list)
    decals: list[list[float]] = field(default_factory=list)
    """Painted on faces, and drawn sharply. The first is the target."""

    @property
    def target_m(self) -> Floats:
        return np.array(self.decals[0][CENTRE])

    def docked_pose(self, standoff_m: float) -> tuple[float, float, float]:
        x_m, y_m, _ = self.target_m.tolist()
        heading = self.facing_rad
        return x_m - standoff_m * math.cos(heading), y_m - standoff_m * math.sin(heading), heading

    def docking_errors(self, pose: Sequence[float], standoff_m: float) -> tuple[float, float]:
        """Of position in metres, and of heading in radians."""
        x_m, y_m, heading = self.docked_pose(standoff_m)
        return math.dist(pose[:2], (x_m, y_m)), abs(math.remainder(pose[2] - heading, math.tau))

    def add_box(self, x_m: float, y_m: float, width_m: float = 0.2, height_m: float = 0.2) -> None:
        """An obstacle on the floor."""
        x, y, z = np.diag([width_m, width_m, height_m]) / 2
        centre = np.array([x_m, y_m, height_m / 2])
        for a, b, out in ((y, z, x), (y, z, -x), (x, z, y), (x, z, -y), (x, y, z)):
            self.faces.append(_face(a, b, centre + out, (90, 110, 120)))


def _face(
    a: Floats, b: Floats, centre: Floats, color: tuple[float, ...], is_round: bool = False
) -> list[float]:
    return [float(value) for value in (*a, *b, *centre, *color, is_round)]


def _paint(hue_deg: float, saturation: float, value: float) -> tuple[float, ...]:
    hsv = np.array([[[hue_deg % 360, saturation, value]]], np.float32)
    return tuple(255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0])


def build_room(camera: CameraSection, start: Start, seed: int) -> Room:
    random = np.random.default_rng([seed, *b"room"])
    room = Room(start.bearing_rad - start.approach_rad)
    cos, sin = math.cos(room.facing_rad), math.sin(room.facing_rad)
    ahead, left, up = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    foot = start.range_m * np.array([math.cos(start.bearing_rad), math.sin(start.bearing_rad), 0])
    half, middle = ROOM_M / 2, foot - ahead * ROOM_M / 2
    room.faces.append(_face(half * ahead, half * left, middle, _paint(random.uniform(20, 40), 0.3, 0.5)))
    for out, along in ((ahead, left), (-ahead, left), (left, ahead), (-left, ahead)):
        paint = _paint(random.uniform(0, 360), random.uniform(0, 0.15), random.uniform(0.5, 0.85))
        room.faces.append(_face(half * along, WALL_M / 2 * up, middle + half * out + WALL_M / 2 * up, paint))

    hue_deg = NAMED_HUES[camera.color].centre_deg if camera.hue_deg is None else camera.hue_deg
    paint = _paint(hue_deg + random.uniform(-5, 5), random.uniform(0.75, 0.9), random.uniform(0.7, 0.9))
    target = foot + (camera.position_m[2] + TARGET_ABOVE_CAMERA_M) * up
    radius_m, side = camera.target_radius_m or DEFAULT_RADIUS_M, random.choice([-1, 1])
    # Half-width and half-height, then place to the side and above, all in the target's radii.
    decals = [
        (1, 1, 0, 0, paint, True),
        (1, 1, 6, 0, paint, False),
        (0.5, 4, -9, 0, paint, False),
        (1, 1, -5, 1, _paint(hue_deg + 180, 0.8, 0.8), True),
    ]
    if camera.target_radius_m:
        decals.append((2.2, 2.2, 13, 3, paint, True))
    for width, height, beside, above, color, is_round in decals:
        centre = target + radius_m * (side * beside * left + above * up)
        room.decals.append(_face(radius_m * width * left, radius_m * height * up, centre, color, is_round))
    return room
