"""The estimators on made-up measurements."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gazed.config.load import change, load_rig
from gazed.rt_loop.kinematics.chain import first_moments, rpy_rotation
from gazed.tools.bringup.calibrate import gravity
from gazed.tools.bringup.calibrate.driving import Stop, solve_driving
from gazed.tools.bringup.calibrate.estimate import Undetermined
from gazed.tools.bringup.calibrate.geometry import into, last_links, mount_result, stated_mount
from gazed.tools.bringup.calibrate.imu import solve_imu
from gazed.tools.bringup.calibrate.pointing import plan_views, solve_pointing
from gazed.tools.cli.measuring import changes_of
from support.calibration import angle_deg, camera_miss_deg, spoiled

MOUNTED = load_rig("wam4")
SIZE_PX = [1280.0, 720.0]


def visits_of(mechanism, pull_nm=0.0, travel=1.0):
    """Friction is 1 N·m, and `pull_nm` comes and goes from pose to pose."""
    visits, moments = [], first_moments(mechanism).ravel()
    for number, centre in enumerate(gravity.plan_poses(mechanism)):
        path = centre + np.linspace(-1, 1, 6)[:, None] * travel * gravity.pass_reach_rad(mechanism)
        torques = np.array([gravity.regressor(mechanism, pose[None]) @ moments for pose in path])
        torques += pull_nm * (-1) ** number
        visits.append(gravity.Visit(centre, [np.stack([path, torques + way], axis=1) for way in (1, -1)]))
    return visits


def test_gravity_is_found_through_friction_and_holds_far_from_the_poses():
    truth = load_rig("wam")
    rig = spoiled(truth, 0)
    new = change(rig, gravity.solve_gravity(rig.mechanism, visits_of(truth.mechanism)).changes)
    stretched = gravity.regressor(truth.mechanism, np.array([[1, 1.5, 1, 0.1, 1, 0.5, 1]]))
    true, before, after = (stretched @ first_moments(r.mechanism).ravel() for r in (truth, rig, new))
    assert abs(before - true).max() > 1
    assert abs(after - true).max() < 0.05


@pytest.mark.parametrize(("fault", "cause"), [({"pull_nm": 1}, "No masses"), ({"travel": 0.1}, "follow")])
def test_gravity_is_refused_from_a_pulling_cable_or_a_stuck_joint(fault, cause):
    mechanism = load_rig("pantilt").mechanism
    with pytest.raises(Undetermined, match=cause):
        gravity.solve_gravity(mechanism, visits_of(mechanism, **fault))


def test_no_pass_leaves_narrow_limits():
    limits = {"mechanism.position_min_rad": [-0.1, -0.3], "mechanism.position_max_rad": [0.1, 0.15]}
    mechanism = change(load_rig("pantilt"), limits | {"mechanism.rest_rad": [0.0, 0.15]}).mechanism
    poses, reach = gravity.plan_poses(mechanism), gravity.pass_reach_rad(mechanism)
    assert (poses - reach > mechanism.position_min_rad).all()
    assert (poses + reach < mechanism.position_max_rad).all()


def pointed(name, mark_sd_m, slips=0):
    truth = load_rig(name)
    rig, mark_m = spoiled(truth, 1), np.array(truth.gaze.target_m)
    angles = np.array(plan_views(rig, mark_m))
    sight = into(stated_mount(truth), into(last_links(truth.mechanism, angles), mark_m))
    pixels = np.rint(900 * sight[:, :2] / sight[:, 2:] + (np.array(SIZE_PX) - 1) / 2)
    pixels[:slips, 0] += 100
    result = solve_pointing(rig, angles, pixels, SIZE_PX, mark_m, mark_sd_m)
    return result, camera_miss_deg(change(rig, result.changes), truth)


@pytest.mark.parametrize(
    ("name", "mark_sd_m", "slips"), [("wam", 0.5, 0), ("wam", 0.5, 1), ("pantilt", 0.002, 0)]
)
def test_typed_pixels_give_the_mount_despite_a_typing_error(name, mark_sd_m, slips):
    result, miss_deg = pointed(name, mark_sd_m, slips)
    assert not result.shortfall
    assert miss_deg < 0.2


def test_a_pantilt_is_not_given_a_pitch_from_a_mark_that_nobody_measured():
    result, miss_deg = pointed("pantilt", 0.5)
    assert not result.readings[0].determined
    assert "Measure where the mark is" in result.shortfall
    assert miss_deg > 1.8


def test_many_typing_errors_are_refused():
    with pytest.raises(Undetermined, match="contradict"):
        pointed("wam", 0.5, slips=4)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from([[0, 90, 0], [90, -90, 0], [0, 88, 0], [0, 0, -90], [180, 0, 180], [0, 120, 0]]),
    st.sampled_from([[0, 0, 0], [0.5, -0.2, 1]]),
    st.lists(st.floats(-2, 2), min_size=3, max_size=3),
)
def test_a_calibrated_mount_is_exact_and_stays_readable(stated_deg, trim_deg, turn_deg):
    rig = change(MOUNTED, {"mechanism.camera_rpy_deg": stated_deg, "mechanism.camera_trim_deg": trim_deg})
    new = change(rig, mount_result(rig, np.radians(turn_deg), np.zeros(3), "").changes)
    wanted = stated_mount(rig)[:, :3] @ Rotation.from_rotvec(turn_deg, degrees=True).as_matrix()
    assert angle_deg(stated_mount(new)[:, :3], wanted) < 0.003
    allowed_deg = 3 * (np.linalg.norm(turn_deg) + np.linalg.norm(trim_deg)) + 0.002
    assert new.mechanism.camera_rpy_deg == pytest.approx(stated_deg, abs=allowed_deg)


def ups_of(rpy, tip_deg):
    return [
        (rpy_rotation([0, pitch, 0]) @ rpy_rotation(rpy)).T @ [0, 0, 9.8] for pitch in (0, -tip_deg, tip_deg)
    ]


@settings(max_examples=40)
@given(st.lists(st.floats(-180, 180), min_size=3, max_size=3))
def test_any_imu_mount_is_found_from_three_attitudes(rpy):
    found = solve_imu([0.0, 0.0, 0.0], ups_of(rpy, 20)).changes["devices.imu.rpy_deg"]
    assert angle_deg(rpy_rotation(found), rpy_rotation(rpy)) < 0.01


def test_an_imu_that_was_hardly_tipped_keeps_its_yaw():
    result = solve_imu([0.0, 0.0, 0.0], ups_of([2, -1, 30], 1))
    assert result.shortfall
    assert result.changes["devices.imu.rpy_deg"] == pytest.approx([2, -1, 0], abs=0.1)


def driven(legs):
    """Each leg is a distance and then a turn, and ends in a sighting."""
    truth = load_rig("rover")
    r, b, place, heading = truth.chassis.wheel_radius_m, truth.chassis.half_track_m, 0j, 0.0
    wheels, stops = [np.zeros(2)], []
    for distance, turn in legs:
        wheels.append(wheels[-1] + distance / r)
        wheels.append(wheels[-1] + turn * b / r * np.array([1, -1]))
        place, heading = place + distance * np.exp(1j * heading), heading + turn
        level = (2.3 - place) * np.exp(-1j * heading)
        x, y, z = into(stated_mount(truth), np.array([level.real, level.imag, 0.45]))
        if z > 0:
            stops.append(Stop(len(wheels) - 1, np.zeros(0), np.array([x / z, y / z, z])))
    rig = spoiled(truth, 2)
    results = solve_driving(rig, np.array(wheels), stops)
    return change(rig, changes_of(results)), results, truth


def test_sightings_give_radius_track_and_camera():
    turns = [(0, 0), (0, 0.3), (0, -0.6), (0, 0.3 + 2 * np.pi), (0, -2 * np.pi)]
    new, _, truth = driven([*turns, *[(0.3, 0)] * 4, (0, np.pi), (1.2, -np.pi)])
    assert new.chassis.wheel_radius_m == pytest.approx(truth.chassis.wheel_radius_m, rel=0.001)
    assert new.chassis.half_track_m == pytest.approx(truth.chassis.half_track_m, rel=0.001)
    assert camera_miss_deg(new, truth) < 0.1


def test_turning_on_the_spot_gives_no_radius():
    _, (wheels, _), _ = driven([(0, 0), *[(0, 0.1), (0, -0.1)] * 3])
    assert wheels.shortfall
    assert not wheels.changes
