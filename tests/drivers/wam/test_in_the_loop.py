"""The whole journey through the real loop, on each back end."""

import numpy as np
import pytest

from gazed.config.load import change, load_rig
from gazed.rt_loop.tick import Phase, State
from gazed.tools.evaluation.gaze import stage, track
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.wam import board
from gazed.tools.sim.wam.world import WamWorld
from support.wam import tap

pytestmark = pytest.mark.slow


def park(run, world):
    run.supervisor.disarm()
    assert run.run_until(lambda: run.supervisor.state == State.DISARMED, 20), run.faults()
    run.run_for(0.5)
    assert world.position_rad() == pytest.approx(run.rig.mechanism.rest_rad, abs=0.1)
    assert world.pendant.mode == board.IDLE and not world.pendant.faults and not world.wam.misuse


def test_a_cold_arm_is_zeroed_tracks_through_lost_frames_and_parks(backend):
    rig = stage(change(load_rig("wam"), {"devices.joints.backend": backend, "gaze.law": "pid"}), 1000)
    world = WamWorld(rig, "rough", 1000, cold=True)
    cable = tap(world)
    world.pendant.press_idle()
    with Run(rig, world) as run:
        assert run.start_tracking(), run.faults()
        cable.lose(0.01, seed=1000)
        errors_rad = track(run, 8.0)
        # A locked wrist is off by about 0.145 rad.
        assert np.sqrt(np.mean(errors_rad[len(errors_rad) // 2 :] ** 2)) < 0.01 and not run.faults()
        park(run, world)


def test_a_four_joint_arm_unfolds_holds_and_parks(backend):
    rig = change(load_rig("wam4"), {"devices.joints.backend": backend})
    world = WamWorld(rig, "rough", 1000)
    with Run(rig, world) as run:
        assert run.arm(), run.faults()
        run.run_for(10.0)
        assert run.phase() != Phase.UNFOLDING and not run.faults()
        assert world.position_rad() == pytest.approx(rig.mechanism.ready_rad, abs=0.01)
        assert abs(world.plant.speed_rad_s).max() < 0.01
        park(run, world)
