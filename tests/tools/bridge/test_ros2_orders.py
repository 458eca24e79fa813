"""What needs no ROS: messages are plain objects, and the robot only notes what it is asked."""

import ast
import math
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace as Message
from unittest.mock import create_autospec

import pytest

from gazed.config.errors import GazedError, InputError, Refusal
from gazed.daemon.client import Client
from gazed.daemon.frames import turned
from gazed.daemon.requests import parse_request
from gazed.rt_loop import goals
from gazed.tools.bridge.ros2 import orders as module
from gazed.tools.bridge.ros2.orders import Orders
from gazed.tools.cli.bridge import ROS_START
from gazed.tools.cli.main import main


def header(frame="", age_s=0.0):
    return Message(frame_id=frame, stamp=Message(sec=0 if age_s is None else time.time() - age_s, nanosec=0))


def vector(*values):
    return Message(**dict(zip("xyzw", values, strict=False)))


def path(frame, places, age_s=0.0):
    poses = [Message(header=header(), pose=Message(position=vector(x, y, 0))) for x, y in places]
    return Message(header=header(frame, age_s), poses=poses)


def twist(age_s):
    return Message(header=header("", age_s), twist=Message(linear=vector(1, 0, 0), angular=vector(0, 0, 2)))


@pytest.fixture
def orders():
    robot = create_autospec(Client, instance=True)
    robot.frames.return_value = {"base_link": turned(math.pi / 2, (1, 2, 0))}
    return Orders(robot, "a/", 0.5)


@pytest.mark.parametrize(("age_s", "lasts_s"), [(None, 0.5), (0.2, 0.3), (-0.05, 0.5)])
def test_a_twist_lasts_from_its_stamp(orders, monkeypatch, age_s, lasts_s):
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    orders.twist_stamped(twist(age_s))
    assert orders.robot.drive.call_args.args == pytest.approx((1, 2, lasts_s))


@pytest.mark.parametrize("count", [1, 512, 513, 1025, 5000])
def test_a_path_is_put_into_the_world_and_thinned_but_keeps_its_end(orders, count):
    orders.path(path("a/base_link", [(x + 1, 0) for x in range(count)], None))
    waypoints, lasts_s = orders.robot.follow.call_args.args
    assert lasts_s == 0.5
    assert min(count, 256) <= len(waypoints) <= goals.MAX_WAYPOINTS == module.MAX_WAYPOINTS
    assert waypoints[-1] == pytest.approx((1, 2 + count))


@pytest.mark.parametrize(
    ("heartbeat_s", "answers_s", "lasts_s"),
    [
        (None, [], None),
        (None, [-math.inf], 0.5),
        (None, [2.4], 0.5),
        (None, [2.4, 0.7], 0.2),
        (None, [2.4, -1.5], None),
        (None, [2.4, -9], 0.5),
        (-3, [2.4], 0.5),
        (-0.4, [2.4], None),
        (2.3, [], 0.3),
    ],
)
@pytest.mark.parametrize("begin", [lambda o, s: o.dock(s), lambda o, s: o.path(path("a/odom", [(1, 0)]), s)])
def test_a_whole_goal_lasts_from_its_senders_last_sign_of_life(
    orders, monkeypatch, begin, heartbeat_s, answers_s, lasts_s
):
    events = [(0, lambda: begin(orders, lambda: answers_s)), (2.5, orders.lease.renew)]
    events += [(heartbeat_s, orders.lease.hear_heartbeat)] * (heartbeat_s is not None)
    for now_s, act in sorted(events):
        monkeypatch.setattr(time, "monotonic", lambda now_s=now_s: now_s)
        act()
    renewals = [call.args[1] for call in orders.robot.renew.call_args_list]
    assert renewals == pytest.approx([lasts_s] if lasts_s else [])


def test_a_goal_that_has_ended_is_never_renewed_again(orders):
    orders.dock()
    orders.robot.renew.side_effect = Refusal("It has ended.")
    orders.lease.renew()
    orders.lease.renew()
    assert orders.robot.renew.call_count == 1


