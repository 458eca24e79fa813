"""Reduces any number of ticks to what fits a plot, in constant memory."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
BINS = 1600
# Ten steps to a decade would do for the plot; percentiles need finer ones.
STEPS_PER_DECADE = 100
SHORTEST_US, DECADES = 0.1, 8


class Envelope:
    """The lowest and highest value of each signal in each bin of time, so that no spike is lost."""

    def __init__(self, signals: int, bin_s: float) -> None:
        self.bin_s = bin_s
        self.low, self.high = np.full((2, signals, BINS), np.nan)

    @property
    def time_s(self) -> Floats:
        return np.arange(0.5, BINS, dtype=np.float64) * self.bin_s

    def add(self, time_s: Floats, signals: Floats) -> None:
        """`time_s` is finite, rises and is not negative. `signals` has a row for each signal."""
        while time_s[-1] / self.bin_s >= BINS:
            self._widen()
        bins = (time_s / self.bin_s).astype(np.intp)
        starts = np.flatnonzero(np.diff(bins, prepend=-1))
        for extreme, kept in ((np.fmin, self.low), (np.fmax, self.high)):
            kept[:, bins[starts]] = extreme(kept[:, bins[starts]], extreme.reduceat(signals, starts, axis=1))

    def _widen(self) -> None:
        self.bin_s *= 2
        for extreme, kept in ((np.fmin, self.low), (np.fmax, self.high)):
            kept[:, : BINS // 2] = extreme(kept[:, 0::2], kept[:, 1::2])
            kept[:, BINS // 2 :] = np.nan


class Durations:
    """A histogram on a logarithmic scale."""

    edges_us = SHORTEST_US * np.logspace(0, DECADES, DECADES * STEPS_PER_DECADE + 1)

    def __init__(self) -> None:
        self.counts = np.zeros(len(self.edges_us) - 1, np.int64)
        self._longest_us = 0.0

    def add(self, durations_s: Floats) -> None:
        durations_us = 1e6 * np.nan_to_num(durations_s).clip(0, 1e6)
        self._longest_us = max(self._longest_us, float(durations_us.max()))
        self.counts += np.histogram(durations_us.clip(*self.edges_us[[0, -1]]), self.edges_us)[0]

    def summary_us(self) -> dict[str, float]:
        """Each percentile is the upper edge of its bin."""
        total = self.counts.cumsum()
        shares = {"p50": 0.5, "p99": 0.99, "p999": 0.999}
        edges = {name: self.edges_us[1 + total.searchsorted(p * total[-1])] for name, p in shares.items()}
        return {name: min(float(us), self._longest_us) for name, us in edges.items()} | {
            "max": self._longest_us
        }
