"""Fits inertia, friction and delay to recorded effort and motion, both smoothed by one window."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from ....config.base import MAX_DELAY_MS
from ....config.rig import Rig
from ....daemon.recording.layout import Ticks
from ....rt_loop.compiler import Floats
from ..calibrate.estimate import Undetermined

GRID_S, LAG_STEP_S, SPARE_LAG_S = 0.001, 0.0005, 0.01
# The window's standard deviation: at least this long, and this many samples.
SHORTEST_WINDOW_S, WINDOW_SAMPLES = 0.005, 2.0
# It also keeps the encoder's noise in an acceleration below this: more makes the inertia seem smaller.
ACCELERATION_NOISE_RAD_S2 = 2.0
GAP_SAMPLES, LONGEST_GAP_S = 10, 1.0
SHORTEST_S, LEAST_ROWS, BLOCKS = 3.0, 60, 6
LEAST_EXPLAINED = 0.8
REMEDY = "Record for longer, or run `gazed tune` without a recording: it then moves the robot itself."


class Signals:
    """One part's ticks on an even grid of time, in which long gaps are shortened."""

    def __init__(self, rig: Rig, ticks: Ticks, axes: slice) -> None:
        if len(ticks) * rig.loop.period_s < SHORTEST_S:
            raise Undetermined(
                f"The recording has under {SHORTEST_S:g} s in which the robot is armed and at work. {REMEDY}"
            )
        fields = ("time_s", "written_s", "captured_s", "position_rad", "resolution_rad", "effort")
        steps_s = np.diff(ticks["time_s"], prepend=ticks["time_s"][0])
        if not (all(np.isfinite(ticks[name]).all() for name in fields) and steps_s.min() >= 0):
            raise Undetermined(f"The recording holds impossible values. {REMEDY}")
        self.ticks, self._stated_s = ticks, np.array(rig.link_delays_s()[axes])
        self._origin_s = ticks["time_s"] - np.cumsum(np.minimum(steps_s, LONGEST_GAP_S))
        self.times_s = np.arange(0, ticks["time_s"][-1] - self._origin_s[-1], GRID_S)
        self.lags_s = np.arange(
            -self._stated_s.max() - SPARE_LAG_S,
            MAX_DELAY_MS / 1e3 - self._stated_s.max() + SPARE_LAG_S,
            LAG_STEP_S,
        )
        captured_s = ticks["captured_s"][:, axes]
        self.sampling_s = np.mean(ticks["time_s"][:, None] - captured_s, axis=0) - self._stated_s
        """A sample's usual age beyond the link's delay."""
        sampled_s = np.unique(captured_s[:, 0] - self._origin_s)
        self.sample_period_s = float(np.median(np.diff(sampled_s))) if len(sampled_s) > 1 else math.inf
        if self.sample_period_s > SHORTEST_S / LEAST_ROWS:
            raise Undetermined(f"The recording holds too few samples. {REMEDY}")
        quiet_s = _quiet_window_s(float(ticks["resolution_rad"][-1, axes].max()), self.sample_period_s)
        self._window = max(SHORTEST_WINDOW_S, WINDOW_SAMPLES * self.sample_period_s, quiet_s) / GRID_S
        gaps_s = np.diff(sampled_s, prepend=-np.inf, append=np.inf)[np.searchsorted(sampled_s, self.times_s)]
        reach = round(2 * abs(self.lags_s).max() / GRID_S + 8 * self._window)
        self._whole = minimum_filter1d(gaps_s < GAP_SAMPLES * self.sample_period_s, reach, mode="constant")

    def smoothed(self, captured_s: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
        """A sampled signal, and its first and second derivatives."""
        times_s, fresh = np.unique(captured_s - self._origin_s, return_index=True)
        value = gaussian_filter1d(np.interp(self.times_s, times_s, values[fresh]), self._window, truncate=6)
        rate = np.gradient(value, GRID_S)
        return value, rate, np.gradient(rate, GRID_S)

    def motion(self, axis: int) -> tuple[Floats, Floats, Floats]:
        return self.smoothed(self.ticks["captured_s"][:, axis], self.ticks["position_rad"][:, axis])

    def sliding(self, speed_rad_s: Floats, least_rad_s: float) -> NDArray[np.intp]:
        """Places on the grid around which an axis neither sticks nor turns round."""
        steady = minimum_filter1d(abs(speed_rad_s), round(4 * self._window)) > least_rad_s
        stride = round(self._window)
        return stride * np.flatnonzero(np.logical_and(steady, self._whole)[::stride])

    def efforts(self, axis: int, rows: NDArray[np.intp]) -> Floats:
        """What was sent before each of those places: a column for each of `lags_s`."""
        smooth = gaussian_filter1d(np.gradient(self._impulse(axis, 0.0), GRID_S), self._window)
        return np.interp(self.times_s[rows, None] - self.lags_s, self.times_s, smooth)

    def travel_rad(self, axis: int, late_s: float) -> Floats:
        """How far a joint that takes speeds had been asked to go, `late_s` before each place."""
        return gaussian_filter1d(self._impulse(axis, late_s), self._window)

    def _impulse(self, axis: int, late_s: float) -> Floats:
        written_s, effort = self.ticks["written_s"] - self._origin_s, self.ticks["effort"][:, axis]
        sums = np.cumsum(np.append(0, effort[:-1] * np.diff(written_s)))
        return np.interp(self.times_s - late_s, written_s, sums)

    def delays_s(self, lag_s: float) -> Floats:
        """Each axis's real link delay, if its effort acts `lag_s` later than stated."""
        return (self._stated_s + lag_s).round(6).clip(0, MAX_DELAY_MS / 1e3) + 0.0


def _quiet_window_s(count_rad: float, sample_period_s: float) -> float:
    """White noise of density N leaves a Gaussian's second derivative a variance of 3N / (8√π σ⁵)."""
    density = min(abs(count_rad), math.tau) ** 2 / 12 * sample_period_s
    return (3 * density / (8 * math.sqrt(math.pi) * ACCELERATION_NOISE_RAD_S2**2)) ** (1 / 5)


@dataclass(frozen=True)
class Equations:
    """features · parameters = efforts[:, lag] − known"""

    name: str
    rows: NDArray[np.intp]
    features: Floats
    efforts: Floats
    known: Floats
    is_instrumented: bool = False
    """The effort is the instrumental variable of a noisy first feature. It must not come from feedback."""


@dataclass(frozen=True)
class Solution:
    lag_s: float
    lag_sd_s: float
    parameters: Floats
    sd: Floats


def solve(systems: Sequence[Equations], lags_s: Floats) -> Solution:
    """One lag for all. The uncertainties come from leaving out each stretch of the recording in turn."""
    for system in systems:
        if len(system.rows) < LEAST_ROWS:
            raise Undetermined(f"{system.name} hardly moved. If it is free: {REMEDY}")
    blocks = [np.argsort(np.argsort(system.rows)) * BLOCKS // len(system.rows) for system in systems]
    lag, parameters, left = _best(systems, [block >= 0 for block in blocks])
    for system, mean_square in zip(systems, left, strict=True):
        if not mean_square <= (1 - LEAST_EXPLAINED) * system.efforts[:, lag].var():
            raise Undetermined(
                f"Inertia and friction do not explain how {system.name} moved. Check for play. {REMEDY}"
            )
    lags, others, _ = zip(
        *(_best(systems, [block != out for block in blocks]) for out in range(BLOCKS)), strict=True
    )
    spread = math.sqrt(BLOCKS - 1)
    lag_sd_s = math.hypot(spread * lags_s[list(lags)].std(), LAG_STEP_S / 2)
    return Solution(float(lags_s[lag]), lag_sd_s, parameters, spread * np.std(others, axis=0))


def _best(systems: Sequence[Equations], kept: Sequence[NDArray[np.bool]]) -> tuple[int, Floats, Floats]:
    parameters, left = [], []
    for system, rows in zip(systems, kept, strict=True):
        X, Y = system.features[rows], system.efforts[rows] - system.known[rows, None]
        parameters.append(np.linalg.pinv(X) @ Y)
        left.append(np.mean((Y - X @ parameters[-1]) ** 2, axis=0))
    lag = int(np.prod(left, axis=0).argmin())
    found = np.array(parameters)[..., lag]
    for k, (system, rows) in enumerate(zip(systems, kept, strict=True)):
        if system.is_instrumented:
            X, effort = system.features[rows], system.efforts[rows, lag]
            Z = np.column_stack([effort, X[:, 1:]])
            found[k] = np.linalg.pinv(Z.T @ X) @ Z.T @ (effort - system.known[rows])
    return lag, found, np.array(left)[:, lag]
