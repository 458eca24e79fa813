"""Timing statistics in constant memory."""

import math

import numpy as np

from .compiler import Boxed, bind, kernel, new_record

_BINS_PER_OCTAVE = 32
_FLOOR_S = 1e-7
_BINS = 30 * _BINS_PER_OCTAVE
QUANTILES = {"p50": 0.5, "p99": 0.99, "p999": 0.999}
_HISTOGRAM = np.dtype([("longest_s", "f8"), ("sum_s", "f8"), ("counts", "i8", (_BINS,))])


@kernel
def _add(histograms: Boxed, duration_s: float) -> None:
    histogram = histograms[0]
    histogram.sum_s += duration_s
    histogram.longest_s = max(histogram.longest_s, duration_s)
    octaves = math.log2(1 + abs(duration_s) / _FLOOR_S)
    histogram.counts[int(min(_BINS - 1, _BINS_PER_OCTAVE * octaves))] += 1


class Histogram:
    """Durations in logarithmic bins 2% wide."""

    def __init__(self) -> None:
        self._boxed = new_record(_HISTOGRAM)
        self.add = bind(_add, self._boxed)

    def summary_us(self) -> dict[str, float]:
        """Each quantile is the upper edge of its bin."""
        longest_s, sum_s, counts = self._boxed.item()
        total = counts.cumsum()
        summary_s = {
            name: _FLOOR_S * (2 ** ((int(total.searchsorted(share * total[-1])) + 1) / _BINS_PER_OCTAVE) - 1)
            for name, share in QUANTILES.items()
        } | {"max": longest_s, "mean": sum_s / max(int(total[-1]), 1)}
        return {name: round(1e6 * min(value, longest_s), 2) for name, value in summary_s.items()}
