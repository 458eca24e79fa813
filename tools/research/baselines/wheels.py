"""Scores any wheel law, shipped or not, with the gains that were found for the scenario's kind of rover."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ....config.load import change, load_rig
from ....config.rig import Rig
from ....config.wheel_laws import load_wheel_law, register_wheel_law
from ...evaluation.rover import SCORED_FROM_S, WHEEL_RUN_S, scenario_rig, score_wheels, stage
from ...evaluation.rover_scenarios import wheel_speeds
from ...evaluation.wheel_bench import error_and_chatter, run_bare
from ...sim.rover.world import SETUPS
from .wheel_gains import GAINS
from .wheel_laws import NeuralBackstepping, SuperTwisting

_FROM_LITERATURE = {"super-twisting": SuperTwisting, "backstepping": NeuralBackstepping}
BASELINES = ("pi", "pi-ff", *_FROM_LITERATURE)
LAWS = ("inverse-optimal", "rhonn", *BASELINES)


def with_law(rig: Rig, law: str, gains: Mapping[str, float]) -> Rig:
    if law in _FROM_LITERATURE:
        register_wheel_law(law, partial(_FROM_LITERATURE[law], gains=gains))
        return change(rig, {"drive.law": law})
    table = law.replace("-", "_")
    return change(rig, {"drive.law": law} | {f"drive.{table}.{key}": gain for key, gain in gains.items()})


def tuned_gains(law: str, scenario: str) -> dict[str, float]:
    """Empty where the rig file's own are the tuned ones."""
    setup, tuned = SETUPS[scenario], GAINS.get(law, {})
    kind = "real" if setup.flaws != "none" else "paper" if setup.build == "paper" else "nominal"
    return tuned.get(scenario) or tuned.get(kind, {})


def score_law(law: str, scenario: str, seed: int) -> dict[str, Any]:
    """As `gazed eval rover` scores a wheel scenario, for any of LAWS."""
    with stage(with_law(load_rig("rover"), law, tuned_gains(law, scenario)), scenario, seed) as run:
        return score_wheels(run, seed)


def score_law_bare(law: str, scenario: str, seed: int) -> dict[str, float]:
    """The same without wire, limits or fallback, and several times as fast."""
    rig = scenario_rig(with_law(load_rig("rover"), law, tuned_gains(law, scenario)), scenario)
    times_s = np.arange(round(WHEEL_RUN_S * rig.drive.rate_hz) + 1) / rig.drive.rate_hz
    trace = run_bare(rig, load_wheel_law(law), SETUPS[scenario], seed, wheel_speeds(seed, times_s))
    error, chatter_v = error_and_chatter(trace[times_s[:-1] >= SCORED_FROM_S])
    return {"rms_error": error, "chatter_v": chatter_v}
