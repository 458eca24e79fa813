"""Finds the gains of a wheel law: `python -m gazed.tools.research.baselines.wheel_search LAW TUNING`."""

import argparse
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import differential_evolution

from ....config.load import change, load_rig
from ....rt_loop.compiler import Floats
from ....rt_loop.laws.wheel.pi import PiFfLaw, PiLaw
from ....rt_loop.laws.wheel.rhonn import RhonnLaw
from ...evaluation.rover import SCORED_FROM_S, WHEEL_RUN_S, scenario_rig
from ...evaluation.rover_scenarios import FADE_IN_S, wheel_speeds
from ...evaluation.wheel_bench import error_and_chatter, run_bare
from ...sim.rover.plant import Faults, RoverSetup
from ...sim.rover.world import SETUPS
from .wheel_laws import NeuralBackstepping, SuperTwisting

SEEDS = (1000, 1001)
EVALUATIONS = 1680
POPULATION = 24
CHATTER_ALLOWED_V = 0.4
# An untrained network must also get through an abrupt start, as a `drive` goal makes.
START_RAD_S, START_RAD_S2, START_WEIGHT = (8.0, 4.0), 25.0, 0.02


@dataclass(frozen=True)
class Tuning:
    scenario: str
    setup: RoverSetup
    scored_from_s: float = FADE_IN_S
    duration_s: float = 20.0


TUNINGS = {
    "nominal": Tuning("nominal", RoverSetup(faults=Faults(load_nm=0.5), faults_at_s=12.0)),
    "paper": Tuning("paper", RoverSetup("paper", Faults(load_nm=2.0), 12.0)),
    "faults": Tuning("faults", SETUPS["faults"], SCORED_FROM_S, WHEEL_RUN_S),
}
_PI = {"kp_v_s_rad": (0.02, 20), "ki_v_rad": (2, 500), "smoothing": (0.01, 5), "alignment": (0.05, 2)}
_FEEDFORWARD = {"speed_v_s_rad": (0.3, 2), "acceleration_v_s2_rad": (0.01, 0.5), "friction_v": (0.01, 3)}
# Searched on a logarithmic scale.
BOUNDS: dict[str, dict[str, tuple[float, float]]] = {
    "pi": _PI,
    "pi_ff": _PI | _FEEDFORWARD,
    "rhonn": {
        "speed_gain_rad_s2_a": (5, 200),
        "current_gain_a_s_v": (5, 400),
        "speed_error_kept": (0.05, 0.99),
        "effort_price": (0.001, 1),
        "speed_drift": (1e-6, 1),
        "current_drift": (1e-6, 1),
        "current_kept": (0.01, 1),
        "prior_variance": (1e-3, 100),
        "slope": (0.005, 1),
    },
    "super-twisting": {
        "root": (0.005, 5),
        "sign": (0.05, 50),
        "kp": (0.05, 15),
        "ki": (1, 300),
        "speed": (0.3, 2),
        "smoothing": (0.01, 5),
    },
    "backstepping": {
        "speed_gain": (0.05, 30),
        "current_gain": (0.05, 10),
        "speed_rate": (0.1, 200),
        "current_rate": (0.05, 100),
        "leak": (1e-4, 1),
        "smoothing": (0.01, 5),
    },
}
_SHIPPED = {"pi": PiLaw, "pi_ff": PiFfLaw, "rhonn": RhonnLaw}
_OTHERS = {"super-twisting": SuperTwisting, "backstepping": NeuralBackstepping}


def search(law: str, tuning: Tuning, evaluations: int = EVALUATIONS) -> tuple[dict[str, float], float]:
    """The best gains, and their cost: the RMS speed error, raised where the voltage chatters."""
    rig = scenario_rig(load_rig("rover"), tuning.scenario)
    first = round(tuning.scored_from_s * rig.drive.rate_hz)
    times_s = np.arange(round(tuning.duration_s * rig.drive.rate_hz) + 1) / rig.drive.rate_hz
    wanted = {seed: wheel_speeds(seed, times_s) for seed in SEEDS}
    start = np.minimum(START_RAD_S2 * times_s[times_s <= FADE_IN_S, None], START_RAD_S)

    def cost(gains: Mapping[str, float]) -> float:
        tuned = change(rig, {f"drive.{law}": dict(gains)}) if law in _SHIPPED else rig
        make_law = _SHIPPED.get(law) or (lambda situation: _OTHERS[law](situation, gains))
        runs = np.array([run_bare(tuned, make_law, tuning.setup, s, wanted[s])[first:] for s in SEEDS])
        error, chatter_v = error_and_chatter(runs)
        if law == "rhonn":
            error += (
                START_WEIGHT * np.abs(run_bare(tuned, make_law, tuning.setup, SEEDS[0], start)[:, :2]).max()
            )
        return float(np.nan_to_num(error * max(1, chatter_v / CHATTER_ALLOWED_V) ** 2, nan=1e9))

    def gains_at(point: Floats) -> dict[str, float]:
        return {name: float(f"{math.exp(x):.3g}") for name, x in zip(BOUNDS[law], point, strict=True)}

    bounds = np.log(list(BOUNDS[law].values()))
    found = differential_evolution(
        lambda point: math.log(cost(gains_at(point))),
        bounds.tolist(),
        init=np.random.default_rng(SEEDS[0]).uniform(*bounds.T, (POPULATION, len(bounds))),  # pyright: ignore
        maxiter=evaluations // POPULATION - 1,
        tol=0,
        atol=0.003,  # pyright: ignore
        polish=False,
        rng=SEEDS[0],
    )
    return gains_at(found.x), math.exp(found.fun)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("law", choices=BOUNDS)
    parser.add_argument("tuning", choices=TUNINGS)
    parser.add_argument("--evaluations", type=int, default=EVALUATIONS)
    arguments = parser.parse_args()
    print(json.dumps(search(arguments.law, TUNINGS[arguments.tuning], arguments.evaluations)))
