"""Pictures with known shapes in them, and rendered frames with known geometry."""

import math

import cv2
import numpy as np

from gazed.config.load import load_rig
from gazed.drivers.camera.features import Spotter
from gazed.drivers.camera.sighting import SIGHTING
from gazed.tools.sim.camera.camera import camera_on_rover
from gazed.tools.sim.camera.render import Renderer
from gazed.tools.sim.camera.room import Start

RED, BLUE = (30, 25, 210), (200, 70, 30)


def backdrop(width=320, height=240, seed=0):
    random = np.random.default_rng(seed)
    blotches = random.uniform(90, 190, (6, 8, 1)) + random.uniform(-8, 8, (6, 8, 3))
    return cv2.resize(blotches.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)


def paint(image, u, v, radius, color=RED, corners=0, aspect=1.0):
    """A disc, or a regular polygon, with a smooth edge."""
    reach = math.ceil(radius) + 2
    top, left = max(int(v) - reach, 0), max(int(u) - reach, 0)
    window = image[top : int(v) + reach, left : int(u) + reach]
    rows, columns = np.indices(window.shape[:2])
    offset = (columns + left - u) / aspect + 1j * (rows + top - v)
    distance = np.abs(offset)
    if corners:
        sector = 2 * np.pi / corners
        distance *= np.cos(np.angle(offset) % sector - sector / 2) / np.cos(sector / 2)
    cover = np.clip(radius - distance + 0.5, 0, 1)[..., None]
    window[:] = np.rint(cover * color + (1 - cover) * window)
    return image


def as_jpeg(image, quality):
    return cv2.imdecode(cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], cv2.IMREAD_COLOR)


class Still:
    """A simulated camera that stands at the origin."""

    def __init__(self, range_m, approach_deg=0.0, bearing_deg=0.0, settings=(), seed=1000):
        self.rig = load_rig("rover", settings)
        start = Start(range_m, math.radians(approach_deg), math.radians(bearing_deg))
        camera = camera_on_rover(self.rig, seed, np.zeros(3), start)
        self.room, self.pose, self._renderer = camera.room, camera.pose(), Renderer(camera.room, seed)

    def frame(self):
        return self._renderer.render(self.pose, 1.0)

    def sighting(self, frame=None):
        return np.frombuffer(Spotter(self.rig).sighting(frame or self.frame()), SIGHTING)[0]
