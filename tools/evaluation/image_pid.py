"""Follows as most pan-tilts do: a PID from the error in the picture to the head's speed."""

import numpy as np
from scipy.optimize import minimize

from ...rt_loop.goals import Turn
from .runner import Run

HEAD_LAG_S, TOP_SPEED_RAD_S = 0.015, 2.0
"""The first is what the search allows for the head to take up a speed."""


class Pid:
    """Errors and speeds are complex: right + i·down."""

    def __init__(self, kp: float, ki: float, kd: float) -> None:
        self.gains, self._sum, self._last = (kp, ki, kd), 0j, 0j

    def speed(self, error: complex, dt: float) -> complex:
        (kp, ki, kd), change, self._last = self.gains, error - self._last, error
        self._sum += ki * error * dt
        speed = kp * error + self._sum + kd * change / dt
        return speed / max(abs(speed) / TOP_SPEED_RAD_S, 1.0)


class ImagePid:
    """It is told the true latency, and is tuned by search on the path and motion that it is scored on."""

    def __init__(self, run: Run, latency_s: float) -> None:
        self._run, self._delay_s, self._tick = run, latency_s + HEAD_LAG_S, run.ticks[0]
        slow_s = self._delay_s + 0.05
        self.pid = Pid(0.5 / slow_s, 0.1 / slow_s**2, 0.1)
        self._frame_s, self._rows = self._tick["sighting_captured_s"], [(run.now_s, 0j, 0j)]
        """Times, errors and speeds."""

    def step(self) -> None:
        tick, now_s = self._tick, self._run.now_s
        if (
            tick["sighting_captured_s"] != self._frame_s
            and tick["sighting_tracked"]
            and not self._run.faults()
        ):
            self._frame_s, error = tick["sighting_captured_s"], complex(*tick["sighting_tracked_ray"])
            speed = self.pid.speed(error, max(now_s - self._rows[-1][0], 0.02))
            self._rows.append((now_s, error, speed))
            self._run.loop.pursue(Turn(-speed.real, speed.imag))

    def tune(self) -> None:
        """On what has happened so far, with a head that turns exactly as it is told."""
        times_s, errors, speeds = (np.array(column) for column in zip(*self._rows, strict=True))
        steps_s, seen_s = np.diff(times_s), times_s - self._delay_s
        # The target's bearing is where the head had turned to, plus the error.
        bearings = (
            np.interp(seen_s, times_s, np.append(0, np.cumsum(speeds[:-1] * steps_s))) + errors
        ).tolist()
        before = np.maximum(np.searchsorted(times_s, seen_s, "right") - 1, 0)
        frames = list(
            zip(bearings[1:], steps_s, before[1:], np.maximum(seen_s - times_s[before], 0)[1:], strict=True)
        )

        def cost(logs: np.ndarray) -> float:
            pid, angles, rates, total = Pid(*np.exp(logs).tolist()), [0j], [0j], 0.0
            for bearing, dt, k, since_s in frames:
                error = bearing - angles[k] - rates[k] * since_s
                angles.append(angles[-1] + rates[-1] * dt)
                rates.append(pid.speed(error, max(dt, 0.02)))
                total += abs(error) ** 2
            return np.log(total + 1e-12)

        start = np.log(self.pid.gains)
        options = {"initial_simplex": start + np.eye(4, 3), "xatol": 0.03, "fatol": 0.003}
        kp, ki, kd = np.exp(minimize(cost, start, method="Nelder-Mead", options=options).x).tolist()
        self.pid.gains = kp, ki, kd
