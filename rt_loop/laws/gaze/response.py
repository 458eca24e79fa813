"""What the rigid model misses at high frequency: a joint's resonance, and its encoder's noise.

Once, a small torque sweeps down through the band in which heads ring. The observer's error at the sweep's
frequency gives the joint's unmodelled compliance there. The noise is measured all the time.
"""

import math

from ...compiler import kernel
from ...state import State
from .constants import BUZZ_PRICE, BUZZ_RAD_S, OCTAVE_S, RECENT_S, SWEEP_OCTAVES
from .head import Head

PROBE_SHARE = math.sqrt(2) * BUZZ_PRICE


class Buzz(State):
    """What a signal holds above the buzz frequency."""

    slow: float
    slower: float
    mean_square: float


@kernel
def hear(buzz: Buzz, value: float, span_s: float) -> None:
    gain = -math.expm1(-BUZZ_RAD_S * span_s / 2)
    fast = value - buzz.slow - buzz.slower
    buzz.slower += gain * fast
    buzz.slow += gain * (value - buzz.slow)
    buzz.mean_square += (fast**2 - buzz.mean_square) * span_s / (span_s + RECENT_S / 2)


class Response(State):
    is_sweeping: bool
    sweep_from: int
    """The tick at which it starts."""
    answer_rad: complex
    smooth_answer_rad: complex
    peak_rad_s: float
    peak_s_rad_nm: float
    resonance_rad_s: float
    """Where the rigid model errs most. 0 until it has been measured."""
    resonance_s_rad_nm: float
    """The compliance there, over the frequency."""
    noise: Buzz
    """Of the observer's error, in rad."""


@kernel
def _sweep(response: Response, head: Head, instant: float) -> tuple[float, float]:
    """Frequency and phase. The frequency is 0 before the sweep, and below the band after it."""
    top_rad_s = min(BUZZ_RAD_S * 2**SWEEP_OCTAVES, 2 / head.period_s)
    elapsed_s, fall_s = (instant - response.sweep_from) * head.period_s, OCTAVE_S / math.log(2)
    rate_rad_s = top_rad_s * math.exp(-max(elapsed_s, 0.0) / fall_s)
    return rate_rad_s * (elapsed_s >= 0), (top_rad_s - rate_rad_s) * fall_s


@kernel
def probe_nm(response: Response, head: Head, j: int) -> float:
    if not response.is_sweeping:
        return 0.0
    rate_rad_s, phase_rad = _sweep(response, head, float(head.now))
    return PROBE_SHARE * head.sustained_nm[j] * math.sin(phase_rad) * (rate_rad_s > BUZZ_RAD_S)


@kernel
def listen(response: Response, head: Head, j: int, error_rad: float, instant: float, span_s: float) -> None:
    """Takes the observer's error, and the instant of the torque that it answers."""
    hear(response.noise, error_rad, span_s)
    if not response.is_sweeping:
        return
    rate_rad_s, phase_rad = _sweep(response, head, instant)
    if rate_rad_s == 0.0:
        return
    gain = span_s / (span_s + math.pi / BUZZ_RAD_S)
    heard_rad = 2 * error_rad * complex(math.cos(phase_rad), math.sin(phase_rad))
    response.answer_rad += gain * (heard_rad - response.answer_rad)
    response.smooth_answer_rad += gain * (response.answer_rad - response.smooth_answer_rad)
    found = abs(response.smooth_answer_rad) / (PROBE_SHARE * head.sustained_nm[j] * rate_rad_s)
    if found >= response.peak_s_rad_nm:
        response.peak_rad_s, response.peak_s_rad_nm = rate_rad_s, found
    if rate_rad_s <= BUZZ_RAD_S:
        response.resonance_rad_s, response.resonance_s_rad_nm = response.peak_rad_s, response.peak_s_rad_nm
        response.is_sweeping = False
