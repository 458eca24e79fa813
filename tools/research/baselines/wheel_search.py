"""Finds the gains of a wheel law: `python -m gazed.tools.research.baselines.wheel_search LAW TUNING`."""

import argparse
import json
import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import differential_evolution, minimize

from ....config.drive import Pi
from ....config.load import load_rig
from ....config.rig import Rig
from ....config.wheel_laws import load_wheel_law
from ....rt_loop.compiler import Floats
from ....rt_loop.laws.wheel.pi import gains_in_use
from ...evaluation.rover import SCORED_FROM_S, WHEEL_RUN_S, scenario_rig
from ...evaluation.rover_scenarios import FADE_IN_S, wheel_speeds
from ...evaluation.wheel_bench import CHATTER_ALLOWED_V, error_and_chatter, run_bare
from ...sim.rover.plant import Faults, RoverSetup
from ...sim.rover.world import SETUPS
from .wheels import tuned_gains, with_law

FIRST_SEED = 1000
EVALUATIONS = 1680
POPULATION = 24
# An untrained network must also get through an abrupt start, as a `drive` goal makes.
START_RAD_S, START_RAD_S2, START_WEIGHT = (8.0, 4.0), 25.0, 0.02


@dataclass(frozen=True)
class Tuning:
    scenario: str
    setup: RoverSetup
    scored_from_s: float = FADE_IN_S
    duration_s: float = 20.0
    seeds: int = 2
    refines: bool = False
    """Too many rovers for a global search, so it starts from the gains last found."""


TUNINGS = {
    "real": Tuning("real", SETUPS["real"], 4.0, 14.0, seeds=16, refines=True),
    "nominal": Tuning("nominal", RoverSetup(faults=Faults(load_nm=0.5), faults_at_s=12.0)),
    "paper": Tuning("paper", RoverSetup("paper", faults=Faults(load_nm=2.0), faults_at_s=12.0)),
    "faults": Tuning("faults", SETUPS["faults"], SCORED_FROM_S, WHEEL_RUN_S),
}
_PI = {"kp_v_s_rad": (0.02, 20), "ki_v_rad": (2, 500), "smoothing": (0.01, 5), "alignment": (0.01, 2)}
_FEEDFORWARD = {"speed_v_s_rad": (0.3, 2), "acceleration_v_s2_rad": (0.01, 0.5), "friction_v": (0.01, 3)}
# Searched on a logarithmic scale.
BOUNDS: dict[str, dict[str, tuple[float, float]]] = {
    "pi": _PI,
    "pi-ff": _PI | _FEEDFORWARD,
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


def _default_gains(rig: Rig, law: str) -> dict[str, float]:
    gains = getattr(rig.drive, law.replace("-", "_"))
    return gains_in_use(gains, 0.0, 1 / rig.drive.rate_hz) if isinstance(gains, Pi) else dict(gains)


def search(law: str, tuning: Tuning, evaluations: int = EVALUATIONS) -> tuple[dict[str, float], float]:
    """The best gains, and their cost: the RMS speed error, raised where the voltage chatters."""
    rig = scenario_rig(load_rig("rover"), tuning.scenario)
    first = round(tuning.scored_from_s * rig.drive.rate_hz)
    times_s = np.arange(round(tuning.duration_s * rig.drive.rate_hz) + 1) / rig.drive.rate_hz
    wanted = {seed: wheel_speeds(seed, times_s) for seed in range(FIRST_SEED, FIRST_SEED + tuning.seeds)}
    start = np.minimum(START_RAD_S2 * times_s[times_s <= FADE_IN_S, None], START_RAD_S)

    def log_cost(point: Floats) -> float:
        run = partial(run_bare, with_law(rig, law, gains_at(point)), load_wheel_law(law), tuning.setup)
        error, chatter_v = error_and_chatter(np.array([run(*each)[first:] for each in wanted.items()]))
        if law == "rhonn":
            error += START_WEIGHT * np.abs(run(FIRST_SEED, start)[:, :2]).max()
        return math.log(np.nan_to_num(error * max(1, chatter_v / CHATTER_ALLOWED_V) ** 2, nan=1e9))

    def gains_at(point: Floats) -> dict[str, float]:
        return {name: float(f"{math.exp(x):.3g}") for name, x in zip(BOUNDS[law], point, strict=True)}

    bounds = np.log(list(BOUNDS[law].values()))
    if tuning.refines:
        gains = tuned_gains(law, tuning.scenario) or _default_gains(rig, law)
        known = np.log([gains[name] for name in BOUNDS[law]])
        options = {"maxfev": evaluations, "initial_tr_radius": 0.3, "final_tr_radius": 0.005}
        found = minimize(log_cost, known, method="COBYQA", bounds=bounds.tolist(), options=options)
    else:
        found = differential_evolution(
            log_cost,
            bounds.tolist(),
            init=np.random.default_rng(FIRST_SEED).uniform(*bounds.T, (POPULATION, len(bounds))),  # pyright: ignore
            maxiter=evaluations // POPULATION - 1,
            tol=0,
            atol=0.003,  # pyright: ignore
            polish=False,
            rng=FIRST_SEED,
        )
    return gains_at(found.x), math.exp(found.fun)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("law", choices=BOUNDS)
    parser.add_argument("tuning", choices=TUNINGS)
    parser.add_argument("--evaluations", type=int, default=EVALUATIONS)
    arguments = parser.parse_args()
    print(json.dumps(search(arguments.law, TUNINGS[arguments.tuning], arguments.evaluations)))
