"""The features of one frame, as they travel to the loop: the tick's `sighting_` fields, byte for byte."""

import socket
from typing import Protocol

import numpy as np

from ...rt_loop.tick import TICK

PREFIX = "sighting_"
SIGHTING = np.dtype([(name.removeprefix(PREFIX), TICK[name]) for name in TICK.names or () if PREFIX in name])


class SightingFeed(Protocol):
    def poll(self) -> bytes:
        """The oldest sighting not yet taken, or b"". Never waits and never raises."""
        ...


class SocketFeed:
    """The loop's end of the datagram socket that the camera process writes to. It borrows `fd`."""

    def __init__(self, fd: int | None) -> None:
        self._socket = None if fd is None else socket.fromfd(fd, socket.AF_UNIX, socket.SOCK_DGRAM)

    def poll(self) -> bytes:
        try:
            return self._socket.recv(2 * SIGHTING.itemsize, socket.MSG_DONTWAIT) if self._socket else b""
        except OSError:
            return b""

    def __del__(self) -> None:
        if self._socket:
            self._socket.close()
