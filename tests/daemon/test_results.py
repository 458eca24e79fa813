"""Each goal's id and result, from the tick records."""

import pytest

from gazed.config.load import load_rig
from gazed.daemon.monitor import Monitor
from gazed.rt_loop.dock.ending import Ending, Stage
from gazed.rt_loop.goals import Dock, Drive, Look, Turn
from gazed.rt_loop.tick import Aim, Mode, Phase
from gazed.tools.cli.status import _describe_part


class Watched:
    def __init__(self):
        self.monitor = Monitor(load_rig("scout"))

    def take(self, goal):
        return self.monitor.results.add(goal).id

    def after(self, duration_s, **fields):
        """The results so far, once a record has come with these fields changed."""
        tick = self.monitor.tick = self.monitor.tick.copy()
        tick["time_s"] += duration_s
        for name, value in ({"mode": Mode.RUN} | fields).items():
            tick[name] = value
        self.monitor.results.judge(tick)
        return [goal["result"] for goal in self.monitor.status()["goals"]]


def test_a_new_run_never_shows_how_the_last_one_ended():
    watched = Watched()
    watched.after(1, dock_ending=Ending.DOCKED)
    assert watched.monitor.status()["dock"]["message"] == "Docked."
    watched.take(Dock())
    assert watched.after(0.001) == ["active"]
    assert watched.monitor.status()["dock"] == {"stage": "look", "ending": "none", "message": ""}
    assert watched.after(0.1, dock_stage=Stage.APPROACH) == ["active"]
    assert watched.after(5, dock_stage=Stage.IDLE, dock_ending=Ending.NOT_FOUND) == ["failed"]
    assert "not in sight" in watched.monitor.status()["goals"][0]["message"]


@pytest.mark.parametrize(
    ("goal", "fields", "result"),
    [
        (Look((1, 0, 0)), {"aim": Aim.SETTLED}, "done"),
        (Look((1, 0, 0)), {"aim": Aim.OUT_OF_REACH}, "failed"),
        (Look((1, 0, 0)), {"aim": Aim.SLEWING}, "active"),
        (Look((1, 0, 0)), {"mode": Mode.HOLD}, "cancelled"),
        (Turn(1, 0), {}, "done"),
        (Drive(1, 0, 0.5), {}, "done"),
        (Drive(1, 0, 5), {}, "active"),
        (Drive(1, 0, 5), {"phase": Phase.BLOCKED}, "failed"),
        (Drive(1, 0, 5), {"mode": Mode.HOLD}, "cancelled"),
    ],
)
def test_a_goal_ends_with_its_result_which_then_stands(goal, fields, result):
    watched = Watched()
    watched.take(goal)
    assert watched.after(0.001) == ["active"]
    assert watched.after(1, **fields) == [result]
    assert watched.after(1, mode=Mode.OFF) == ["cancelled" if result == "active" else result]


def test_a_goal_replaces_only_that_of_its_own_part_and_a_look_waits_for_arming():
    watched = Watched()
    assert [watched.take(goal) for goal in (Look((1, 0, 0)), Drive(1, 0), Look((2, 0, 0)))] == [1, 2, 3]
    assert watched.after(1, mode=(Mode.OFF, Mode.RUN)) == ["cancelled", "active", "active"]


def test_status_says_how_far_the_camera_is_from_its_target():
    watched = Watched()
    watched.after(1, error=(2.0, 0), aim=Aim.OUT_OF_REACH, phase=Phase.TRACKING, head_delay_s=0.1)
    gaze = watched.monitor.status()["parts"]["gaze"]
    assert (gaze["aim"], gaze["error"], gaze["delay_ms"]) == ("out_of_reach", 2.0, 100)
    assert "out of reach, 2.00 rad (115°) off the target" in _describe_part("gaze", gaze)[0]
