"""Stands in for the binding, with its mirror and its leak. FAKE_KINECT names a file that says how to fail.

A red disc is 1.5 m away at column 1260, row 400 of the true picture, whose left third has no depth.
As libfreenect2 does, it ends the process if it is left to choose OpenGL and there is no display.
"""

import ctypes
import enum
import itertools
import os
import signal
import threading
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

from ._freenect2 import undisposed

FrameType = enum.Enum("FrameType", "Color Ir Depth")
FrameFormat = enum.Enum("FrameFormat", "BGRX RGBX Float")
_handles = itertools.count()
registered = []


class NoDeviceError(RuntimeError):
    pass


def _mode():
    return Path(os.environ["FAKE_KINECT"]).read_text()


def _frame(array, **fields):
    return SimpleNamespace(to_array=lambda: array, **{"status": 0, "_c_object": next(_handles)} | fields)


class Device:
    def __init__(self):
        if os.environ.get("LIBFREENECT2_PIPELINE", "gl") == "gl" and "DISPLAY" not in os.environ:
            raise SystemExit(255)
        if _mode() == "absent":
            raise NoDeviceError
        self.registration, self._stopped = self, threading.Event()

    def start(self, listener):
        self.color_camera_params = SimpleNamespace(fx=1081.37, fy=1081.37, cx=959.5, cy=539.5)
        self._thread = threading.Thread(target=self._stream, args=(listener,), daemon=True)
        self._thread.start()

    def _stream(self, listener):
        is_rgb = _mode() == "rgbx"
        image = np.full((1080, 1920, 4), 150, np.uint8)
        cv2.circle(image, (1919 - 1260, 400), 43, (210, 25, 30, 0) if is_rgb else (30, 25, 210, 0), -1)
        for count in itertools.count():
            if _mode() != "silent":
                fields = {"timestamp": (2**32 - 1000 + 267 * count) % 2**32}
                listener(FrameType.Color, _frame(image, format=FrameFormat(1 + is_rgb), **fields))
                listener(FrameType.Ir, _frame(None, **fields))
                # The processor decodes every fourth depth frame, and takes four periods over it.
                late = 4 if _mode() == "slow" else 0
                if count % (late or 1) == 0:
                    listener(
                        FrameType.Depth, _frame(None, timestamp=(fields["timestamp"] - 267 * late) % 2**32)
                    )
            if self._stopped.wait(267 * 0.125e-3):
                return

    def apply(self, color, depth, enable_filter=True, with_big_depth=False):
        registered.append((color.timestamp, depth.timestamp))
        if _mode() == "crash":
            os.abort()
        while _mode() == "hang":
            # Holds the interpreter lock, deaf to polite signals.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            ctypes.PyDLL(None).sleep(1000)
        big = np.full((1082, 1920), 1500, np.float32)
        big[:, 1280:], big[0], big[500, :50], big[501:520, :50] = np.inf, 1, np.nan, -1
        frames = (_frame(None), _frame(None), _frame(big))
        undisposed.update({frame._c_object: frame for frame in frames})
        return frames

    def stop(self):
        self._stopped.set()
        self._thread.join()

    def close(self):
        assert self._stopped.is_set()
