"""The camera process's own socket: it takes the choice of a target, and hands out pictures.

A connection carries one request and its answer, each a line of JSON. No picture passes through the daemon.
"""

import base64
import contextlib
import json
import socket
import threading
import time

import cv2
from pydantic import TypeAdapter

from ..config.errors import GazedError, InputError, Refusal
from ..drivers.vision.watcher import Watcher
from ..rt_loop.goals import Track
from . import protocol
from .protocol import Document

WIDEST_PX, JPEG_QUALITY, CLIENT_TIMEOUT_S = 960, 80, 0.5
_TRACK = TypeAdapter(Track)


class CameraDesk:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self.turn = threading.Lock()
        """Held by whoever uses the watcher."""

    def start(self, listener: socket.socket) -> None:
        threading.Thread(target=self._serve, args=(listener,), name="desk", daemon=True).start()

    def _serve(self, listener: socket.socket) -> None:
        while True:
            with contextlib.suppress(OSError), listener.accept()[0] as client:
                client.settimeout(CLIENT_TIMEOUT_S)
                with client.makefile("rb") as lines:
                    line = lines.readline(protocol.MAX_REQUEST_BYTES)
                try:
                    reply = self._answer(json.loads(line))
                except GazedError as error:
                    reply = protocol.error_reply(error)
                except (ValueError, KeyError, TypeError, RecursionError):
                    reply = protocol.error_reply(InputError("The camera cannot read that request."))
                client.sendall(protocol.encode(reply))

    def _answer(self, request: Document) -> Document:
        if request["command"] == "picture":
            return self._picture()
        with self.turn:
            # It may have waited in the socket while the process restarted.
            if time.monotonic() > request["expires_s"]:
                raise Refusal(protocol.EXPIRED)
            self._watcher.choose(request["goal"] and _TRACK.validate_python(request["goal"]))
        return {}

    def _picture(self) -> Document:
        frame, box = self._watcher.frame, self._watcher.box
        if not frame:
            raise Refusal("The camera has sent no picture yet.")
        (height, width), image = frame.color.shape[:2], frame.color
        if width > WIDEST_PX:
            image = cv2.resize(image, (WIDEST_PX, height * WIDEST_PX // width), interpolation=cv2.INTER_AREA)
        jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
        return {
            "jpeg": base64.b64encode(jpeg.tobytes()).decode(),
            "size_px": [width, height],
            "box": box and [float(value) for value in box],
            "age_s": time.monotonic() - frame.arrived_s,
        }
