"""One frame in a hundred is lost on every link, both ways. The same run without loss is the yardstick."""

import numpy as np
import pytest

from gazed.rt_loop.goals import Drive
from support.campaign.life import in_a_copy
from support.campaign.robot import Robot

LEARNING_S, SAMPLES, SAMPLE_S = 5.0, 500, 0.01


def true_errors(robot):
    """Line of sight, then wheel speed."""
    world, rig, errors = robot.world, robot.rig, []
    if rig.mechanism:
        errors.append(getattr(world, "head", world).plant.sight_error_rad(rig.gaze.target_m))
    if rig.chassis:
        errors.append(np.linalg.norm(world.plant.wheel_rad_s - robot.ticks["reference"][0, rig.wheel_axes]))
    return errors


def rms_errors(robot, lost_share):
    for seed, wire in enumerate(robot.wires.values()):
        wire.lose(lost_share, seed)
    errors = []
    for sample in range(SAMPLES):
        if robot.rig.chassis:
            robot.loop.pursue(Drive(0.2 * np.sin(sample / 30), 0.2, 1.0))
        robot.run_for(SAMPLE_S)
        errors.append(true_errors(robot))
    return np.sqrt(np.mean(np.square(errors), axis=0)).tolist(), robot.faults()


@pytest.mark.evidence
@pytest.mark.parametrize("rig", ["rover", "wam", "scout", "pantilt-serial", "pantilt"])
def test_error_stays_within_twice_the_clean_one(rig):
    with Robot(rig, 0) as robot:
        assert robot.start_tracking() if robot.rig.mechanism else robot.arm()
        robot.run_for(LEARNING_S)
        clean, _ = in_a_copy(lambda: rms_errors(robot, 0.0))
        lossy, faults = rms_errors(robot, 0.01)
    print(f"{rig}: clean {np.round(clean, 5)}, lossy over clean {np.round(np.divide(lossy, clean), 2)}")
    assert faults == []
    assert np.all(np.divide(lossy, clean) < 2)
