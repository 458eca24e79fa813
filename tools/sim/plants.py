"""Which physics a scenario runs on."""

import math
from collections.abc import Sequence

from ...config.mechanism import Mechanism
from .mechanism_physics import JointPhysics, Scenario, as_scenario, as_stated
from .plant import Plant


def new_plant(
    mechanism: Mechanism,
    physics: Sequence[JointPhysics],
    scenario: str | Scenario,
    seed: int,
    period_s: float,
    moving_base: bool = False,
) -> Plant:
    """A whole number of its steps make one `period_s`, so that every command acts when it is sent."""
    scenario, physics = as_scenario(scenario), as_stated(physics, mechanism)
    step_s = period_s / math.ceil(period_s / scenario.step_s - 1e-9)
    # Imported on demand: each needs libraries that the others do not.
    if scenario.plant:
        from .user_plant import UserPlant

        return UserPlant(scenario.plant, mechanism, physics, seed, step_s)
    if scenario.forms:
        from .real.plant import RealPlant

        return RealPlant(mechanism, physics, scenario, seed, step_s)
    from .mechanism import MechanismPlant

    return MechanismPlant(mechanism, physics, scenario, seed, max_step_s=step_s, moving_base=moving_base)
