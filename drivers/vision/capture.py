"""An ordinary camera, through OpenCV: a V4L2 device, a network stream, or a video file played in time."""

import os
import re
import threading
import time
from collections import deque
from pathlib import Path

import cv2
import numpy as np

from ...config.lens import Lens as LensSection
from ..camera.frame import ArrivalClock, CameraError, Frame, Image, Lens

NO_DEPTH = np.zeros((0, 0), np.float32)
NETWORK_TIMEOUT_MS, CLOSING_S, USUAL_RATE_HZ = 5000, 0.5, 30.0
DEVICE_FROZEN_S, STREAM_FROZEN_S = 1.0, 5.0
"""A sensor's noise never repeats, but a compressed still scene may, from one key frame to the next."""


def quiet_opencv() -> None:
    """Its warnings, and FFmpeg's, would stand beside our own message for the same fault."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def open_video(path: Path) -> cv2.VideoCapture:
    try:
        path.open("rb").close()
    except OSError as error:
        raise CameraError(f"{path}: {error.strerror}. Give a video file.") from None
    # With `file:`, FFmpeg takes no name for a protocol.
    capture = cv2.VideoCapture(f"file:{path.absolute()}", cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise CameraError(f"{path}: not a video, or a damaged one. Copy it again, or save it as MP4.")
    return capture


def rate_hz(capture: cv2.VideoCapture) -> float:
    stated_hz = capture.get(cv2.CAP_PROP_FPS)
    return stated_hz if 0.1 < stated_hz <= 1000 else USUAL_RATE_HZ


class OpencvCamera:
    """A thread reads, so that frames are stamped as they come and a slow tracker always gets the newest."""

    def __init__(self, source: str, lens: LensSection) -> None:
        # A stream's address may hold a password, and messages go to logs.
        self._name, self._lens = re.sub(r"//[^/]*@|\?.*", lambda m: "//" * (m[0][0] == "/"), source), lens
        self._is_device = source.startswith("/dev/")
        self._is_file = not self._is_device and "://" not in source
        # For other sources FFmpeg may make the frames' times up.
        self._has_clock = self._is_device or source.lower().startswith("rtsp")
        self._capture = open_video(Path(source)) if self._is_file else self._open(source)
        self._newest: deque[Frame | CameraError] = deque(maxlen=1)
        self._changed, self._closing = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._read, name="capture", daemon=True)
        self._thread.start()

    def next_frame(self) -> Frame:
        with self._changed:
            self._changed.wait_for(lambda: self._newest)
            newest = self._newest.pop()
        if isinstance(newest, CameraError):
            raise newest
        return newest

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CLOSING_S)

    def _open(self, source: str) -> cv2.VideoCapture:
        if not self._is_device:
            timeouts = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC)
            options = [n for key in timeouts for n in (key, NETWORK_TIMEOUT_MS)]
            # Each further thread of the decoder would hold a frame back.
            capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, [*options, cv2.CAP_PROP_N_THREADS, 1])
            if not capture.isOpened():
                raise CameraError(
                    f"no video at {self._name}. Check the address, the password and the network."
                )
            return capture
        if not os.path.exists(source):
            raise CameraError(f"there is no camera at {source}. Plug it in, or see /dev/v4l/by-id.")
        if not os.access(source, os.R_OK | os.W_OK):
            raise CameraError(f"no permission to open {source}. Join the group `video`.")
        capture = cv2.VideoCapture(source, cv2.CAP_V4L2)
        if not capture.isOpened():
            raise CameraError(
                f"{source} gives no pictures. Close what else uses it, or try the camera's other node."
            )
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._lens.size_px[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._lens.size_px[1])
        capture.set(cv2.CAP_PROP_FPS, USUAL_RATE_HZ)
        return capture

    def _read(self) -> None:
        try:
            self._stream()
        except CameraError as error:
            self._offer(error)
        finally:
            self._capture.release()

    def _stream(self) -> None:
        clock, period_s, last = ArrivalClock(1e-6), 1 / rate_hz(self._capture), np.zeros(0, np.uint8)
        changed_s = due_s = time.monotonic()
        while not self._closing.is_set():
            is_read, image = self._capture.read()
            if not is_read and self._is_file:
                raise CameraError(f"{self._name} has ended, or is damaged from here on. It starts again.")
            if not is_read:
                raise CameraError(f"{self._name} has stopped sending. Check its cable and its power.")
            if self._is_file:
                due_s = max(due_s + period_s, time.monotonic())
                self._closing.wait(due_s - time.monotonic())
            now_s, stamp_us = time.monotonic(), round(1e3 * self._capture.get(cv2.CAP_PROP_POS_MSEC))
            if self._is_file or not np.array_equal(image, last):
                changed_s, last = now_s, np.asarray(image, np.uint8)
            elif now_s - changed_s > (DEVICE_FROZEN_S if self._is_device else STREAM_FROZEN_S):
                raise CameraError(f"{self._name} is frozen on one picture. Unplug it and plug it in again.")
            self._offer(self._frame(clock.steady(stamp_us, now_s) if self._has_clock else now_s, last))

    def _frame(self, arrived_s: float, image: Image) -> Frame:
        height, width = image.shape[:2]
        lens = Lens(self._lens.focal_px(width), (width - 1) / 2, (height - 1) / 2)
        return Frame(arrived_s, image, NO_DEPTH, 0, lens)

    def _offer(self, newest: Frame | CameraError) -> None:
        with self._changed:
            self._newest.append(newest)
            self._changed.notify()
