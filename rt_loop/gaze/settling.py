"""Decides when the camera has settled, within a band that follows the head's own jitter."""

import math

from ...config.rig import Rig
from ..compiler import kernel
from ..state import Box, State
from .solution import head_delay_s

BAND_QUARTILES = 2.5
"""So many times the error's lower quartile takes in 85% of a jitter that is Gaussian on both image axes."""
NARROWEST_BAND_RAD, WIDEST_BAND_RAD = 0.003, 0.025
# The band changes by a factor of e in these times. Their ratio picks the quartile.
WIDENING_S, NARROWING_S = 2.1, 0.7
DWELL_S, DWELL_TICKS = 0.025, 3
"""At a low rate a law needs that many ticks to say that it will wiggle."""


class Settling(State):
    delay_s: float
    dwell_s: float
    band_rad: float
    arrived_s: float
    """For how long the reference has been on the solution."""
    inside_s: float
    """For how long the error has been within the band."""
    is_settled: bool


def new_settling(rig: Rig) -> Box[Settling]:
    settlings = Settling.new()
    settlings[0].delay_s, settlings[0].band_rad = head_delay_s(rig), NARROWEST_BAND_RAD
    settlings[0].dwell_s = max(DWELL_S, DWELL_TICKS * rig.loop.period_s)
    return settlings


@kernel
def update_settling(
    settling: Settling, error_rad: float, count_rad: float, gap_rad: float, is_reached: bool, dt: float
) -> None:
    """`gap_rad` is from the reference to the solution, which `is_reached` if it is final and on target.

    No error is known more finely than `count_rad`, the coarsest encoder's step.
    """
    band_rad = max(settling.band_rad, NARROWEST_BAND_RAD + count_rad)
    settling.arrived_s = (
        settling.arrived_s + dt if is_reached and gap_rad < NARROWEST_BAND_RAD + count_rad else 0.0
    )
    settling.inside_s = settling.inside_s + dt if error_rad < band_rad else 0.0
    if settling.arrived_s > settling.delay_s + settling.dwell_s:
        band_rad *= math.exp(dt / WIDENING_S if BAND_QUARTILES * error_rad > band_rad else -dt / NARROWING_S)
        settling.band_rad = min(band_rad, WIDEST_BAND_RAD)
        settling.is_settled |= settling.inside_s >= settling.dwell_s
    settling.is_settled &= is_reached and max(error_rad, gap_rad) < 2 * band_rad
