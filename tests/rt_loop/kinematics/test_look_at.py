import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.config.load import load_rig
from gazed.rt_loop.kinematics.chain import rpy_rotation
from gazed.rt_loop.kinematics.look_at import SWING_ROUND_RAD, look_at, new_optics

UP = (0.0, 0.0, 1.0)
MECHANISMS = {name: load_rig(name).mechanism for name in ("wam", "pantilt")}
OPTICS = {name: new_optics(mechanism, 0.05)[0] for name, mechanism in MECHANISMS.items()}
heads = st.sampled_from(list(OPTICS))
shares = st.tuples(*[st.floats(0.02, 0.98)] * 3)


def pose(name, share):
    optics = OPTICS[name]
    return tuple((optics["low_rad"] + (optics["high_rad"] - optics["low_rad"]) * share).tolist())


def camera(name, q):
    mechanism, R, p = MECHANISMS[name], np.eye(3), np.zeros(3)
    for angle, joint in zip(q, range(mechanism.joints)[mechanism.head], strict=False):
        R = R @ rpy_rotation([0, 0, math.degrees(angle)])
        p = p + R @ [mechanism.dh_a_m[joint], 0, mechanism.dh_d_m[joint]]
        R = R @ rpy_rotation([mechanism.dh_alpha_deg[joint], 0, 0])
    return p + R @ mechanism.camera_position_m, R @ rpy_rotation(mechanism.camera_rpy_deg)


def miss(name, q, target):
    p, R = camera(name, q)
    x, y, z = (target - p) @ R
    return math.atan2(math.hypot(x, y), z)


def solve(name, target, q, up=UP):
    for _ in range(10):
        q = look_at(OPTICS[name], tuple(map(float, target)), up, q, True)
    return q


def seen_from(name, q, distance_m):
    p, R = camera(name, q)
    return p + distance_m * R[:, 2], tuple((-R[:, 1]).tolist())


@given(heads, shares, shares, st.floats(1, 100))
def test_a_reachable_target_is_found_from_any_pose(name, share, start, distance_m):
    target, up = seen_from(name, pose(name, share), distance_m)
    assert miss(name, solve(name, target, pose(name, start), up), target) < 3 * SWING_ROUND_RAD


@given(heads, shares)
def test_a_near_guess_gives_the_exact_angles_with_a_level_horizon(name, share):
    q = pose(name, share)
    if name == "wam" and abs(q[1]) < 0.3:
        q = (q[0], 0.3, q[2])
    target, up = seen_from(name, q, 2.0)
    guess = tuple(angle + 0.01 for angle in q)
    assert solve(name, target, guess, up) == pytest.approx(q, abs=1e-6)


@settings(max_examples=300)
@given(heads, shares, st.tuples(*[st.floats(-3, 3) | st.floats()] * 3))
def test_any_target_at_all_gives_angles_within_the_limits(name, start, target):
    q = np.array(solve(name, target, pose(name, start)))
    assert np.all((OPTICS[name]["low_rad"] <= q) & (q <= OPTICS[name]["high_rad"]))


def test_the_pan_is_unwrapped_past_half_a_turn():
    q, pans = (0.0, 1.0, 0.0), []
    for azimuth in np.arange(0, -4.4, -0.05):
        q = solve("wam", (2 * math.cos(azimuth), 2 * math.sin(azimuth), 1.5), q)
        pans.append(q[0])
    assert pans[-1] < -4.2
    assert abs(np.diff(pans)).max() < 0.06


def test_a_target_through_the_keyhole_changes_branch_instead_of_spinning_the_pan():
    q, path = (0.0, 0.5, 0.0), []
    for x in np.arange(50, -50, -0.5):
        q = solve("wam", (x, 0.0, 100.0), q, up=(-1.0, 0.0, 0.0))
        path.append(q)
    assert q[1] < -0.4
    assert abs(np.diff(path, axis=0)).max() < 0.02


def test_a_target_that_sways_in_the_blind_sector_does_not_swing_the_head_to_and_fro():
    q, pans = (2.0, 0.0, 0.0), []
    for azimuth in math.pi + 0.1 * np.sin(np.arange(100)):
        q = solve("pantilt", (5 * math.cos(azimuth), 5 * math.sin(azimuth), 0.0), q)
        pans.append(q[0])
    assert min(pans) > 2.7
