"""A host that pauses costs a learner a moment's error, but not what it knows."""

import pytest

from gazed.config.load import change, load_rig
from gazed.rt_loop.goals import Drive
from gazed.tools.evaluation.gaze import stage, track
from gazed.tools.evaluation.measures import rms
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.launch import patient
from gazed.tools.sim.rigs import Setting, build_world
from gazed.tools.sim.rover.world import RoverWorld
from support.head import with_law
from support.pauses import HOST_PAUSES, PAUSES, pause
from support.rover import rover_rig

SEED = 1000
HEARTBEAT_S = 0.025
"""A real WAM, which does not wait, stops itself after a longer pause."""


def test_the_wheels_learner():
    rig = patient(rover_rig())
    with Run(rig, RoverWorld(rig, "nominal", SEED)) as run:
        assert run.arm()
        for index, (who, plant_waits) in enumerate(PAUSES):
            run.loop.pursue(Drive(0.2 if index % 2 else 0.6, 0.5, 60.0))
            run.run_for(0.15)
            pause(run, "wheels", who, plant_waits)
            run.run_for(0.5)
            assert not (run.ticks["fallback"].any() or run.faults()), (who, plant_waits)
            assert run.world.plant.wheel_rad_s == pytest.approx(run.ticks["reference"][0, :2], abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "delay_ms", "bound_rad"), [("predictive", 0, 0.002), ("predictive", 100, 0.01), ("fel", 20, 0.03)]
)
def test_the_gaze_learners(law, delay_ms, bound_rad):
    rig = stage(patient(change(load_rig("wam"), with_law(law, delay_ms))), SEED)
    with Run(rig, build_world(rig, Setting("rough", SEED))) as run:
        assert run.start_tracking()
        run.run_for(8.0)
        for who, plant_waits in HOST_PAUSES:
            pause(run, "joints", who, plant_waits, 0.1 if plant_waits else HEARTBEAT_S)
            run.run_for(1.0)
            assert rms(track(run, 0.5)) < bound_rad, (who, plant_waits)
        assert not (run.ticks["fallback"].any() or run.faults())
