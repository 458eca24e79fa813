"""Delayed telemetry: one bounded backlog, which each subscriber reads in order at its own pace."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable

from ..config.daemon import DaemonSection
from ..config.errors import InputError
from .protocol import Document, encode


class Downlink:
    def __init__(self, backlog: int) -> None:
        self._held: deque[tuple[float, bytes]] = deque()
        self._backlog: deque[bytes] = deque(maxlen=backlog)
        self._released = 0
        self._sampled_s = float("-inf")
        self._news = asyncio.Event()

    def advance(self, now_s: float, settings: DaemonSection, status: Callable[[], Document]) -> None:
        """Takes a sample if one is due, and releases those whose delay has passed."""
        interval_s = 1 / settings.telemetry_rate_hz
        if now_s - self._sampled_s >= interval_s:
            # Keeps to the rate on average, but makes up for no stall.
            on_time = now_s - self._sampled_s < 2 * interval_s
            self._sampled_s = self._sampled_s + interval_s if on_time else now_s
            sample = status()
            sample["sequence"] = self._released + len(self._held)
            sample["captured_unix_s"] = time.time() - (now_s - sample["captured_s"])
            self._held.append((now_s, encode(sample)))
        while self._held and now_s - self._held[0][0] >= settings.telemetry_delay_s:
            self._backlog.append(self._held.popleft()[1])
            self._released += 1
            self._news.set()

    def sample_early(self) -> None:
        self._sampled_s = float("-inf")

    def follow(self, after: int | None) -> AsyncIterator[bytes]:
        """The samples after that sequence number; with None, those released from now on."""
        if after is not None and after >= self._released:
            raise InputError(
                f"Sample {after} was not sent by this daemon. After a restart, subscribe after -1."
            )
        return self._lines_from(self._released if after is None else after + 1)

    async def _lines_from(self, sequence: int) -> AsyncIterator[bytes]:
        while True:
            while sequence == self._released:
                self._news.clear()
                await self._news.wait()
            sequence = max(sequence, self._released - len(self._backlog))
            yield self._backlog[sequence - self._released]
            sequence += 1
