"""Time, in seconds on a clock that never steps."""

import time
from typing import Protocol

LATE_SHARE = 0.004
_GROWTH = 1.25
_DECAY = _GROWTH ** -(LATE_SHARE / (1 - LATE_SHARE))


class Clock(Protocol):
    def now(self) -> float: ...

    def sleep_until(self, deadline_s: float) -> None: ...


class MonotonicClock:
    """Sleeps until just before a deadline and spins the rest: a spinning core has no wake-up latency."""

    def __init__(self, longest_spin_s: float = 0.0) -> None:
        self._longest_spin_s = self.spin_s = longest_spin_s
        """Follows the computer's wake-up latency: that which all but `LATE_SHARE` of sleeps stay within."""

    now = staticmethod(time.monotonic)

    def sleep_until(self, deadline_s: float) -> None:
        now = time.monotonic
        sleep_s = deadline_s - self.spin_s - now()
        if sleep_s > 0:
            time.sleep(sleep_s)
            self.spin_s = min(self.spin_s * (_GROWTH if now() > deadline_s else _DECAY), self._longest_spin_s)
        while now() < deadline_s:
            pass
