import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.config.errors import Refusal
from gazed.config.load import change
from gazed.rt_loop.dock.ending import ENDINGS, Ending, Stage
from gazed.rt_loop.tick import Phase
from support.docking import FeatureRover


def assert_docked(rover, goal=(-0.8, 0.0, 0.0)):
    distance_m, angle_deg = rover.miss(goal)
    assert (rover.ending, rover.phase) == (Ending.DOCKED, Phase.DOCKED)
    assert distance_m < 0.02 and angle_deg < 2


def under_way(rover, distance_m=0.5):
    rover.dock(until=lambda: rover.travelled_m > distance_m)
    return rover


@settings(max_examples=25)
@given(st.floats(0.65, 4), st.floats(-60, 60), st.floats(-20, 20), st.sampled_from([0.0, 0.2, 0.5]))
def test_any_start_docks_in_view_and_within_the_reversing_limit(range_m, phi_deg, alpha_deg, limit_m):
    rover = FeatureRover(range_m, phi_deg, alpha_deg, [f"dock.reverse_limit_m={limit_m}"])
    rover.dock()
    assert_docked(rover)
    assert rover.reversed_m <= limit_m + 1e-6
    assert not rover.left_view


@pytest.mark.parametrize(
    ("start", "stage"), [((3, 10), Stage.APPROACH), ((1.2, 12), Stage.REVERSE), ((1, 30), Stage.TURN_AWAY)]
)
def test_the_least_manoeuvre_is_chosen(start, stage):
    rover = FeatureRover(*start)
    rover.dock(until=lambda: rover.stage != Stage.LOOK)
    assert rover.stage == stage


def test_an_unreachable_start_is_refused_without_moving():
    rover = FeatureRover(1, 30, settings=["dock.turn_away=false"])
    with pytest.raises(Refusal, match="cannot be reached"):
        rover.docking.start()
    rover.wait(1)
    assert rover.travelled_m == rover.turned_rad == 0


def test_asking_again_does_not_renew_the_reversing_limit():
    rover = FeatureRover(1.2, 12, settings=["dock.turn_away=false"])
    under_way(rover, 0.1)
    rover.docking.start()
    assert rover.docking.arrays()["state"]["run"]["reversed_m"][0] > 0.09


def test_docking_when_docked_goes_nowhere():
    rover = FeatureRover(2, 5)
    rover.dock()
    before_m = rover.travelled_m
    assert rover.dock() == Ending.DOCKED
    assert rover.travelled_m - before_m < 0.01


def test_a_target_behind_is_searched_for():
    rover = FeatureRover(2, 10, 170)
    rover.dock()
    assert_docked(rover)
    assert Stage.SEARCH in rover.stages


def test_the_search_is_bounded():
    rover = under_way(FeatureRover(3, 5))
    rover.hidden = True
    assert (rover.carry_on(), rover.phase) == (Ending.NOT_FOUND, Phase.GAVE_UP)
    assert math.radians(400) < rover.turned_rad < math.radians(460)


def test_a_target_hidden_for_two_seconds_needs_no_search():
    rover = under_way(FeatureRover(3, 10))
    rover.hidden = True
    rover.wait(2)
    rover.hidden = False
    rover.carry_on()
    assert_docked(rover)
    assert Stage.SEARCH not in rover.stages


def test_docked_is_never_reported_blind():
    rover = FeatureRover(1.5, 0)
    rover.dock(until=lambda: rover.miss()[0] < 0.1)
    rover.hidden = True
    assert rover.carry_on() == Ending.NOT_FOUND


def test_being_shoved_aside_is_recovered_from():
    rover = under_way(FeatureRover(2.5, 0))
    rover.pose[1] += 0.6
    rover.carry_on()
    assert_docked(rover)


def test_a_dead_camera_stops_the_run_and_refuses_the_next():
    rover = under_way(FeatureRover(3, 0))
    rover.dead, died_s = True, rover.time_s
    rover.carry_on(until=lambda: not rover.docking.twist.any())
    assert rover.ending == Ending.CAMERA_LOST
    assert rover.time_s - 1.0 - died_s < 0.65
    with pytest.raises(Refusal, match="no frames"):
        rover.docking.start()
    rover.dead = False
    rover.wait(1)
    assert not rover.docking.twist.any()


@pytest.mark.parametrize(("post", "ending"), [((-1.5, 0.25), Ending.BLOCKED), ((-1.5, 0.45), Ending.DOCKED)])
def test_only_what_is_in_the_way_stops_it(post, ending):
    rover = FeatureRover(3.5, 0)
    rover.posts = [post, (-0.2, 0.0)]
    assert rover.dock() == ending
    assert ending == Ending.DOCKED or (rover.phase == Phase.BLOCKED and post[0] - rover.pose[0] > 0.6)


def test_what_depth_cannot_tell_is_named():
    for flaw, ending in (("depthless", Ending.NO_DEPTH), ("round", Ending.NO_SURFACE)):
        rover = FeatureRover(2, 0)
        setattr(rover, flaw, True)
        rover.wait(0.2)
        assert rover.dock() == ending
        assert rover.travelled_m == 0


