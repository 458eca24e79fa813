"""Gains for the rig's gaze law and for plain feedback."""

from collections.abc import Callable

import numpy as np

from ....config.load import change
from ....config.rig import Rig
from ....daemon.recording.layout import Ticks
from ....rt_loop.compiler import Floats
from ....rt_loop.controller import Arrays
from ...research.search_gaze import SCALES, WIDEST_SCALE, best_scales
from ..calibrate.estimate import Result
from .head_bench import score_head
from .head_model import HeadModel, identify_head
from .verdict import SEARCH_SEED, Changes, Contest, Score, delay_facts, significant

PREDICTIVE_SCALES = ("control_scale", "observer_scale", "disturbance_scale", "hop_scale")
# The model has no ripple, play or flex, which are what limit a learner's bandwidths.
WIDEST_PREDICTIVE_SCALE = 2.0
PLAIN_TRIALS, PREDICTIVE_TRIALS = 36, 16
LEARNING_S, SETTLING_S, SCORED_S, CHECKED_S = 8.0, 2.0, 6.0, 10.0
BACKED_OFF = (1.0, 0.8, 0.6)
DELAY_TOLERANCE_S = 0.003
WANTED_LOAD, OVERLOAD_POWER = 0.9, 8


def tune_head(rig: Rig, recorded: Rig, ticks: Ticks, say: Callable[[str], None]) -> Result:
    assert rig.mechanism
    model, readings = identify_head(rig, recorded, ticks)
    inertia_kg_m2 = [
        *rig.mechanism.inertia_kg_m2[rig.mechanism.carrier_axes],
        *map(significant, model.inertia_kg_m2),
    ]
    facts = delay_facts(rig, "joints", rig.mechanism.head, model.delay_s, DELAY_TOLERANCE_S)
    facts["mechanism.inertia_kg_m2"] = inertia_kg_m2
    gains = {}
    # All plain laws share their keys, and `predictive` falls back on `pid`.
    for law in ("pid", "predictive") if rig.gaze.law == "predictive" else (rig.gaze.law,):
        say(f"Searching gains for {law}.")
        best = search_scales(change(rig, facts | {"gaze.law": law}), model)
        gains[law] = [
            _as_changes(law, share * best) for share in BACKED_OFF[: 1 if law == "predictive" else None]
        ]

    def score(tried: Rig, seed: int, factors: tuple[float, float, float]) -> Score:
        settling_s = SETTLING_S if tried.gaze.law in SCALES else LEARNING_S
        return score_head(tried, model.perturbed(*factors), seed, settling_s, CHECKED_S)

    say("Checking them on other motions and a perturbed head.")
    return Contest("head", "gaze.law", "mrad", score, facts).judge(rig, readings, gains)


def overload_penalty(load: float) -> float:
    """Steep, since the daemon stops a joint that stays above its sustained torque."""
    return max(1.0, load / WANTED_LOAD) ** OVERLOAD_POWER


def search_scales(rig: Rig, model: HeadModel) -> Floats:
    """From the schedule, whatever scales the rig file has: those went with its old inertia."""
    law, learned = rig.gaze.law, None
    ones = np.ones(len(_keys(law)))
    if law == "predictive":
        # It learns once, and every trial starts from there.
        learned = _learned(change(rig, _as_changes(law, ones)), model)

    def cost(scales: Floats) -> float:
        tried = change(rig, _as_changes(law, scales))
        score = score_head(tried, model, SEARCH_SEED, SETTLING_S, SCORED_S, learned)
        return score.cost * overload_penalty(score.load)

    return best_scales(cost, len(ones), PREDICTIVE_TRIALS if learned else PLAIN_TRIALS)[0]


def _learned(rig: Rig, model: HeadModel) -> Arrays:
    learned: Arrays = {}
    score_head(rig, model, SEARCH_SEED + 1, LEARNING_S, SCORED_S, learned)
    return learned


def _keys(law: str) -> tuple[str, ...]:
    return PREDICTIVE_SCALES if law == "predictive" else SCALES.get(law, SCALES["pd"])


def _as_changes(law: str, scales: Floats) -> Changes:
    widest = WIDEST_PREDICTIVE_SCALE if law == "predictive" else WIDEST_SCALE
    return {
        f"gaze.{key}": significant(x)
        for key, x in zip(_keys(law), scales.clip(1 / widest, widest), strict=True)
    }
