"""Tunes `pid` or `pd` on `real` machines: python -m gazed.tools.research.search_gaze RIG LAW [DELAY_MS...]

It starts from the rig's own gains and prints the best `[gaze]` scales.
"""

import sys
from typing import Any

import numpy as np

from ...config.load import change, load_rig
from ...config.rig import Rig
from ...rt_loop.compiler import Floats
from ..bringup.tune.search import FASTEST_SHARE, SCALES, TRIALS, WIDEST_SCALE, best_scales, knock
from ..evaluation.gaze import stage, track
from ..evaluation.measures import rms
from ..evaluation.runner import Run
from ..sim.rigs import Setting, build_world

DELAYS_MS = (0.0, 20.0, 50.0, 100.0, 250.0)
SEEDS = (1000, 1001)
SETTLING_S, SCORED_S = 3.0, 12.0
UNSTABLE_RAD = 1.0


def _error_rad(rig: Rig, seed: int) -> float:
    rig = stage(rig, seed)
    assert rig.mechanism
    head = rig.mechanism.head
    with Run(rig, build_world(rig, Setting(seed=seed))) as run:
        run.start_tracking()
        knock(run)
        speed_rad_s, speeds_rad_s = run.ticks["speed_rad_s"][0, head], []
        run.run_for(SETTLING_S / 2)
        run.run_for(SETTLING_S / 2, lambda: speeds_rad_s.append(abs(speed_rad_s)))
        is_racing = (np.divide(speeds_rad_s, rig.mechanism.speed_limit_rad_s[head]) > FASTEST_SHARE).any()
        error_rad = rms(track(run, SCORED_S))
        return UNSTABLE_RAD + error_rad if is_racing or run.faults() else error_rad


def search(name: str, law: str, delay_ms: float, trials: int = TRIALS) -> tuple[Floats, float]:
    """The best values for SCALES[law], and the error with them."""
    rig = load_rig(name)
    start = np.array([getattr(rig.gaze, key) for key in SCALES[law]])

    def cost(factors: Floats) -> float:
        scales = np.clip(start * factors, 1 / WIDEST_SCALE, WIDEST_SCALE).tolist()
        settings: dict[str, Any] = {f"gaze.{key}": x for key, x in zip(SCALES[law], scales, strict=True)}
        settings |= {"gaze.law": law, "loop.inject_delay_ms": delay_ms}
        return rms(np.array([_error_rad(change(rig, settings), seed) for seed in SEEDS]))

    factors, error_rad = best_scales(cost, len(start), trials)
    return start * factors, error_rad


def main(name: str, law: str, *delays_ms: str) -> None:
    for delay_ms in map(float, delays_ms or DELAYS_MS):
        scales, error_rad = search(name, law, delay_ms)
        found = ", ".join(f"{key} = {scale:.3g}" for key, scale in zip(SCALES[law], scales, strict=True))
        print(f"{delay_ms:g} ms: {1e3 * error_rad:.2f} mrad with {found}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
