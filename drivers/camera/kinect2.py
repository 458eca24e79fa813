"""Kinect v2, through the `freenect2` binding of libfreenect2."""

import importlib
import threading
import time
from typing import Any

import cv2
import numpy as np

from .frame import ArrivalClock, CameraError, Frame, Lens

TICK_S = 0.125e-3
DEPTH_STEP = 6
WAIT_S = 10.0
# A frame period and a half: depth older than that shows another scene than the colour does.
MAX_SKEW_S = 0.05


class Kinect2:
    def __init__(self) -> None:
        try:
            self._binding = importlib.import_module("freenect2")
            self._library = importlib.import_module("freenect2._freenect2").lib
        except ImportError as error:
            raise CameraError(
                f"{error}. Install libfreenect2, then `pip install '.[kinect2]'` in gazed's source."
            ) from None
        try:
            self._device = self._binding.Device()
        except self._binding.NoDeviceError:
            raise CameraError("no Kinect v2 found. Check its power, USB 3 port and udev rule.") from None
        self._clock = ArrivalClock(TICK_S)
        self._newest: dict[Any, tuple[float, Any]] = {}
        self._changed = threading.Condition()
        # The binding's own queue is 16 frames deep, and so half a second stale.
        self._device.start(self._keep_newest)

    def _keep_newest(self, kind: Any, frame: Any) -> None:
        with self._changed:
            if frame.status == 0:
                self._newest[kind] = (time.monotonic(), frame)
                self._changed.notify()

    def _take_pair(self) -> tuple[float, Any, Any] | None:
        kinds = self._binding.FrameType
        color, depth = self._newest.get(kinds.Color), self._newest.get(kinds.Depth)
        if color is None or depth is None or abs(color[0] - depth[0]) > MAX_SKEW_S:
            return None
        self._newest.clear()
        return color[0], color[1], depth[1]

    def next_frame(self) -> Frame:
        with self._changed:
            pair = self._changed.wait_for(self._take_pair, WAIT_S)
        if pair is None:
            raise CameraError("the Kinect v2 sends no frames. Unplug it and plug it in again.")
        arrived_s, color, depth = pair
        is_rgb = color.format == self._binding.FrameFormat.RGBX
        mirrored = cv2.cvtColor(color.to_array(), cv2.COLOR_RGBA2BGR if is_rgb else cv2.COLOR_BGRA2BGR)
        factory = self._device.color_camera_params
        lens = Lens(factory.fx, mirrored.shape[1] - 1 - factory.cx, factory.cy)
        image: Any = cv2.flip(mirrored, 1)
        steady_s = self._clock.steady(color.timestamp, arrived_s)
        return Frame(steady_s, image, self._registered_depth_m(color, depth), DEPTH_STEP, lens)

    def _registered_depth_m(self, color: Any, depth: Any) -> Any:
        results = self._device.registration.apply(color, depth, enable_filter=True, with_big_depth=True)
        try:
            # It has a spare row above and below, and is mirrored like the colour.
            depth_m = results[-1].to_array()[1:-1:DEPTH_STEP, ::-DEPTH_STEP] / np.float32(1e3)
        finally:
            # The binding never frees these: 10 MB a call.
            for result in results:
                self._library.freenect2_frame_dispose(result._c_object)
        depth_m[~(np.isfinite(depth_m) & (depth_m > 0))] = 0
        return depth_m

    def close(self) -> None:
        self._device.stop()
        self._device.close()
