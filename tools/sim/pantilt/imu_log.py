"""An IMU's samples as a file holds them, before their times and axes are put in order."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....rt_loop.compiler import Floats


@dataclass(frozen=True)
class ImuLog:
    """One row for each sample, in the sensor's axes. NaN stands for a value that is lacking."""

    place: str
    """What `numbers` count, such as "line"."""
    numbers: NDArray[np.int64]
    times_s: Floats
    rate_rad_s: Floats
    acceleration: Floats | None
    notes: list[str]
    names_acceleration_unit: bool = False
    """Then `acceleration` is in m/s². Otherwise gravity tells: some ROS drivers, too, publish g."""


def usual_step(times: Floats) -> float:
    """The time between samples, also where they were stamped in bursts as they arrived."""
    if len(times) < 2:
        return 0.0
    span = min(max(len(times) // 20, 1), 64)
    single, spread = (float(np.median(np.abs(times[n:] - times[:-n]))) / n for n in (1, span))
    return single if 2 * single > spread else spread


def is_a_clock(times: Floats) -> bool:
    """Drivers that do not stamp their messages leave zeros, or whole seconds."""
    return 4 * len(np.unique(times[np.isfinite(times)])) > 3 * len(times)