def test_timeout_and_cancelling():
    assert FeatureRover(4, 0, settings=["dock.timeout_s=5"]).dock() == Ending.TIMED_OUT
    rover = under_way(FeatureRover(3, 0))
    rover.is_goal = False
    assert rover.carry_on() == Ending.CANCELLED
    assert set(ENDINGS) == set(Ending)


def test_a_standoff_inside_the_blind_zone_is_refused():
    with pytest.raises(Refusal, match="standoff_m"):
        FeatureRover(2, 0, settings=["dock.standoff_m=0.55"]).docking.start()


def test_a_taught_view_survives_a_restart_and_cancels_the_normals_bias():
    teacher, rover = FeatureRover(1.1, 15, 6), FeatureRover(2.5, -10)
    teacher.bias_rad = rover.bias_rad = math.radians(4)
    teacher.wait(3)
    teacher.docking.teach()
    assert teacher.travelled_m == 0
    rover.docking.adopt(teacher.docking.learned())
    rover.dock()
    assert_docked(rover, teacher.pose)


def test_unfit_goals_are_neither_taught_nor_loaded():
    for rover, reason in (
        (FeatureRover(1, 0, 90), "not in sight"),
        (FeatureRover(1, 0, 20), "straight ahead"),
        (under_way(FeatureRover(2, 0)), "moving"),
    ):
        with pytest.raises(Refusal, match=reason):
            rover.docking.teach()
    for goal in ([np.nan, 0, 0], [0.1, 0, 0], [1, 0, 2]):
        with pytest.raises(ValueError, match="unfit"):
            rover.docking.adopt({"taught": np.array(goal)})
    assert not rover.docking.learned()["taught"].any()


@pytest.mark.parametrize("above_m", [0.15, -0.15, 0.0])
def test_the_image_law_settles_range_and_bearing_even_at_its_singularity(above_m):
    rover = FeatureRover(2.5, 25, 15, ["dock.law=image"], above_m=above_m)
    assert rover.dock() == Ending.DOCKED
    x, y, heading = rover.pose
    assert math.hypot(x, y) == pytest.approx(0.8, abs=0.01)
    assert math.atan2(-y, -x) == pytest.approx(heading, abs=0.01)
    assert rover.miss()[1] > 15
    assert rover.reversed_m < 0.01


def test_the_image_law_comes_back_to_a_taught_view_that_is_off_centre():
    teacher = FeatureRover(1.1, 0, 8, ["dock.law=image"])
    teacher.docking.teach()
    rover = FeatureRover(2.5, 25, -15, ["dock.law=image"])
    rover.docking.adopt(teacher.docking.learned())
    assert rover.dock() == Ending.DOCKED
    views = [(math.hypot(x, y), math.atan2(-y, -x) - heading) for x, y, heading in (teacher.pose, rover.pose)]
    assert views[1] == pytest.approx(views[0], abs=0.01)


def test_the_law_may_change_in_a_planned_turn():
    rover = FeatureRover(1, 30)
    rover.dock(until=lambda: rover.stage == Stage.TRANSIT)
    rover.docking.configure(change(rover.rig, {"dock.law": "image"}))
    assert rover.carry_on() == Ending.DOCKED


def test_a_turning_head_leaves_the_estimate_still():
    rover = FeatureRover(2, 0)
    mount = rover.docking.arrays()["state"]["scene"]["mount"][0]
    fixed = mount.copy()
    for tick in range(200):
        rover.pan_rad = 0.3 * math.sin(tick / 25)
        cos, sin = math.cos(rover.pan_rad), math.sin(rover.pan_rad)
        mount[:2, :3] = [[cos, -sin], [sin, cos]] @ fixed[:2, :3]
        rover.tick()
        assert rover.ticks["target_m"][0] == pytest.approx((2, 0, 0.45), abs=0.05)


@pytest.mark.slow
def test_the_compiler_changes_nothing():
    script = "from support.docking import *; r = FeatureRover(1, 25); r.dock(); print(*r.pose, int(r.ending))"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    rover = FeatureRover(1, 25)
    rover.dock()
    assert list(map(float, printed.split())) == pytest.approx([*rover.pose, Ending.DOCKED], abs=1e-6)


@pytest.mark.parametrize(
    ("start", "stage", "within_m"),
    [
        ((3.9, 5), Stage.APPROACH, 3.8),
        ((2.5, 5), Stage.APPROACH, 1.8),
        ((2.5, 5), Stage.APPROACH, 0.84),
        ((1.3, 12), Stage.REVERSE, 9),
        ((1.5, 40), Stage.TURN_AWAY, 9),
    ],
)
def test_a_beached_rover_stops_within_five_seconds_and_says_why(start, stage, within_m):
    rover = FeatureRover(*start)
    rover.dock(until=lambda: rover.stage == stage and math.hypot(*rover.pose[:2]) < within_m)
    assert rover.stage == stage
    rover.beached, since_s = True, rover.time_s
    rover.carry_on(until=lambda: rover.time_s > since_s + 5)
    assert rover.ending == Ending.NO_MOTION
    rover.beached = False
    assert rover.dock() == Ending.DOCKED
