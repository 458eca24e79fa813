"""How strongly each pixel shows a colour."""

import functools
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...config.devices.camera import ColorName
from .frame import Image

TAPER_DEG = 14.0
EXACT_HUE_REACH_DEG = 12.0
DEG_PER_COUNT = 2.0
# Near black, saturation is noise. Above that a shadow lowers the strength only by the root of its darkness.
_BRIGHTNESS_WEIGHT = np.rint(255 * np.sqrt(np.clip(np.arange(256) - 20, 0, None) / 235)).astype(np.uint8)


class Hues(NamedTuple):
    """An arc of the colour wheel. It may pass through 0, as red does."""

    centre_deg: float
    reach_deg: float = EXACT_HUE_REACH_DEG

    def beyond_deg(self, hue_deg: Any) -> Any:
        return np.abs((hue_deg - self.centre_deg + 180) % 360 - 180) - self.reach_deg


# Neighbours overlap, since light and cameras shift hues and people name them loosely.
NAMED_HUES: dict[ColorName, Hues] = {
    "red": Hues(356, 16),
    "orange": Hues(24, 17),
    "yellow": Hues(60, 18),
    "green": Hues(118, 48),
    "cyan": Hues(182, 18),
    "blue": Hues(222, 32),
    "purple": Hues(282, 28),
    "pink": Hues(328, 24),
}


@functools.lru_cache(maxsize=16)
def _hue_weight(hues: Hues) -> Image:
    weight = np.clip(1 - hues.beyond_deg(DEG_PER_COUNT * np.arange(256)) / TAPER_DEG, 0, 1)
    return np.rint(255 * weight).astype(np.uint8)


def strength(image: Image, hues: Hues) -> Any:
    """0 for grey or another hue, 255 for the pure, bright colour."""
    hue, saturation, value = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2HSV))
    vivid = cv2.multiply(saturation, cv2.LUT(value, _BRIGHTNESS_WEIGHT), scale=1 / 255)
    return cv2.multiply(vivid, cv2.LUT(hue, _hue_weight(hues)), scale=1 / 255)


def hue_and_chroma(pixels: Image) -> tuple[float, float]:
    """Of the mean colour, so that highlights and shadows count for little. Degrees, and 0 to 255."""
    mean = pixels.reshape(-1, 3).mean(axis=0, dtype=np.float32)
    return float(cv2.cvtColor(mean.reshape(1, 1, 3) / 255, cv2.COLOR_BGR2HSV)[0, 0, 0]), float(np.ptp(mean))
