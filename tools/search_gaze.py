"""Tunes `pid` and `pd` on the rough WAM, one delay at a time: python -m gazed.tools.search_gaze LAW [MS...]

It starts from the shipped schedule and prints the rows that belong in rt_loop/laws/gaze/feedback.py.
"""

import math
import sys
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from ..rt_loop.compiler import Floats
from ..rt_loop.laws.gaze.feedback import PD_SCHEDULE, PID_SCHEDULE, loop_lag_s, scheduled
from .search_bench import BareWam, rms

DELAYS_MS = (0.0, 20.0, 50.0, 100.0, 250.0)
SEEDS = (1000, 1001, 1002)
SETTLING_S, SCORED_S = 4.0, 16.0
TRIALS = 60
FIRST_STEP = math.log(1.6)
WIDEST_SCALE = 20.0
SCALES = {"pid": ("kp_scale", "kd_scale", "ki_scale", "feedforward_scale"), "pd": ("kp_scale", "kd_scale")}
UNSTABLE_RAD = 1.0


def best_scales(cost: Callable[[Floats], float], count: int, trials: int = TRIALS) -> tuple[Floats, float]:
    """The factors, from about 1 each, that make a positive `cost` least, and that cost."""
    simplex = np.vstack([np.zeros(count), FIRST_STEP * np.eye(count)])
    found = minimize(
        lambda x: math.log(cost(np.exp(x))),
        simplex[0],
        method="Nelder-Mead",
        bounds=[(-0.99 * math.log(WIDEST_SCALE), 0.99 * math.log(WIDEST_SCALE))] * count,
        options={"initial_simplex": simplex, "maxfev": trials, "xatol": 0.05, "fatol": 0.005},
    )
    return np.exp(found.x), math.exp(found.fun)


def error_rad(law: str, delay_ms: float, scales: Floats) -> float:
    """Line-of-sight error does not show an unstable roll, so a run that nears a speed limit is out."""
    settings = {f"gaze.{name}": float(scale) for name, scale in zip(SCALES[law], scales, strict=True)}
    errors = []
    for seed in SEEDS:
        bench = BareWam("rough", seed, settings | {"gaze.law": law, "loop.inject_delay_ms": delay_ms})
        bench.run(SETTLING_S)
        errors.append(rms(bench.run(SCORED_S)))
        if bench.peak_speed_share > 0.5:
            return UNSTABLE_RAD * bench.peak_speed_share
    return rms(np.array(errors))


def main(law: str, *delays_ms: str) -> None:
    for delay_ms in map(float, delays_ms or DELAYS_MS):
        scales, error = best_scales(lambda x, ms=delay_ms: error_rad(law, ms, x), len(SCALES[law]))
        head = BareWam("rough", 0, {"loop.inject_delay_ms": delay_ms}).tracker.arrays()["head"]
        row = scheduled(loop_lag_s(head), PID_SCHEDULE if law == "pid" else PD_SCHEDULE)
        row[: len(scales)] *= scales
        gains = ", ".join(f"{gain:.3g}" for gain in row)
        print(f"({1e3 * loop_lag_s(head):.1f}, {gains}),  # {1e3 * error:.2f} mrad", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
