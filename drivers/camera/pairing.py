"""Matches colour with depth. They come on a library's threads, and depth may take far longer to decode."""

import math
import threading
import time
from collections import deque
from typing import Any, NamedTuple

FRAME_PERIOD_S = 1 / 30
KEPT_FRAMES = 8
"""A quarter of a second: twice what a processor needs for a Kinect v2's depth."""


class Shot(NamedTuple):
    taken_s: float
    """On a clock that colour and depth share."""
    arrived_s: float
    frame: Any


class Pairing:
    def __init__(self, wraps_after_s: float = math.inf) -> None:
        self._wraps_after_s = wraps_after_s
        self._colors, self._depths = deque[Shot](maxlen=KEPT_FRAMES), deque[Shot](maxlen=KEPT_FRAMES)
        self._changed = threading.Condition()

    def add(self, is_color: bool, taken_s: float, frame: Any) -> None:
        with self._changed:
            (self._colors if is_color else self._depths).append(Shot(taken_s, time.monotonic(), frame))
            self._changed.notify()

    def take(self, timeout_s: float) -> tuple[Shot, Shot] | None:
        """The newest colour and depth of one scene. Everything older is dropped."""
        with self._changed:
            return self._changed.wait_for(self._pop_pair, timeout_s)

    def _pop_pair(self) -> tuple[Shot, Shot] | None:
        # In dim light colour comes half as often, and then the nearest may be a whole period away.
        for within_s in (0.55 * FRAME_PERIOD_S, 1.05 * FRAME_PERIOD_S):
            for color in reversed(self._colors):
                for depth in reversed(self._depths):
                    if abs(math.remainder(color.taken_s - depth.taken_s, self._wraps_after_s)) <= within_s:
                        return _pop_through(self._colors, color), _pop_through(self._depths, depth)
        return None


def _pop_through(shots: deque[Shot], last: Shot) -> Shot:
    while shots.popleft() is not last:
        pass
    return last
