"""Frames from `gazed sim`, over a Unix socket. The reader sends one byte to ask for each frame."""

import socket
import struct

import numpy as np

from .frame import CameraError, Frame, Lens

# Arrival time, lens, height, width, depth step. Then the colour bytes, then the depth as float32.
HEADER = struct.Struct("=4d3H")


class StreamedCamera:
    def __init__(self, path: str | None) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._file = self._socket.makefile("rb")
        try:
            self._socket.connect(path or "")
        except OSError as error:
            self.close()
            raise CameraError(
                f"no simulated camera at {path}: {error.strerror}. Use the rig file of a running `gazed sim`."
            ) from None

    def next_frame(self) -> Frame:
        try:
            self._socket.sendall(b"?")
            arrived_s, *lens, height, width, step = HEADER.unpack(self._file.read(HEADER.size))
            color = np.frombuffer(self._file.read(3 * height * width), np.uint8).reshape(height, width, 3)
            shape = (height // step, width // step) if step else (0, 0)
            depth_m = np.frombuffer(self._file.read(4 * shape[0] * shape[1]), np.float32).reshape(shape)
        except (OSError, ValueError, struct.error):
            raise CameraError("the simulated camera has gone. Start `gazed sim` again.") from None
        return Frame(arrived_s, color, depth_m, step, Lens(*lens))

    def close(self) -> None:
        self._file.close()
        self._socket.close()
