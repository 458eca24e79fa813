"""Finds the spatial frequencies of a joint's cogging in the model's residuals.

A periodogram over the angle only has to come near one: from there the filter refines it like any weight.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ...compiler import Floats, kernel
from ...state import State
from .constants import BINS, STEP_CYCLES, WAVES
from .model import COGGING, COSINE, CYCLES, PER_WAVE, SINE, WEIGHTS, Model, own


class Periodogram(State):
    samples: int
    angles_rad: float
    squared_angles: float
    sums_nm: Annotated[NDArray[np.complex128], BINS]


@kernel
def add_residual(periodogram: Periodogram, angle_rad: float, residual_nm: float) -> None:
    periodogram.samples += 1
    periodogram.angles_rad += angle_rad
    periodogram.squared_angles += angle_rad**2
    term = complex(residual_nm, 0.0)
    turn = complex(math.cos(STEP_CYCLES * angle_rad), math.sin(STEP_CYCLES * angle_rad))
    for b in range(BINS):
        periodogram.sums_nm[b] += term
        term *= turn


@kernel
def _size_nm(w: Floats, wave: int) -> float:
    return math.hypot(w[wave + SINE], w[wave + COSINE])


@kernel
def adopt_peak(periodogram: Periodogram, model: Model, w: Floats, P: Floats, ceiling: Floats, j: int) -> int:
    """Gives joint j's weakest wave to any stronger one in the residuals. Returns its first weight, or 0."""
    count, first = periodogram.samples, own(j) + COGGING
    centre_rad = periodogram.angles_rad / count
    spread_rad = math.sqrt(max(periodogram.squared_angles / count - centre_rad**2, 0.0))
    waves, weakest = range(first, first + WAVES * PER_WAVE, PER_WAVE), first
    for wave in waves:
        weakest = wave if _size_nm(w, wave) < _size_nm(w, weakest) else weakest
    peak_nm = cycles = 0.0
    for b in range(BINS):
        # Over a short travel, a wave cannot be told from a near one, nor a long wave from a slope.
        here_nm, apart = 2 * abs(periodogram.sums_nm[b]) / count, b * STEP_CYCLES / 2
        for wave in waves:
            apart = apart if wave == weakest else min(apart, abs(b * STEP_CYCLES - w[wave + CYCLES]))
        if here_nm > peak_nm and apart * spread_rad > 1:
            peak_nm, cycles = here_nm, b * STEP_CYCLES
        periodogram.sums_nm[b] = 0.0
    periodogram.samples, periodogram.angles_rad, periodogram.squared_angles = 0, 0.0, 0.0
    if peak_nm <= _size_nm(w, weakest):
        return 0
    model.wave_centre_rad[j, (weakest - first) // PER_WAVE] = centre_rad
    w[weakest + SINE], w[weakest + COSINE], w[weakest + CYCLES] = 0.0, 0.0, cycles
    for p in range(weakest, weakest + PER_WAVE):
        for other in range(WEIGHTS):
            P[max(p, other), min(p, other)] = 0.0
        P[p, p] = ceiling[p] = (STEP_CYCLES if p == weakest + CYCLES else 2 * peak_nm) ** 2
    return weakest
