"""Tunes `pid` or `pd` on a rough plant: python -m gazed.tools.research.search_gaze RIG LAW [DELAY_MS...]

It starts from the rig's own gains and prints the best `[gaze]` scales.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ...config.load import change, load_rig
from ...config.rig import Rig
from ...rt_loop.compiler import Floats
from ..evaluation.gaze import stage, track
from ..evaluation.rms import rms
from ..evaluation.runner import Run
from ..sim.rigs import Setting, build_world
from ..sim.wam.physics import ARM_JOINTS
from .search_bench import BareWam

DELAYS_MS = (0.0, 20.0, 50.0, 100.0, 250.0)
SEEDS = (1000, 1001)
SETTLING_S, SCORED_S = 3.0, 12.0
TRIALS = 36
KNOCK_RAD_S = 3.0
"""Each run starts with a knock, since friction hides an instability until something big happens."""
FIRST_STEP = math.log(1.4)
WIDEST_SCALE = 20.0
SCALES = {"pid": ("kp_scale", "kd_scale", "ki_scale", "feedforward_scale"), "pd": ("kp_scale", "kd_scale")}
FASTEST_SHARE, UNSTABLE_RAD = 0.5, 1.0


def best_scales(cost: Callable[[Floats], float], count: int, trials: int = TRIALS) -> tuple[Floats, float]:
    """The factors, from about 1 each, that make a positive `cost` least, and that cost."""
    simplex = np.vstack([np.zeros(count), FIRST_STEP * np.eye(count)])
    found = minimize(
        lambda x: math.log(cost(np.exp(x))),
        simplex[0],
        method="Nelder-Mead",
        options={"initial_simplex": simplex, "maxfev": trials, "xatol": 0.05, "fatol": 0.005},
    )
    return np.exp(found.x), math.exp(found.fun)


def _on_bare_wam(settings: dict[str, Any], seed: int) -> float:
    """Line-of-sight error does not show an unstable roll, so a run that nears a speed limit is out."""
    bench = BareWam("rough", seed, settings)
    bench.plant.speed_rad_s[ARM_JOINTS:] = KNOCK_RAD_S
    bench.run(SETTLING_S)
    error_rad = rms(bench.run(SCORED_S))
    return UNSTABLE_RAD * bench.peak_speed_share if bench.peak_speed_share > FASTEST_SHARE else error_rad


def _through_drivers(rig: Rig, seed: int) -> float:
    rig = stage(rig, seed)
    with Run(rig, build_world(rig, Setting("rough", seed))) as run:
        run.start_tracking()
        run.run_for(SETTLING_S)
        error_rad = rms(track(run, SCORED_S))
        return UNSTABLE_RAD + error_rad if run.faults() else error_rad


def search(name: str, law: str, delay_ms: float, trials: int = TRIALS) -> tuple[Floats, float]:
    """The best values for SCALES[law], and the error with them."""
    rig = load_rig(name)
    start = np.array([getattr(rig.gaze, key) for key in SCALES[law]])

    def cost(factors: Floats) -> float:
        scales = np.clip(start * factors, 1 / WIDEST_SCALE, WIDEST_SCALE).tolist()
        settings: dict[str, Any] = {f"gaze.{key}": x for key, x in zip(SCALES[law], scales, strict=True)}
        settings |= {"gaze.law": law, "loop.inject_delay_ms": delay_ms}
        if name == "wam":
            return rms(np.array([_on_bare_wam(settings, seed) for seed in SEEDS]))
        return rms(np.array([_through_drivers(change(rig, settings), seed) for seed in SEEDS]))

    factors, error_rad = best_scales(cost, len(start), trials)
    return start * factors, error_rad


def main(name: str, law: str, *delays_ms: str) -> None:
    for delay_ms in map(float, delays_ms or DELAYS_MS):
        scales, error_rad = search(name, law, delay_ms)
        found = ", ".join(f"{key} = {scale:.3g}" for key, scale in zip(SCALES[law], scales, strict=True))
        print(f"{delay_ms:g} ms: {1e3 * error_rad:.2f} mrad with {found}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
