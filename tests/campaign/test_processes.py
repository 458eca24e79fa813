"""What befalls the processes, in every state. tests/daemon/ sends real signals to robots at work."""

import time

import numpy as np
import pytest

from support.bare_loop import lose_daemon
from support.campaign.life import LONGEST_S, in_a_copy, states_of
from support.campaign.robot import Robot
from support.daemon import with_station

pytestmark = pytest.mark.slow

STEPPED_CLOCK = """
import pathlib, time
true_ns = time.time_ns
time.time_ns = lambda: true_ns() + 10**9 * int(pathlib.Path({path!r}).read_text() or 0)
time.time = lambda: time.time_ns() / 1e9
"""


def ending_of(robot, blow):
    robot.start_log()
    robot.supervisor.shut_down() if blow == "SIGTERM" else lose_daemon(robot.supervisor)
    finished = robot.tick_until(lambda: robot.supervisor.finished, LONGEST_S)
    poses_rad = [angles_rad for _, driven, _, angles_rad in robot.log if any(driven)]
    return finished, any(motors.is_driven() for motors in robot.motors.values()), poses_rad[-1:]


@pytest.mark.parametrize("rig", ["wam", "pantilt-serial", "rover"])
def test_a_shutdown_or_a_lost_daemon_ends_at_rest_from_any_state_but_a_locked_hold(rig):
    with Robot(rig, 1000) as robot:
        for state, has_ended in states_of(robot):
            robot.tick_until(has_ended, 0.01 if state == "arming" or rig == "rover" else 1.0)
            for blow in ("SIGTERM", "daemon lost") * (state != "holding"):
                finished, is_driven, last_rad = in_a_copy(lambda blow=blow: ending_of(robot, blow))
                assert (finished, is_driven) == (True, False), (state, blow)
                if robot.rig.mechanism and last_rad:
                    assert np.allclose(last_rad, robot.rig.mechanism.rest_rad, atol=0.1), (state, blow)
            robot.tick_until(has_ended, LONGEST_S)


@with_station
def test_a_step_of_the_wall_clock_changes_nothing(station):
    offset = station.folder / "offset_s"
    offset.touch()
    (station.folder / "sitecustomize.py").write_text(STEPPED_CLOCK.format(path=str(offset)))
    station.simulate("rover")
    station.run("--arm", environment={"PYTHONPATH": str(station.folder)})
    station.until(lambda s: s["state"] == "armed")
    for step_s in (-3600, 3600):
        station.client.drive(0.3, 0, lasts_s=2)
        station.until(lambda s: s["parts"]["drive"]["phase"] == "driving")
        offset.write_text(str(step_s))
        station.until(lambda s: s["parts"]["drive"]["phase"] == "waiting")
        sample = next(station.client.subscribe())
        assert sample["captured_unix_s"] - time.time() == pytest.approx(step_s, abs=100)
    assert station.client.status()["state"] == "armed"
