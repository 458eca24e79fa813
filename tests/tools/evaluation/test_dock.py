"""Docking from rendered pixels, through the real drivers."""

import math

import numpy as np
import pytest

from gazed.config.errors import Refusal
from gazed.config.load import load_rig
from gazed.rt_loop.dock.ending import Ending, Stage
from gazed.rt_loop.faults import Cause
from gazed.rt_loop.goals import Dock, Drive, Follow, Look
from gazed.rt_loop.tick import Part, Phase, State
from gazed.tools.evaluation.dock import CENTRAL_THIRD, DockRun, evaluate_dock
from gazed.tools.sim.camera.room import Start

SEED = 1005


def under_way(preset, range_m=2.5):
    run = DockRun(load_rig(preset), SEED, Start(range_m, 0, 0))
    run.start()
    assert run.run_until(lambda: run.pose[0] > 0.2, 10)
    return run


def is_still(run):
    return np.abs(run.world.plant.wheel_rad_s).max() < 0.05


def test_a_rover_docks():
    result = evaluate_dock(load_rig("rover"), SEED)
    assert result["docked"] and not result["left_view"] and not result["faults"]


@pytest.mark.slow
@pytest.mark.parametrize("law", ["pose", "image"])
@pytest.mark.parametrize("seed", [10, 20])
def test_wheels_that_stick_at_a_crawl_still_finish(law, seed):
    result = evaluate_dock(load_rig("rover", [f"dock.law={law}"]), seed)
    assert result["ending"] == "docked" and result["time"] < 25


def test_a_refusal_is_a_miss():
    result = evaluate_dock(load_rig("rover", ["dock.turn_away=false"]), 1008)
    assert (result["docked"], result["ending"]) == (False, "refused")


def test_a_dead_camera_stops_the_run_and_is_no_fault():
    with under_way("rover") as run:
        run.camera.is_dead = True
        run.run_for(1.1)
        assert (run.ending, run.phase(Part.DRIVE)) == (Ending.CAMERA_LOST, Phase.GAVE_UP)
        assert is_still(run) and run.supervisor.state == State.ARMED
        run.loop.pursue(Drive(0.2, 0, 1))
        run.run_for(0.5)
        assert not is_still(run)


@pytest.mark.parametrize(
    "goal",
    [Drive(0.9, 0, 60), pytest.param(Follow(((3.0, 0.0),)), marks=pytest.mark.slow)],
    ids=["drive", "follow"],
)
def test_other_goals_stop_for_a_box_too_and_may_back_away(goal):
    with DockRun(load_rig("rover"), SEED, Start(3.5, 0, 0)) as run:
        run.camera.room.add_box(1.8, 0.15, height_m=0.12)
        assert run.arm()
        run.loop.pursue(goal)
        assert run.run_until(lambda: run.phase(Part.DRIVE) == Phase.BLOCKED, 4)
        run.run_for(1.0)
        assert is_still(run) and run.phase(Part.DRIVE) == Phase.BLOCKED
        assert 1.7 - run.pose[0] > 0.6
        assert run.ticks["obstacle_m"][0] == pytest.approx(1.7 - run.pose[0] - run.rig.dock.front_m, abs=0.05)
        run.loop.pursue(Drive(-0.2, 0, 1))
        run.run_for(0.3)
        assert run.world.plant["speed_m_s"][0] < -0.15


@pytest.mark.parametrize("preset", ["rover", pytest.param("scout", marks=pytest.mark.slow)])
def test_a_box_in_the_way_stops_it_short(preset):
    with under_way(preset, 3.2) as run:
        run.camera.room.add_box(1.8, 0.15, height_m=0.12)
        run.finish()
        assert run.ending == Ending.BLOCKED and is_still(run)
        assert 1.7 - run.pose[0] > 0.6


def test_a_run_does_not_resume_after_a_stop():
    with under_way("rover") as run:
        run.supervisor.estop()
        run.run_for(1)
        run.supervisor.reset()
        assert run.arm()
        run.run_for(0.5)
        assert (run.stage, run.ending) == (Stage.IDLE, Ending.CANCELLED) and is_still(run)


@pytest.mark.slow
def test_a_taught_view_is_returned_to_by_a_new_loop():
    with DockRun(load_rig("rover"), SEED, Start(1.1, math.radians(10), math.radians(5))) as teacher:
        teacher.arm()
        teacher.run_for(2)
        teacher.loop.pursue(Dock(teach=True))
    with DockRun(load_rig("rover"), SEED, Start(1.1, math.radians(10), math.radians(5))) as run:
        run.loop.pilot.adopt(teacher.loop.pilot.learned())
        run.pose[:] = -0.8, 0.2, 0.1
        run.start()
        run.finish()
        assert math.hypot(*run.pose[:2]) < 0.02 and abs(run.pose[2]) < math.radians(2)


@pytest.mark.slow
def test_a_scout_turns_away_and_docks_with_the_target_central():
    with DockRun(load_rig("scout"), SEED, Start(1.1, math.radians(-58), math.radians(15))) as run:
        run.loop.pursue(Look((1, 0.2, 0), is_direction=True))
        run.start()
        run.finish()
        position_m, heading_rad = run.camera.room.docking_errors(run.pose, 0.8)
        assert run.turned_away and run.off_centre < CENTRAL_THIRD
        assert position_m < 0.02 and heading_rad < math.radians(2)


@pytest.mark.slow
def test_a_scouts_head_holds_the_circle_through_odometry_drift_until_told_otherwise():
    with DockRun(load_rig("scout"), SEED, Start(2.5, 0, 0.2)) as run:
        with pytest.raises(Refusal):
            run.loop.pursue(Dock())
        run.start_tracking()
        run.run_for(1)
        run.world.plant["radius_m"][0] *= 1.05
        run.loop.pursue(Drive(0.4, -0.4, 3))
        run.run_for(3)
        assert run.world.head.plant.sight_error_rad(run.camera.room.target_m) < math.radians(2)
        run.loop.pursue(Dock())
        run.run_for(0.2)
        run.loop.pursue(Look((5, -5, 0.4)))
        run.run_for(0.2)
        assert run.ending == Ending.CANCELLED
        assert run.ticks["target_m"][0].tolist() == [5, -5, 0.4]


@pytest.mark.slow
@pytest.mark.parametrize("role", ["imu", "joints", "wheels"])
def test_one_fault_stops_the_whole_scout(role):
    with under_way("scout") as run:
        run.lockstep.unplugged.add(role)
        run.run_for(1)
        assert run.supervisor.faults[0].cause in (Cause.FEEDBACK_LOST, Cause.SENSOR_LOST)
        assert is_still(run) and not any(run.world.effort()[2:])
        assert run.phase(Part.GAZE) != Phase.TRACKING
