"""Kinect v1, through libfreenect's C interface.

Its Python binding always claims the tilt motor, for which models 1473 and 1517 need Microsoft's audio
firmware. This reads raw disparity, the one format that libfreenect's replay also serves, and registers it
with typical calibration values.
"""

import ctypes
import ctypes.util
import threading
import time
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .frame import ArrivalClock, CameraError, Frame, Lens
from .pairing import Pairing

CAMERA_ONLY, VGA, RGB, DISPARITY = 0x02, 1, 0, 0
WIDTH, HEIGHT = 640, 480
WAIT_S, PUMP_ENDS_WITHIN_S = 10.0, 0.5
TICK_S = 1 / 60e6
DEPTH_STEP = 4
COLOR_LENS = Lens(525.0, 319.5, 239.5)
DEPTH_LENS = Lens(580.0, 314.5, 235.5)
DEPTH_LENS_LEFT_M = 0.025
# 1/z is linear in the raw value.
INVERSE_DEPTH_AT_ZERO, INVERSE_DEPTH_PER_COUNT = 3.3309495, -0.0030711016
FARTHEST_M = 6.0


class _Mode(ctypes.Structure):
    """freenect_frame_mode, which is only passed on."""

    _fields_ = (("words", ctypes.c_int32 * 4), ("size", ctypes.c_int16 * 2), ("details", ctypes.c_int8 * 4))


_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint32)


def load_library() -> Any:
    try:
        ctypes.CDLL(ctypes.util.find_library("freenect") or "libfreenect.so", ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise CameraError(f"{error}. Install libfreenect (Debian and Ubuntu: libfreenect0.5).") from None
    # Through the process's own symbols, so that a preloaded replay library takes its place.
    library = ctypes.CDLL(None)
    library.freenect_find_video_mode.restype = library.freenect_find_depth_mode.restype = _Mode
    return library


class Kinect1:
    def __init__(self) -> None:
        self._library = library = load_library()
        self._context, self._device = context, device = ctypes.c_void_p(), ctypes.c_void_p()
        if library.freenect_init(ctypes.pointer(context), None) < 0:
            raise CameraError("libfreenect cannot use USB. Check that /dev/bus/usb exists.")
        library.freenect_select_subdevices(context, CAMERA_ONLY)
        if library.freenect_open_device(context, ctypes.pointer(device), 0) < 0:
            found = library.freenect_num_devices(context) > 0
            library.freenect_shutdown(context)
            raise CameraError(
                "the Kinect v1 cannot be opened. Check its udev rule, and that no other program uses it."
                if found
                else "no Kinect v1 found. Check its power and USB cable."
            )
        self._clock, self._pairing = ArrivalClock(TICK_S), Pairing()
        self._callbacks = _Callback(self._keep_color), _Callback(self._keep_depth)
        library.freenect_set_video_mode(device, library.freenect_find_video_mode(VGA, RGB))
        library.freenect_set_depth_mode(device, library.freenect_find_depth_mode(VGA, DISPARITY))
        library.freenect_set_video_callback(device, self._callbacks[0])
        library.freenect_set_depth_callback(device, self._callbacks[1])
        library.freenect_start_video(device)
        library.freenect_start_depth(device)
        self._is_open = True
        self._pump = threading.Thread(target=self._pump_usb, daemon=True)
        self._pump.start()

    def _pump_usb(self) -> None:
        while self._is_open and self._library.freenect_process_events(self._context) >= 0:
            pass

    def _keep_color(self, _: int, pixels: int, ticks: int) -> None:
        rgb = np.frombuffer(ctypes.string_at(pixels, 3 * HEIGHT * WIDTH), np.uint8)
        self._pairing.add(True, time.monotonic(), (rgb.reshape(HEIGHT, WIDTH, 3), ticks))

    def _keep_depth(self, _: int, pixels: int, ticks: int) -> None:
        disparity = np.frombuffer(ctypes.string_at(pixels, 2 * HEIGHT * WIDTH), np.uint16)
        self._pairing.add(False, time.monotonic(), disparity.reshape(HEIGHT, WIDTH))

    def next_frame(self) -> Frame:
        pair = self._pairing.take(WAIT_S)
        if pair is None:
            raise CameraError("the Kinect v1 sends no frames. Unplug it and plug it in again.")
        (_, arrived_s, (rgb, ticks)), (*_, disparity) = pair
        image: Any = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        steady_s = self._clock.steady(ticks, arrived_s)
        return Frame(steady_s, image, registered_depth_m(disparity), DEPTH_STEP, COLOR_LENS)

    def close(self) -> None:
        self._is_open = False
        self._pump.join(PUMP_ENDS_WITHIN_S)
        # A pump that hangs on a dead camera is still inside the library. The process's end frees that.
        if not self._pump.is_alive():
            self._library.freenect_stop_video(self._device)
            self._library.freenect_stop_depth(self._device)
            self._library.freenect_close_device(self._device)
            self._library.freenect_shutdown(self._context)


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
