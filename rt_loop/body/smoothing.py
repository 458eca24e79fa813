"""Position, speed and acceleration from irregular samples of a position."""

import math

from ..compiler import kernel
from ..state import State

RESTART_AFTER_S = 0.25


class Track(State):
    time_s: float
    position: float
    speed: float
    acceleration: float


def acceleration_lag_s(bandwidth_rad_s: float, interval_s: float) -> float:
    """Position and speed do not lag."""
    return interval_s * (1 + 3 / math.expm1(min(bandwidth_rad_s * interval_s, 50.0)))


@kernel
def track_at(track: Track, time_s: float) -> tuple[float, float, float]:
    dt = min(time_s - track.time_s, RESTART_AFTER_S)
    speed = track.speed + track.acceleration * dt
    return track.position + (track.speed + speed) * dt / 2, speed, track.acceleration


@kernel
def update_track(track: Track, time_s: float, position: float, bandwidth_rad_s: float) -> None:
    """A fading-memory filter with three equal poles, stable at any interval. Old samples are ignored."""
    dt = time_s - track.time_s
    if not (dt > 0.0 and math.isfinite(position)):
        return
    if dt > RESTART_AFTER_S:
        track.position, track.speed, track.acceleration = position, 0.0, 0.0
    else:
        expected, speed, _ = track_at(track, time_s)
        e, pole = position - expected, math.exp(-bandwidth_rad_s * dt)
        track.position = expected + (1 - pole**3) * e
        track.speed = speed + 1.5 * (1 - pole) ** 2 * (1 + pole) * e / dt
        track.acceleration += (1 - pole) ** 3 * e / dt**2
    track.time_s = time_s
