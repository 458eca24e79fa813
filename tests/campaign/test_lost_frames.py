"""One frame in a hundred is lost on every link, both ways. The same run without loss is the yardstick."""

import numpy as np
import pytest

from gazed.rt_loop.goals import Drive
from support.campaign.life import in_a_copy
from support.campaign.robot import Robot

LEARNING_S, SCORED_S, SAMPLE_S = 60.0, 20.0, 0.01


def true_errors(robot):
    """Line of sight, then wheel speed."""
    world, rig, errors = robot.world, robot.rig, []
    if rig.mechanism:
        errors.append(getattr(world, "head", world).plant.sight_error_rad(rig.gaze.target_m))
    if rig.chassis:
        errors.append(np.linalg.norm(world.plant.wheel_rad_s - robot.ticks["reference"][0, rig.wheel_axes]))
    return errors


def rms_errors(robot, duration_s, lost_share=0.0, seed=0):
    for index, wire in enumerate(robot.wires.values()):
        wire.lose(lost_share, [seed, index])
    errors = []
    for sample in range(round(duration_s / SAMPLE_S)):
        if robot.rig.chassis:
            robot.loop.pursue(Drive(0.2 * np.sin(sample / 30), 0.2 * np.cos(sample / 50), 1.0))
        robot.run_for(SAMPLE_S)
        errors.append(true_errors(robot))
    return np.sqrt(np.mean(np.square(errors), axis=0)).tolist(), robot.faults()


@pytest.mark.evidence
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rig", ["rover", "wam", "scout", "pantilt-serial", "pantilt"])
def test_error_stays_within_twice_the_clean_one(rig, seed):
    with Robot(rig, seed) as robot:
        assert robot.start_tracking() if robot.rig.mechanism else robot.arm()
        rms_errors(robot, LEARNING_S)
        clean, _ = in_a_copy(lambda: rms_errors(robot, SCORED_S))
        lossy, faults = rms_errors(robot, SCORED_S, 0.01, seed)
    print(f"{rig} {seed}: clean {np.round(clean, 5)}, lossy / clean {np.round(np.divide(lossy, clean), 2)}")
    assert faults == []
    assert np.all(np.divide(lossy, clean) < 2)
