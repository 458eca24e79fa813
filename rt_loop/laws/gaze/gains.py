"""A joint's bandwidths, from its delay, its resonance, the buzz that noise causes, and a price on effort."""

import math

from ...compiler import kernel
from ...state import State
from .constants import (
    BUZZ_PRICE,
    DAMPING,
    DISTURBANCE_DELAYS,
    GAIN_MARGIN,
    OBSERVER_DELAYS,
    RECENT_S,
    TOP_RAD_S,
    UNTRUSTED_PHASE_RAD,
)
from .head import Head
from .response import Buzz, Response


class Gains(State):
    # From the rig file.
    control_scale: float
    observer_scale: float
    disturbance_scale: float

    observer_rad_s: float
    disturbance_rad_s: float
    speed_rad_s: float
    position_rad_s: float
    share: float
    """Of the bandwidths that the delay alone would allow."""
    buzz: Buzz
    """Of the feedback torque in N·m, over the square of that share."""


@kernel
def derive(
    gains: Gains, response: Response, head: Head, j: int, inertia_kg_m2: float, trust_s: float
) -> None:
    """`trust_s` is how long the model has been put to the test."""
    T, fastest_rad_s = head.delay_s + head.period_s, 1 / (2 * head.period_s)
    # A prediction multiplies the model's errors by the bandwidth times the delay.
    wo = 1 / (1 / TOP_RAD_S + OBSERVER_DELAYS * T)
    wq, wv = (
        gains.control_scale * wo / DAMPING,
        min(gains.control_scale * min(2 * wo, TOP_RAD_S), fastest_rad_s),
    )
    wo = min(gains.observer_scale * wo, fastest_rad_s)
    # Far above these bandwidths, an error e makes the torque kick · ∫e. It grows with their cube.
    # Until a sweep has shown the resonance, they are halved.
    kick = inertia_kg_m2 * wv * wo * (wo * (1 + wq * T) + DAMPING * wq)
    share = max(kick * response.resonance_s_rad_nm * GAIN_MARGIN, 1.0) ** (-1 / 3)
    share = share if response.resonance_rad_s else 1 / GAIN_MARGIN
    buzz = math.sqrt(gains.buzz.mean_square) / head.sustained_nm[j]
    gains.share = share = share / max(math.sqrt(share**2 * buzz / BUZZ_PRICE), 1.0)
    # A model that is yet to be tested gets no more feedback than the delay would allow without it.
    trusted_rad_s = UNTRUSTED_PHASE_RAD / (T + 1 / TOP_RAD_S) * (1 + trust_s / RECENT_S)
    gains.observer_rad_s, gains.speed_rad_s = share * wo, min(share * wv, trusted_rad_s)
    gains.position_rad_s = min(share * wq, gains.speed_rad_s / DAMPING**2)
    wd = gains.disturbance_scale / (2 / gains.position_rad_s + DISTURBANCE_DELAYS * T)
    gains.disturbance_rad_s = min(wd, gains.observer_rad_s / 2)
