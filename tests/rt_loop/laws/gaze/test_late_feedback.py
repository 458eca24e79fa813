"""Plain feedback and what is built on it, where the delay leaves its gains far weaker than friction."""

import numpy as np
import pytest

from gazed.config.load import change, load_rig
from gazed.rt_loop.goals import Point
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world


def tracking(preset, seed, *settings):
    rig = load_rig(preset, settings)
    run = Run(rig, build_world(rig, Setting("real", seed)))
    assert run.start_tracking()
    return run


def test_the_push_that_unfolded_the_head_does_not_carry_it_on():
    run, tilts_rad = tracking("pantilt-serial", 1000, "gaze.law=pid", "loop.inject_delay_ms=250"), []
    run.run_for(1.5, lambda: tilts_rad.append(run.world.position_rad()[1]))
    assert np.abs(tilts_rad).max() < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(("law", "delay_ms"), [("pd", 100), ("fel", 250)])
def test_a_late_head_gets_near_its_limits_and_not_past_them(law, delay_ms):
    run = tracking("pantilt-serial", 1000, f"gaze.law={law}", f"loop.inject_delay_ms={delay_ms}")
    run.loop.pursue(Point((2.6, -1.0)))
    run.run_for(15.0)
    assert run.faults() == []
    assert run.world.position_rad() == pytest.approx([2.6, -1.0], abs=0.3)


@pytest.mark.parametrize("successor", ["pd", "a hold"])
@pytest.mark.parametrize(("law", "delay_ms"), [("predictive", 150), ("pid", 30), ("fel", 70)])
def test_what_takes_over_in_a_swift_move_starts_from_the_load_at_that_angle(law, delay_ms, successor):
    """The pan's cable pulls harder as it turns, so its mean effort is stale."""
    run = tracking("pantilt", 1001, f"gaze.law={law}", f"devices.joints.link_delay_ms={delay_ms}")
    run.loop.pursue(Point((2.6, 0.0)))
    assert run.run_until(lambda: run.world.position_rad()[0] > 1.8, 10.0)
    if successor == "pd":
        run.loop.pilot.configure(change(run.rig, {"gaze.law": "pd"}))
    else:
        run.supervisor.estop()
    run.run_for(1.0)
    assert run.world.position_rad()[0] > 1.6
