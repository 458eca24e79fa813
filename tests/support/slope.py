"""A rover or scout that should keep still on a slope."""

import numpy as np

from gazed.config.load import change, load_rig
from gazed.rt_loop.goals import Drive
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rover.plant import Faults
from gazed.tools.sim.scout import ScoutWorld
from support.rover import causes, rover_run

SITUATIONS = ("no goal", "estop", "head fault")
SLOPE = Faults(slope_deg=15.0)


def turned_on_a_slope_rad(situation, seed, duration_s):
    """The furthest that a wheel gets from where it was when the slope, or the stop, came."""
    if situation == "head fault":
        rig = change(load_rig("scout"), {"devices.camera": None})
        run = Run(rig, ScoutWorld(rig, seed))
    else:
        run = rover_run(scenario="real", seed=seed)
    assert run.arm()
    plant = run.world.plant
    plant.suffer(SLOPE)
    if situation != "no goal":
        run.loop.pursue(Drive(0.1, 0.0, 60.0))
        run.run_for(1.0)
    if situation == "estop":
        run.supervisor.estop()
    elif situation == "head fault":
        run.lockstep.unplugged.add("joints")
    start_rad, turned_rad = plant["wheel_rad"].copy(), 0.0
    for _ in range(round(duration_s / 0.05)):
        run.run_for(0.05)
        turned_rad = max(turned_rad, np.abs(plant["wheel_rad"] - start_rad).max())
    assert len(causes(run)) == (situation != "no goal")
    return turned_rad
