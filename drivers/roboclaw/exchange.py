"""Sends requests in one write and matches up their replies on later ticks."""

from collections import deque
from collections.abc import Iterator, Sequence

from ..budget import BITS_PER_BYTE
from ..ports import SerialPort
from .codec import PACKET_GAP_S, Request

RESYNC_S = 1.2 * PACKET_GAP_S


def wire_time_s(requests: Sequence[Request], baud: int) -> float:
    return sum(len(r.packet) + r.reply_bytes for r in requests) * BITS_PER_BYTE / baud


class Exchange:
    """One is in flight at a time. Waiting out a failed one is the silence that resynchronises."""

    def __init__(self, port: SerialPort, baud: int) -> None:
        self.sent_s = float("-inf")
        self.unanswered: deque[Request] = deque()
        self._port, self._baud = port, baud
        self._received = b""
        self._awaited_bytes = 0
        self._give_up_s = float("-inf")

    def start(self, requests: Sequence[Request], now_s: float) -> None:
        self._port.read()  # Whatever is still there answers an older request.
        self._port.write(b"".join(request.packet for request in requests))
        self.sent_s = now_s
        self.unanswered = deque(requests)
        self._received = b""
        self._awaited_bytes = sum(request.reply_bytes for request in requests)
        self._give_up_s = now_s + wire_time_s(requests, self._baud) + RESYNC_S

    def replies(self) -> Iterator[tuple[Request, tuple[int, ...]]]:
        """Those that have newly arrived whole. Nothing after a damaged one can be framed."""
        received = self._port.read()  # Even between two polls, which is how a pulled cable shows at once.
        if self.unanswered:
            self._received += received
        # A surplus means that a late reply has come too, and its sample is older than it would seem.
        while self.unanswered and len(self._received) <= self._awaited_bytes:
            request = self.unanswered[0]
            fields = request.decode(self._received[: request.reply_bytes])
            if fields is None:
                return
            self._received = self._received[request.reply_bytes :]
            self._awaited_bytes -= request.reply_bytes
            yield self.unanswered.popleft(), fields

    def has_failed(self, now_s: float) -> bool:
        return bool(self.unanswered) and now_s >= self._give_up_s
