"""Rover-like motion: a sum of sines, one at random in each logarithmic bin of 0.1-2 Hz."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compiler import Floats, kernel
from ..state import Box, State

SINES = 40
BAND_HZ = (0.1, 2.0)
CORNER_HZ = 0.3
FADE_IN_S = 2.0


class Sine(State):
    """The imaginary part of a phasor that turns a little each tick, which is far cheaper than sin()."""

    phasor_rad: complex
    turn: complex
    frequency_rad_s: float


def draw_sines(rms: Sequence[float], seed: int) -> tuple[Floats, Floats, Floats]:
    """Amplitude, frequency (rad/s) and phase, each with a row of sines for every entry of `rms`."""
    random = np.random.default_rng(seed)
    shape = (len(rms), SINES)
    edges = np.linspace(np.log(BAND_HZ[0]), np.log(BAND_HZ[1]), SINES + 1)
    frequency_hz = np.exp(random.uniform(edges[:-1], edges[1:], shape))
    amplitude = 1 / np.sqrt(1 + (frequency_hz / CORNER_HZ) ** 2)
    amplitude *= np.array(rms)[:, None] / np.sqrt((amplitude**2).sum(axis=1, keepdims=True) / 2)
    return amplitude, 2 * np.pi * frequency_hz, random.uniform(0, 2 * np.pi, shape)


def new_sines(rms_rad: Sequence[float], seed: int, period_s: float) -> NDArray[Any]:
    amplitude_rad, frequency_rad_s, phase_rad = draw_sines(rms_rad, seed)
    sines = np.zeros(amplitude_rad.shape, Sine.layout())
    sines["phasor_rad"] = amplitude_rad * np.exp(1j * phase_rad)
    sines["turn"], sines["frequency_rad_s"] = np.exp(1j * frequency_rad_s * period_s), frequency_rad_s
    return sines


@kernel
def advance_sines(sines: Box[Sine], ticks: int) -> tuple[float, float]:
    """Returns their sum, and its rate of change."""
    sum_rad = sum_rad_s = 0.0
    for k in range(SINES):
        sine = sines[k]
        for _ in range(ticks):
            sine.phasor_rad *= sine.turn
        sum_rad += sine.phasor_rad.imag
        sum_rad_s += sine.phasor_rad.real * sine.frequency_rad_s
    return sum_rad, sum_rad_s
