"""Kinect v2, through the `freenect2` binding of libfreenect2."""

import importlib
import os
from typing import Any

import cv2
import numpy as np

from .frame import ArrivalClock, CameraError, Frame, Lens
from .pairing import Pairing

TICK_S = 0.125e-3
DEPTH_STEP = 6
WAIT_S = 10.0


class Kinect2:
    def __init__(self) -> None:
        # libfreenect2 would choose OpenGL, which ends the process where there is no display.
        os.environ.setdefault("LIBFREENECT2_PIPELINE", "cpu")
        try:
            self._binding = importlib.import_module("freenect2")
            self._library = importlib.import_module("freenect2._freenect2").lib
        except ImportError as error:
            raise CameraError(
                f"{error}. Install libfreenect2, then `pip install '.[kinect2]'` in gazed's source. "
                "For one in a prefix of its own, give pip PKG_CONFIG_PATH, and list its lib folder in "
                "/etc/ld.so.conf.d and run ldconfig."
            ) from None
        try:
            self._device = self._binding.Device()
        except self._binding.NoDeviceError:
            raise CameraError("no Kinect v2 found. Check its power, USB 3 port and udev rule.") from None
        self._clock = ArrivalClock(TICK_S)
        self._pairing = Pairing(2**32 * TICK_S)
        # The binding's own queue is 16 frames deep, and so half a second stale.
        self._device.start(self._keep)

    def _keep(self, kind: Any, frame: Any) -> None:
        kinds = self._binding.FrameType
        if frame.status == 0 and kind != kinds.Ir:
            self._pairing.add(kind == kinds.Color, frame.timestamp * TICK_S, frame)

    def next_frame(self) -> Frame:
        pair = self._pairing.take(WAIT_S)
        if pair is None:
            raise CameraError("the Kinect v2 sends no frames. Unplug it and plug it in again.")
        (_, arrived_s, color), (*_, depth) = pair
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
