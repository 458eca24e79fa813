"""Time, in seconds on a clock that never steps."""

import time
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float: ...

    def sleep_until(self, deadline_s: float) -> None: ...


class MonotonicClock:
    """Sleeps until just before a deadline and spins the rest: a spinning core has no wake-up latency."""

    def __init__(self, spin_s: float = 0.0) -> None:
        self._spin_s = spin_s

    now = staticmethod(time.monotonic)

    def sleep_until(self, deadline_s: float) -> None:
        now = time.monotonic
        sleep_s = deadline_s - self._spin_s - now()
        if sleep_s > 0:
            time.sleep(sleep_s)
        while now() < deadline_s:
            pass
