"""Kinect v1, through the `freenect` binding of libfreenect.

It reads raw disparity, the one format that libfreenect's replay also serves, and registers it with typical
calibration values.
"""

import importlib
import os
import sys
import time
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .frame import ArrivalClock, CameraError, Frame, Lens

TICK_S = 1 / 60e6
DEPTH_STEP = 4
COLOR_LENS = Lens(525.0, 319.5, 239.5)
DEPTH_LENS = Lens(580.0, 314.5, 235.5)
DEPTH_LENS_LEFT_M = 0.025
# 1/z is linear in the raw value.
INVERSE_DEPTH_AT_ZERO, INVERSE_DEPTH_PER_COUNT = 3.3309495, -0.0030711016
FARTHEST_M = 6.0


class Kinect1:
    def __init__(self) -> None:
        # The replay library lacks a function that the binding links to and we never call.
        flags = sys.getdlopenflags()
        sys.setdlopenflags(os.RTLD_LAZY)
        try:
            self._binding = importlib.import_module("freenect")
        except ImportError as error:
            raise CameraError(
                f"{error}. Install libfreenect, then `pip install '.[kinect1]'` in gazed's source."
            ) from None
        finally:
            sys.setdlopenflags(flags)
        self._clock = ArrivalClock(TICK_S)

    def next_frame(self) -> Frame:
        video = self._binding.sync_get_video()
        arrived_s = time.monotonic()
        image: Any = video and cv2.cvtColor(video[0], cv2.COLOR_RGB2BGR)
        depth = video and self._binding.sync_get_depth()
        if not depth:
            raise CameraError("no Kinect v1 found. Check its power, USB cable and udev rule.")
        steady_s = self._clock.steady(video[1], arrived_s)
        return Frame(steady_s, image, registered_depth_m(depth[0]), DEPTH_STEP, COLOR_LENS)

    def close(self) -> None:
        self._binding.sync_stop()


def registered_depth_m(disparity: NDArray[np.uint16]) -> NDArray[np.float32]:
    """Moves each depth pixel to where the colour lens sees it."""
    stride = DEPTH_STEP // 2
    inverse = INVERSE_DEPTH_AT_ZERO + INVERSE_DEPTH_PER_COUNT * disparity[::stride, ::stride]
    rows, columns = np.nonzero(inverse > 1 / FARTHEST_M)
    inverse = inverse[rows, columns]
    x = (stride * columns - DEPTH_LENS.centre_u) / DEPTH_LENS.focal_px - DEPTH_LENS_LEFT_M * inverse
    y = (stride * rows - DEPTH_LENS.centre_v) / DEPTH_LENS.focal_px
    u = np.rint((COLOR_LENS.centre_u + COLOR_LENS.focal_px * x) / DEPTH_STEP).astype(int)
    v = np.rint((COLOR_LENS.centre_v + COLOR_LENS.focal_px * y) / DEPTH_STEP).astype(int)
    height, width = (side // DEPTH_STEP for side in disparity.shape)
    inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
    nearest = np.zeros(height * width)
    np.maximum.at(nearest, (v * width + u)[inside], inverse[inside])
    depth_m = np.divide(1, nearest, out=nearest, where=nearest > 0)
    return depth_m.astype(np.float32).reshape(height, width)