def test_the_best_detection_is_followed(orders):
    def box(u, score):
        results = [Message(hypothesis=Message(score=score))]
        return Message(bbox=Message(center=Message(position=vector(u, 7))), results=results)

    orders.detections(Message(header=header(), detections=[]))
    orders.detections(Message(header=header(), detections=[box(1, 0.2), box(2, 0.9), box(3, 0.5)]))
    assert [call.args[:2] for call in orders.robot.sight.call_args_list] == [(2, 7)]


def test_a_pose_comes_in_three_forms(orders):
    pose = Message(position=vector(1, 2, 3), orientation=vector(0, 0, 0, 1))
    for fields in (
        {"pose": pose},
        {"pose": Message(pose=pose)},
        {"pose": pose, "child_frame_id": "a/base_link"},
    ):
        orders.pose(Message(header=header("map"), **fields))
    assert [call.args[:2] for call in orders.robot.locate.call_args_list] == [((1, 2, 3), (0, 0, 0, 1))] * 3


@pytest.mark.parametrize(
    ("method", "message", "cause"),
    [
        ("twist_stamped", lambda: twist(0.6), "age"),
        ("twist_stamped", lambda: twist(-30), "age"),
        ("path", lambda: path("a/odom", [(1, 0)], 3), "age"),
        ("path", lambda: path("b/odom", [(1, 0)], None), "unknown"),
        ("path", lambda: path("map", [(1, 0)], None), "unknown"),
        ("target", lambda: Message(header=header("", None), point=vector(1, 0, 0)), "unknown"),
        ("detection", lambda: Message(header=header("", None), point=vector(1, 0, 0)), "stamp"),
        ("pose", lambda: Message(header=header("a/odom"), pose=None), "map"),
        ("pose", lambda: Message(header=header("map"), pose=None, child_frame_id="gps"), "base_link"),
        ("imu", lambda: Message(orientation_covariance=[-1]), "orientation"),
        ("point_head", lambda: Message(pointing_frame="", pointing_axis=vector(0, 0, -1)), "z axis"),
    ],
)
def test_a_message_that_cannot_be_obeyed_moves_nothing(orders, method, message, cause):
    with pytest.raises(GazedError, match=cause):
        getattr(orders, method)(message())
    assert {call[0] for call in orders.robot.method_calls} <= {"frames"}


@pytest.mark.parametrize(
    ("attitude", "rate"), [("0,0,0,0", 0), ("0,0,0,2", 0), ("0,0,0,1", "NaN"), ("0,0,0,1", 99)]
)
def test_a_wild_imu_sample_never_reaches_the_loop(attitude, rate):
    fields = f'"attitude_xyzw":[{attitude}],"rate_rad_s":[0,0,{rate}],"acceleration_m_s2":[0,0,9.8]'
    with pytest.raises(InputError, match=r"attitude_xyzw|rate_rad_s"):
        parse_request(f'{{"command":"imu","captured_unix_s":1,{fields}}}'.encode())


def test_the_bridge_starts_on_a_bare_python_and_says_what_it_lacks():
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run([sys.executable, "-S", ROS_START], env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and "No module named 'rclpy'" in done.stderr and "--python" in done.stderr
    for file in ROS_START.parent.glob("*.py"):
        ast.parse(file.read_text(), feature_version=(3, 10))


def test_the_launch_file_and_the_unit_are_found(capsys):
    assert main(["bridge", "ros2", "--launch-file"]) == 0 and Path(capsys.readouterr().out.strip()).is_file()
    assert main(["bridge", "ros2", "--unit"]) == 0 and f'"{ROS_START}"' in capsys.readouterr().out
    assert main(["bridge", "ros2", "--python", "/no/such/python"]) == 2


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit_whose_command_starts_the_bridge_in_the_users_ros(capsys, tmp_path):
    main(["bridge", "ros2", "--unit"])
    (unit := tmp_path / "gazed-ros2.service").write_text(text := capsys.readouterr().out)
    verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verdict.returncode == 0 and unit.name not in verdict.stderr
    (line,) = (line for line in text.splitlines() if line.startswith("ExecStart="))
    (setup := tmp_path / "setup.sh").write_text(f"PATH={shlex.quote(str(Path(sys.executable).parent))}")
    command = [*shlex.split(line.partition("=")[2].replace("$$", "$")), "--launch-file"]
    assert subprocess.check_output(command, env={"ROS_SETUP": setup}).endswith(b"gazed.launch.py\n")
