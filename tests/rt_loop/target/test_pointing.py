"""A camera on a locked head, whose body rocks. SciPy gives its true pose."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gazed.config.load import load_rig
from gazed.rt_loop.body.mount import UP, WORLD_X, Mount
from gazed.rt_loop.compiler import new_record
from gazed.rt_loop.target.pointing import Pointing, error_at, learn_pointing, reset_pointing
from gazed.rt_loop.target.poses import new_poses, pose_at, record_pose
from gazed.rt_loop.tick import TICK


def body(times_s):
    return Rotation.from_rotvec(0.1 * np.sin(np.multiply.outer(times_s, (3.1, 4.3, 2.3))))


@pytest.mark.parametrize("wild_share", [0.0, 0.05])
def test_a_skew_mounting_and_a_late_imu_are_learned_from_the_shifts(wild_share):
    poses, pointing = new_poses(load_rig("pantilt").mechanism)[0], Pointing.new()[0]
    mount, tick, random = Mount.new()[0], new_record(TICK)[0], np.random.default_rng(0)
    reset_pointing(pointing)
    times_s, misses_rad, was_ahead = np.arange(1, 11, 0.01), [], None
    truths = (body(times_s + 0.003) * Rotation.from_rotvec((0.0, 0.012, -0.012))).as_matrix()
    for k, (t, reported) in enumerate(zip(times_s, body(times_s).as_matrix(), strict=True)):
        mount.motion[WORLD_X], mount.motion[UP], tick["captured_s"] = reported[0], reported[2], t
        record_pose(poses, mount, tick, t)
        if k < 9 or k % 3:
            continue
        t, stated = times_s[k - 1], np.transpose(pose_at(poses, times_s[k - 1])[1:])
        true = truths[k - 1] @ body(t).as_matrix().T @ stated
        if was_ahead is not None:
            noise = random.normal(0, 0.01 if random.random() < wild_share else 1e-4, 2)
            learn_pointing(pointing, poses, t, 0.03, complex(*was_ahead @ true[:, :2] + noise))
        was_ahead = true[:, 2]
        corrected = stated[:, 2] + np.cross(error_at(pointing, poses, t), stated[:, 2])
        misses_rad.append([(true[:, 2] - ahead)[1:] for ahead in (stated[:, 2], corrected)])
    before, after = np.linalg.norm(np.std(misses_rad[-60:], axis=0), axis=1)
    assert before > 0.001 and after < before / 3
