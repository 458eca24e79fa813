"""A rover in lockstep, without its camera."""

from gazed.config.load import change, load_rig
from gazed.rt_loop.goals import Drive
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rover.world import RoverWorld


def rover_rig(settings=None):
    return change(load_rig("rover"), {"devices.camera": None} | (settings or {}))


def rover_run(settings=None, scenario="nominal", truth=None, seed=1000):
    """`truth` holds the settings in which the real rover differs from its rig file."""
    rig = rover_rig(settings)
    return Run(rig, RoverWorld(change(rig, truth or {}), scenario, seed))


def cruising(settings=None, speed_m_s=0.5, turn_rad_s=0.0, for_s=1.0, **options):
    run = rover_run(settings, **options)
    assert run.arm()
    run.loop.pursue(Drive(speed_m_s, turn_rad_s, 60.0))
    run.run_for(for_s)
    return run


def is_undriven(run):
    return not any(run.world.effort())


def causes(run):
    return [fault["cause"] for fault in run.faults()]
