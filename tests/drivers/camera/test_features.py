import dataclasses
import math

import numpy as np
import pytest

from gazed.config.devices.camera import NEAREST_DEPTH_M
from gazed.config.load import load_rig
from gazed.rt_loop.kinematics.chain import rpy_rotation
from support.pictures import Still


@pytest.mark.parametrize(
    ("range_m", "approach_deg", "bearing_deg"), [(0.8, 0, 0), (1.5, 55, -15), (3, -30, 18)]
)
def test_the_target_and_its_surface_are_placed(range_m, approach_deg, bearing_deg):
    still = Still(range_m, approach_deg, bearing_deg, ["devices.camera.pitch_deg=4"])
    rotation, errors = still.pose[:, :3], []
    for _ in range(12):
        sighting = still.sighting()
        point = rotation @ [*sighting["ray"], 1] * sighting["depth_m"] + still.pose[:, 3]
        assert math.dist(point, still.room.target_m) < 0.007 * range_m
        x, y, _ = rotation @ sighting["normal"]
        errors.append((math.atan2(-y, -x) - still.room.facing_rad) / sighting["normal_sd_rad"])
    assert abs(np.mean(errors)) < 1.2
    assert 0.25 < np.std(errors) < 2
    assert sighting["captured_s"] == pytest.approx(1 - 0.08)


def test_a_circle_of_another_size_is_not_the_target():
    still = Still(3)
    del still.room.decals[0]
    assert not still.sighting()["found"]


def test_holes_and_flying_pixels_do_not_move_the_depth():
    still = Still(1.1)
    frame = still.frame()
    luck = np.random.default_rng(0).random(frame.depth_m.shape)
    frame.depth_m[luck < 0.3], frame.depth_m[luck > 0.85] = 0, 3.0
    sighting = still.sighting(frame)
    assert sighting["depth_m"] == pytest.approx(1.0, abs=0.003)
    assert sighting["normal"][2] < -math.cos(math.radians(4))


def near_the_target(frame, sighting):
    """Each depth pixel's offset from the circle's centre, in metres on the wall."""
    rows, columns = frame.depth_step * np.indices(frame.depth_m.shape)
    x, y = (columns - frame.lens.centre_u, rows - frame.lens.centre_v) / np.float64(frame.lens.focal_px)
    return (x - sighting["ray"][0]) * sighting["depth_m"], (y - sighting["ray"][1]) * sighting["depth_m"]


def test_a_slanted_wall_behind_a_small_sign_does_not_turn_its_normal():
    still = Still(1.1)
    frame = still.frame()
    x, y = near_the_target(frame, still.sighting(frame))
    frame.depth_m[:] = np.where(np.hypot(x, y) < 0.07, frame.depth_m, 1.15 + 0.5 * x)
    assert abs(still.sighting(frame)["normal"][0]) < math.radians(4)


def test_a_ball_has_depth_and_no_normal():
    still = Still(1.1)
    frame = still.frame()
    x, y = near_the_target(frame, still.sighting(frame))
    frame.depth_m[:] -= np.sqrt(np.maximum(0.06**2 - x**2 - y**2, 0))
    sighting = still.sighting(frame)
    assert 0.93 < sighting["depth_m"] < 0.97
    assert not sighting["normal"].any()


@pytest.mark.parametrize("untold_pitch_deg", [-3, 0, 3])
def test_a_low_box_is_an_obstacle_and_the_floor_is_not(untold_pitch_deg):
    still = Still(4)
    still.room.add_box(1.2, 0.3, width_m=0.2, height_m=0.1)
    still.pose[:, :3] = rpy_rotation((0, untold_pitch_deg, 0)) @ still.pose[:, :3]
    nearest_m = still.sighting()["nearest_m"]
    assert nearest_m[5:9] == pytest.approx(1.0, abs=0.02)
    assert nearest_m[13:].min() > 2.5


@pytest.mark.parametrize("roll_deg", [-8, -4, 4, 8])
def test_a_head_that_rolls_takes_the_floor_for_no_obstacle_and_still_sees_a_box(roll_deg):
    still = Still(4)
    still.rig = load_rig("scout")
    still.pose[2, 3] = still.rig.devices.camera.position_m[2]
    still.pose[:, :3] = rpy_rotation((roll_deg, 0, 0)) @ still.pose[:, :3]
    assert still.sighting()["nearest_m"].min() > 2.5
    boxed = Still(4)
    boxed.rig, boxed.pose = still.rig, still.pose
    boxed.room.add_box(1.2, 0.3, width_m=0.2, height_m=0.15)
    assert boxed.sighting()["nearest_m"].min() == pytest.approx(1.0, abs=0.03)


def test_something_too_near_to_measure_is_an_obstacle():
    still = Still(3)
    frame = still.frame()
    sighting = still.sighting(dataclasses.replace(frame, depth_m=0 * frame.depth_m))
    assert (sighting["found"], sighting["depth_m"]) == (1, 0)
    assert ((sighting["nearest_m"] > 0) & (sighting["nearest_m"] < NEAREST_DEPTH_M)).all()


def test_a_box_in_the_blind_zone_that_hides_the_floor_is_an_obstacle():
    still = Still(3)
    still.room.add_box(0.45, 0, width_m=0.2, height_m=0.27)
    assert 0 < still.sighting()["nearest_m"][16] < NEAREST_DEPTH_M


def test_a_floor_without_depth_can_be_declared():
    still = Still(3, settings=["devices.camera.floor_has_depth=false"])
    frame = still.frame()
    frame.depth_m[74:] = 0
    assert still.sighting(frame)["nearest_m"].min() > 2.5
