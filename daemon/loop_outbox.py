"""The loop's way out. It never blocks: tick records may be dropped and counted, nothing else is."""

import contextlib
import socket
from collections import deque

from ..rt_loop.compiler import Boxed
from .messages import TICKS_TAG
from .protocol import Document, encode

BATCH_S = 0.02
_LAST_WORD_TIMEOUT_S = 1.0


class Outbox:
    def __init__(self, link: socket.socket, ticks: Boxed, rate_hz: float) -> None:
        self._link = link
        self._record = ticks.view("u1").data
        self._batch = memoryview(
            bytearray(TICKS_TAG + bytes(max(1, round(BATCH_S * rate_hz)) * ticks.nbytes))
        )
        self._filled = len(TICKS_TAG)
        self._waiting: deque[bytes] = deque()
        self.dropped_ticks = 0

    @property
    def is_backed_up(self) -> bool:
        return bool(self._waiting)

    def add_tick(self) -> None:
        end = self._filled + len(self._record)
        self._batch[self._filled : end] = self._record
        self._filled = end
        if end == len(self._batch):
            self.send_ticks()

    def tell(self, message: Document) -> None:
        """Arrives after every tick added so far, and before every later one."""
        self.send_ticks()
        self._waiting.append(encode(message))
        self._send_waiting()

    def finish(self) -> None:
        """After the last tick there is time to wait a little for the daemon."""
        self._link.settimeout(_LAST_WORD_TIMEOUT_S)
        self._send_waiting()

    def send_ticks(self) -> None:
        filled, self._filled = self._filled, len(TICKS_TAG)
        if filled == len(TICKS_TAG):
            return
        if not (self._send_waiting() and self._send(self._batch[:filled])):
            self.dropped_ticks += filled // len(self._record)

    def _send_waiting(self) -> bool:
        while self._waiting and self._send(self._waiting[0]):
            self._waiting.popleft()
        return not self._waiting

    def _send(self, packet: bytes | memoryview) -> bool:
        with contextlib.suppress(OSError):
            self._link.send(packet)
            return True
        return False
