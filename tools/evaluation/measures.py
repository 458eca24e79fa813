"""The measures behind every figure. Signals have a row for each tick and a column for each axis."""

import math

import numpy as np
from numpy.typing import ArrayLike

BUZZ_ABOVE_HZ = 20.0


def rms(values: ArrayLike) -> float:
    return math.sqrt(np.mean(np.square(values)))


def jitter(errors: ArrayLike) -> float:
    """The RMS distance of an error from its mean."""
    return math.sqrt(np.var(np.asarray(errors), axis=0).sum())


def buzz(efforts: ArrayLike, rate_hz: float, sustained: ArrayLike) -> float:
    """The worst axis's RMS effort above 20 Hz, over its sustained limit."""
    # Mirrored, so that the ends meet without a step.
    signal = np.concatenate([efforts, np.flip(efforts, axis=0)])
    spectrum = np.fft.rfft(signal, axis=0)
    spectrum[np.fft.rfftfreq(len(signal), 1 / rate_hz) <= BUZZ_ABOVE_HZ] = 0.0
    return float(np.max(np.fft.irfft(spectrum, len(signal), axis=0).std(axis=0) / sustained))
