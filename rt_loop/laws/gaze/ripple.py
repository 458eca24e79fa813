"""Finds the spatial frequency of a joint's torque ripple in the model's residuals.

A periodogram over the angle only has to come near it: from there the filter refines it like any weight.
"""

import math

import numpy as np

from ...compiler import Record, kernel

LOWEST_CYCLES_PER_TURN, STEP_CYCLES_PER_TURN, BINS = 20.0, 4.0, 96
BLOCK_SAMPLES = 250
LEAST_EXPLAINED_SHARE = 0.15
LEAST_CYCLES_SEEN = 0.6
"""The standard deviation of the angles, in cycles, below which a sinusoid is just any curve."""

PERIODOGRAM = np.dtype(
    [(name, "f8") for name in ("samples", "weight", "power", "angle", "angle_squared")]
    + [("sums", "c16", (BINS,))]
)


@kernel
def add_residual(periodogram: Record, angle_rad: float, residual: float, weight: float) -> None:
    periodogram.samples += 1
    periodogram.weight += weight
    periodogram.power += weight * residual**2
    periodogram.angle += weight * angle_rad
    periodogram.angle_squared += weight * angle_rad**2
    lowest, step = LOWEST_CYCLES_PER_TURN * angle_rad, STEP_CYCLES_PER_TURN * angle_rad
    term = weight * residual * complex(math.cos(lowest), math.sin(lowest))
    turn = complex(math.cos(step), math.sin(step))
    for k in range(BINS):
        periodogram.sums[k] += term
        term *= turn


@kernel
def take_peak(periodogram: Record) -> tuple[float, float, float]:
    """Empties it. Gives the strongest ripple's amplitude (0 if none stands out), frequency and mean angle."""
    weight = periodogram.weight
    centre_rad = periodogram.angle / weight
    spread_rad = math.sqrt(max(periodogram.angle_squared / weight - centre_rad**2, 0.0))
    amplitude, cycles = 0.0, 0.0
    for k in range(BINS):
        here, frequency = (
            2 * abs(periodogram.sums[k]) / weight,
            LOWEST_CYCLES_PER_TURN + k * STEP_CYCLES_PER_TURN,
        )
        if here > amplitude and frequency * spread_rad > LEAST_CYCLES_SEEN * math.pi:
            amplitude, cycles = here, frequency
        periodogram.sums[k] = 0.0
    if amplitude**2 / 2 < LEAST_EXPLAINED_SHARE * periodogram.power / weight:
        amplitude = 0.0
    periodogram.samples = periodogram.weight = periodogram.power = 0.0
    periodogram.angle = periodogram.angle_squared = 0.0
    return amplitude, cycles, centre_rad
