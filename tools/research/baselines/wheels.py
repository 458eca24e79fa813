"""Scores any wheel law, shipped or not."""

from functools import cache, partial
from typing import Any

import numpy as np

from ....config.load import change, load_rig
from ....config.rig import Rig
from ....rt_loop.compiler import Boxed
from ....rt_loop.drive.controller import SHIPPED_LAWS, DriveController
from ....rt_loop.laws.wheel.law import WheelLaw
from ....rt_loop.tick import Part
from ...evaluation.rover import SCORED_FROM_S, WHEEL_RUN_S, scenario_rig, score_wheels, stage
from ...evaluation.rover_scenarios import wheel_speeds
from ...evaluation.wheel_bench import error_and_chatter, run_bare
from ...sim.rover.world import SETUPS
from .wheel_laws import NeuralBackstepping, SuperTwisting

# All found by `wheel_search`: on the nominal rover and on the paper's, or on the faults themselves.
FAULT_TUNED_PI_FF: dict[str, float] = {
    "kp_v_s_rad": 5.16,
    "ki_v_rad": 168.0,
    "smoothing": 0.539,
    "alignment": 0.729,
    "speed_v_s_rad": 0.536,
    "acceleration_v_s2_rad": 0.277,
    "friction_v": 1.15,
}
_OTHERS = {
    "super-twisting": (
        SuperTwisting,
        {"root": 0.0117, "sign": 1.16, "kp": 4.18, "ki": 125.0, "speed": 1.33, "smoothing": 0.0202},
        {"root": 0.0134, "sign": 0.245, "kp": 1.86, "ki": 46.2, "speed": 1.3, "smoothing": 0.0152},
    ),
    "backstepping": (
        NeuralBackstepping,
        {
            "speed_gain": 0.69,
            "current_gain": 0.568,
            "speed_rate": 13.0,
            "current_rate": 17.9,
            "leak": 0.104,
            "smoothing": 0.0413,
        },
        {
            "speed_gain": 0.67,
            "current_gain": 5.46,
            "speed_rate": 8.33,
            "current_rate": 18.7,
            "leak": 0.0903,
            "smoothing": 0.0123,
        },
    ),
}
BASELINES = ("pi", "pi-ff", "pi-ff-fault-tuned", *_OTHERS)
LAWS = ("inverse-optimal", "rhonn", *BASELINES)


def score_law(law: str, scenario: str, seed: int) -> dict[str, Any]:
    """As `gazed eval rover` scores a wheel scenario, for any of LAWS."""
    with stage(_rig_for(law), scenario, seed) as run:
        if law in _OTHERS:
            controller = run.loop.pilot.controllers[Part.DRIVE]
            assert isinstance(controller, DriveController)
            controller.laws[run.rig.drive.law] = _make(law, scenario, controller.situation)
        return score_wheels(run, seed)


def score_law_bare(law: str, scenario: str, seed: int) -> dict[str, float]:
    """The same without wire, limits or fallback, and twenty times as fast."""
    rig = scenario_rig(_rig_for(law), scenario)
    times_s = np.arange(round(WHEEL_RUN_S * rig.drive.rate_hz) + 1) / rig.drive.rate_hz
    trace = run_bare(rig, partial(_make, law, scenario), SETUPS[scenario], seed, wheel_speeds(seed, times_s))
    error, chatter_v = error_and_chatter(trace[times_s[:-1] >= SCORED_FROM_S])
    return {"rms_error": error, "chatter_v": chatter_v}


@cache
def _rig_for(law: str) -> Rig:
    if law == "pi-ff-fault-tuned":
        return change(load_rig("rover"), {"drive.law": "pi-ff", "drive.pi_ff": FAULT_TUNED_PI_FF})
    return change(load_rig("rover"), {"drive.law": "pi" if law in _OTHERS else law})


def _make(law: str, scenario: str, situation: Boxed) -> WheelLaw:
    if law not in _OTHERS:
        return SHIPPED_LAWS[_rig_for(law).drive.law](situation)
    build, nominal, paper = _OTHERS[law]
    return build(situation, paper if SETUPS[scenario].build == "paper" else nominal)
