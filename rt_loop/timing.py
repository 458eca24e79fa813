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


@kernel
def _add_tick(wake: Boxed, read_to_write: Boxed, cpu: Boxed, ticks: Boxed, cpu_s: float) -> None:
    _add(wake, ticks[0].wake_latency_s)
    _add(read_to_write, ticks[0].written_s - ticks[0].time_s)
    _add(cpu, cpu_s)


class TickTiming:
    def __init__(self, ticks: Boxed) -> None:
        names = ("wake_latency_us", "read_to_write_us", "tick_cpu_us")
        self._histograms = {name: new_record(_HISTOGRAM) for name in names}
        self.add = bind(_add_tick, *self._histograms.values(), ticks)
        """Counts the tick that has just ended, which took this much CPU time with its publishing."""

    def summary(self) -> dict[str, dict[str, float]]:
        return {name: _summary_us(histogram) for name, histogram in self._histograms.items()}


def _summary_us(histograms: Boxed) -> dict[str, float]:
    """The bins are logarithmic and 2% wide. Each quantile is the upper edge of its bin."""
    longest_s, sum_s, counts = histograms.item()
    total = counts.cumsum()
    summary_s = {
        name: _FLOOR_S * (2 ** ((int(total.searchsorted(share * total[-1])) + 1) / _BINS_PER_OCTAVE) - 1)
        for name, share in QUANTILES.items()
    } | {"max": longest_s, "mean": sum_s / max(int(total[-1]), 1)}
    return {name: round(1e6 * min(value, longest_s), 2) for name, value in summary_s.items()}
