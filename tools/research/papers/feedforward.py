"""The gaze paper's experiment: PD alone against feedback-error learning, on the WAM's wrist."""

import numpy as np

from ....config.errors import Refusal
from ....config.load import load_rig
from ....rt_loop.compiler import Floats
from ...evaluation.gaze import DURATION_S, SCORED_SHARE, stage
from ...evaluation.measures import rms
from ...evaluation.runner import Run
from ...fit.scores import pooled_r2
from ...sim.rigs import Setting, build_world
from .comparison import Comparison

DELAY_MS = 100
SCENARIO = "ideal"
PUBLISHED_R2 = {"pd": 0.733, "fel-momentum": None, "fel": 0.931, "predictive": None}


def compare(seeds: range, duration_s: float = DURATION_S) -> Comparison:
    rows = [
        (law, published, *np.median([_scores(law, seed, duration_s) for seed in seeds], axis=0).tolist())
        for law, published in PUBLISHED_R2.items()
    ]
    return Comparison(
        f"Tracking on the WAM ({SCENARIO}, {DELAY_MS} ms): R² of the wrist's angles against the wanted ones",
        ("law", "published R²", "R²", "line of sight, mrad RMS"),
        rows,
    )


def _scores(law: str, seed: int, duration_s: float) -> tuple[float, float]:
    rig = stage(load_rig("wam", [f"gaze.law={law}", f"loop.inject_delay_ms={DELAY_MS}"]), seed)
    assert rig.mechanism
    head, world = rig.mechanism.head, build_world(rig, Setting(SCENARIO, seed))
    plant = getattr(world, "plant")  # noqa: B009
    wanted: list[Floats] = []
    reached: list[Floats] = []
    errors_rad: list[float] = []

    def note() -> None:
        wanted.append(run.ticks["reference"][0, head].copy())
        reached.append(plant.position_rad[head].copy())
        errors_rad.append(plant.sight_error_rad(rig.gaze.target_m))

    with Run(rig, world) as run:
        run.start_tracking()
        run.run_for((1 - SCORED_SHARE) * duration_s)
        run.run_for(SCORED_SHARE * duration_s, note)
    if run.faults():
        raise Refusal(f"{law} stopped on seed {seed}: {run.faults()[0]['detail']}. Try `gazed eval wam`.")
    return pooled_r2(np.array(wanted), np.array(reached)), 1e3 * rms(errors_rad)
