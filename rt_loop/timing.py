"""Timing statistics in constant memory."""

import math

import numpy as np

_BINS_PER_OCTAVE = 32
_FLOOR_S = 1e-7
_BINS = 30 * _BINS_PER_OCTAVE
QUANTILES = {"p50": 0.5, "p99": 0.99, "p999": 0.999}


class Histogram:
    """Durations in logarithmic bins 2% wide."""

    def __init__(self) -> None:
        self._counts = np.zeros(_BINS, np.int64)
        self._bins = self._counts.data
        self._longest_s = self._sum_s = 0.0

    def add(self, duration_s: float) -> None:
        self._sum_s += duration_s
        if duration_s > self._longest_s:
            self._longest_s = duration_s
        self._bins[min(int(_BINS_PER_OCTAVE * math.log2(1 + abs(duration_s) / _FLOOR_S)), _BINS - 1)] += 1

    def summary_us(self) -> dict[str, float]:
        """Each quantile is the upper edge of its bin."""
        total = self._counts.cumsum()
        summary_s = {
            name: _FLOOR_S * (2 ** ((int(total.searchsorted(share * total[-1])) + 1) / _BINS_PER_OCTAVE) - 1)
            for name, share in QUANTILES.items()
        } | {"max": self._longest_s, "mean": self._sum_s / max(int(total[-1]), 1)}
        return {name: round(1e6 * min(value, self._longest_s), 2) for name, value in summary_s.items()}
