"""What every source of pictures delivers."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Image: TypeAlias = NDArray[np.uint8]

CLOCK_DRIFT = 200e-6


class CameraError(Exception):
    """The message says what happened and what to do about it."""


class Lens(NamedTuple):
    """Of the colour image. Pixel centres are at whole numbers."""

    focal_px: float
    centre_u: float
    centre_v: float


@dataclass(frozen=True)
class Frame:
    arrived_s: float
    """On the loop's clock."""
    color: Image
    """Blue, green, red; not mirrored. The same array again means that the camera repeated itself."""
    depth_m: NDArray[np.float32]
    """Along the axis at every `depth_step`-th colour pixel, from the first; 0 where unknown."""
    depth_step: int
    """0 for a camera without depth."""
    lens: Lens


class Source(Protocol):
    def next_frame(self) -> Frame:
        """Waits for a frame newer than the last, or raises CameraError. A broken camera may hang it."""
        ...

    def close(self) -> None: ...


class ArrivalClock:
    """Takes the jitter out of arrival times, using the camera's own wrapping 32-bit counter."""

    def __init__(self, tick_s: float, max_jitter_s: float = 0.1) -> None:
        self._tick_s, self._max_jitter_s = tick_s, max_jitter_s
        self._ticks, self._time_s = 0, float("-inf")

    def steady(self, ticks: int, arrived_s: float) -> float:
        """When the frame would have arrived, had it been as quick as the quickest before it."""
        expected_s = self._time_s + (ticks - self._ticks) % 2**32 * self._tick_s * (1 + CLOCK_DRIFT)
        self._time_s = expected_s if 0 < arrived_s - expected_s < self._max_jitter_s else arrived_s
        self._ticks = ticks
        return self._time_s
