"""Closes what the network leaves. With τ the servo's lag, the error obeys τ ë + ė = shortfall − feedback.

An observer follows e, ė and the shortfall up to the newest sample. The feedback sent since then carries
them across the link's delay.
"""

import math

from ....compiler import kernel
from ....kinematics.vectors import clip
from ....state import State

# The time constant of the feedback: this long, and these shares of the servo's lag and of the link's delay.
QUICKEST_S, LAG_SHARE, DELAY_SHARE, PERIODS = 0.006, 0.3, 0.7, 2.0
OBSERVER_RATIO, SHORTFALL_RATIO = 1.3, 0.5
"""The bandwidths of the observer and of its shortfall, over that of the feedback."""
DAMPING = 1.6
"""Twice the damping ratio."""


class Error(State):
    rad: float
    rad_s: float
    shortfall_rad_s: float


class Gains(State):
    lag_s: float
    control_rad_s: float
    observer_rad_s: float
    shortfall_rad_s: float


@kernel
def bandwidth_rad_s(lag_s: float, delay_s: float, period_s: float) -> float:
    return 1 / (QUICKEST_S + LAG_SHARE * lag_s + DELAY_SHARE * delay_s + PERIODS * period_s)


@kernel
def advance(error: Error, gains: Gains, feedback_rad_s: float, dt: float) -> None:
    change = (feedback_rad_s - error.shortfall_rad_s + error.rad_s) * math.expm1(-dt / gains.lag_s)
    error.rad += (error.rad_s + change / 2) * dt
    error.rad_s += change
    # A servo makes up its own shortfall in the end. A second integral on top would hunt around stiction.
    error.shortfall_rad_s *= math.exp(-gains.shortfall_rad_s * dt)


@kernel
def correct(error: Error, gains: Gains, measured_rad: float, most_rad_s: float, dt: float) -> None:
    """Puts the observer's poles at those of (s² + DAMPING·o·s + o²)(s + d)."""
    o, d, lag_s = min(gains.observer_rad_s, 0.5 / dt), min(gains.shortfall_rad_s, 0.25 / dt), gains.lag_s
    surprise = (measured_rad - error.rad) * dt
    first = max(DAMPING * o + d - 1 / lag_s, 0.0)
    error.rad += first * surprise
    error.rad_s += (o * (o + DAMPING * d) - first / lag_s) * surprise
    error.shortfall_rad_s = clip(error.shortfall_rad_s + lag_s * o * o * d * surprise, most_rad_s)


@kernel
def feedback_rad_s(error: Error, gains: Gains, resolution_rad: float) -> float:
    """Within half a count a joint is there."""
    w, e = gains.control_rad_s, error.rad - clip(error.rad, resolution_rad / 2)
    return (
        error.shortfall_rad_s
        + gains.lag_s * w * w * e
        + max(DAMPING * w * gains.lag_s - 1, 0.0) * error.rad_s
    )
