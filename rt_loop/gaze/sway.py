"""Rover-like motion: a sum of sines, one at random in each logarithmic bin of 0.1-2 Hz."""

from collections.abc import Sequence

import numpy as np

from ..compiler import Floats

SINES = 40
BAND_HZ = (0.1, 2.0)
CORNER_HZ = 0.3
FADE_IN_S = 2.0


def draw_sines(rms: Sequence[float], seed: int) -> tuple[Floats, Floats, Floats]:
    """Amplitude, frequency (rad/s) and phase, each with a row of sines for every entry of `rms`."""
    random = np.random.default_rng(seed)
    shape = (len(rms), SINES)
    edges = np.linspace(np.log(BAND_HZ[0]), np.log(BAND_HZ[1]), SINES + 1)
    frequency_hz = np.exp(random.uniform(edges[:-1], edges[1:], shape))
    amplitude = 1 / np.sqrt(1 + (frequency_hz / CORNER_HZ) ** 2)
    amplitude *= np.array(rms)[:, None] / np.sqrt((amplitude**2).sum(axis=1, keepdims=True) / 2)
    return amplitude, 2 * np.pi * frequency_hz, random.uniform(0, 2 * np.pi, shape)
