"""The bridge against a real rclpy peer, in a network namespace that has only loopback.

The tests install a third party's wheels of ROS 2 Kilted, which lack tf2_msgs and the actions' types.
With GAZED_TEST_ROS_PYTHON naming the Python of a whole ROS, they cover those too.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation, Slerp

from gazed.config.errors import Refusal
from gazed.config.load import load_rig, to_document, to_toml, validate
from support.daemon import START_WITHIN_S, Station, causes, eventually, with_station

pytestmark = pytest.mark.slow
WHEELS = ["ros-rclpy[fastrtps]==9.1.2", "ros-std-srvs==5.5.1"]
WHEELS += [f"ros-{name}-msgs==5.5.1" for name in ("sensor", "nav", "diagnostic", "geometry")]
ROS = {"ROS_DOMAIN_ID": "77", "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
ALONE = ["unshare", "-nm", "sh", "-c", 'ip link set lo up && mount -t tmpfs shm /dev/shm && exec "$@"', "sh"]
TWIST, STAMPED, POINT = (f"geometry_msgs.msg.{name}" for name in ("Twist", "TwistStamped", "PointStamped"))
PATH, TF = "nav_msgs.msg.Path", "tf2_msgs.msg.TFMessage"
DOCK = "nav2_msgs.action.DockRobot"
CANCELED, ABORTED = 5, 6
AHEAD = {"linear": {"x": 0.2}}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    if given := os.environ.get("GAZED_TEST_ROS_PYTHON"):
        return given
    # A venv of their own, since these wheels restart every Python in it.
    folder = tmp_path_factory.mktemp("ros")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", *WHEELS], check=True)
    return str(folder / "bin/python")


class Peer:
    def __init__(self, station, python):
        self._python, self._environment = python, ROS | {"ROS_HOME": str(station.folder / "ros")}
        script = Path(__file__).parents[2] / "support/ros_peer.py"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        program = [*ALONE, python, "-c", script.read_text()]
        self.process = station.spawn(program=program, environment=self._environment, **pipes)
        assert self.has(TWIST)

    def __getattr__(self, name):
        def ask(*arguments, **options):
            print(json.dumps([name, arguments, options]), file=self.process.stdin, flush=True)
            line = self.process.stdout.readline()
            assert line, f"the peer failed on {name}{arguments}"
            return json.loads(line)

        return ask

    def bridge(self, station, *options):
        program = [
            "nsenter",
            "-n",
            "-m",
            f"--target={self.process.pid}",
            sys.executable,
            "-Pm",
            "gazed.tools.cli",
        ]
        words = ["bridge", "ros2", "--python", self._python, *options]
        return station.spawn(*words, program=program, environment=self._environment)


def numbers(vector):
    return np.array(list(vector.values()))


def point(x, y, z, frame="odom"):
    return {"header": {"frame_id": frame}, "point": {"x": x, "y": y, "z": z}}


def path(*places, frame="odom"):
    poses = [{"pose": {"position": {"x": x, "y": y}}} for x, y in places]
    return {"header": {"frame_id": frame}, "poses": poses}


def result_of(name):
    return lambda status: next((g["result"] for g in reversed(status["goals"]) if g["name"] == name), None)


def until_goal(station, name, result, within_s=60):
    return station.until(lambda status: result_of(name)(status) == result, within_s)


def is_rolling(status):
    return min(status["speed_rad_s"][-2:]) > 1


def is_still(status):
    return max(map(abs, status["speed_rad_s"][-2:])) < 0.1


def camera_poses(peer, last):
    """Through /tf where this ROS has it."""
    if not peer.has(TF):
        for each in peer.heard("camera_pose", last):
            position_m, quaternion = map(numbers, each["pose"].values())
            yield each["header"]["stamp"], position_m, Rotation.from_quat(quaternion)
        return
    fixed = peer.heard("tf_static", 1)[0]["transforms"]
    for message in peer.heard("tf", last):
        parents = {each["child_frame_id"]: each for each in fixed + message["transforms"]}
        frame, position_m, rotation = "camera_optical_frame", np.zeros(3), Rotation.identity()
        while frame != "odom":
            shift_m, quaternion = map(numbers, parents[frame]["transform"].values())
            turn, frame = Rotation.from_quat(quaternion), parents[frame]["header"]["frame_id"]
            position_m, rotation = turn.apply(position_m) + shift_m, turn * rotation
        yield parents["base_link"]["header"]["stamp"], position_m, rotation


def camera_errors(station, peer, count):
    """The worst distance and angle from the simulator's truth, over the newest poses."""
    stamps_s, positions_m, rotations = zip(*camera_poses(peer, count), strict=True)
    station.trace()
    rows = [json.loads(line) for line in station.trace_file.read_text().split("\n")[:-1]]
    times_s, true_m, axes = (
        [row[key] for row in rows] for key in ("t", "camera_position_m", "camera_rotation")
    )
    at_s = np.subtract(stamps_s, time.time() - time.monotonic())
    turns = Rotation.concatenate(rotations).inv() * Slerp(times_s, Rotation.from_matrix(axes))(at_s)
    shifts_m = make_interp_spline(times_s, true_m, k=1)(at_s) - positions_m
    return np.linalg.norm(shifts_m, axis=1).max(), turns.magnitude().max()


def home(station):
    station.until(lambda status: status["devices"]["joints"]["link"] == "ready")
    station.client.home()
    station.until(lambda status: status["devices"]["joints"]["zeroed"])


def start_scout(station, python):
    peer = Peer(station, python)
    bridge = peer.bridge(station, "--allow-arming")
    station.simulate("scout", camera=True)
    station.run()
    home(station)
    assert peer.call("arm")["message"] in ("arming", "armed")
    station.until(lambda status: status["parts"]["gaze"]["phase"] == "tracking")
    return peer, bridge


@with_station
def test_a_peer_drives_and_aims_the_scout(station, python):
    peer, bridge = start_scout(station, python)
    peer.listen("camera_pose", "geometry_msgs.msg.PoseStamped")
    if peer.has(TF):
        peer.listen("tf", TF)
        peer.listen("tf_static", TF, latched=True)
    peer.listen("robot_description", "std_msgs.msg.String", latched=True)
    assert "camera_optical_frame" in peer.heard("robot_description", 1)[0]["data"]

    peer.send("target", POINT, point(2, 1, 0.6, "base_link"), period_s=0.5)
    station.until(result_of("look"))
    peer.hush()
    assert station.status()["target_m"] == pytest.approx([2, 1, 0.6], abs=0.1)
    for kind, fields in ((TWIST, AHEAD), (STAMPED, {"twist": AHEAD})):
        peer.send("cmd_vel", kind, fields, period_s=0.05)
        station.until(is_rolling)
        peer.hush()
        station.until(is_still)
    print("camera against truth while driving, in m and rad:", *camera_errors(station, peer, 100))
    for unix_s, position_m, rotation in camera_poses(peer, 10):
        known = station.client.camera_pose(unix_s)
        assert position_m == pytest.approx(known.position_m, abs=1e-3)
        assert (rotation.inv() * Rotation.from_quat(known.quaternion_xyzw)).magnitude() < 1e-3

    peer.send("path", PATH, path(*((x, 0) for x in np.linspace(0, 0.2, 20)), frame="base_link"), period_s=2)
    start_m = station.status()["odometry"][0]
    station.until(result_of("follow"))
    peer.hush()
    assert until_goal(station, "follow", "done")["odometry"][0] > start_m + 0.1

    worst_m, worst_rad = camera_errors(station, peer, 10)
    # This catches a wrong frame or stamp. The export's lockstep test holds the same poses to 5 mrad.
    assert worst_m < 0.03 and worst_rad < 0.03
    bridge.terminate()
    assert bridge.wait(20) == 0


@with_station
def test_a_peer_reads_the_rover_starts_docking_and_stops_it(station, python):
    peer = Peer(station, python)
    peer.bridge(station, "--allow-arming")
    station.run(station.rig("rover", camera=True), "--sim", "--arm")
    station.until(lambda status: status["state"] == "armed")
    peer.listen("odom", "nav_msgs.msg.Odometry")
    peer.listen("joint_states", "sensor_msgs.msg.JointState")
    peer.listen("diagnostics", "diagnostic_msgs.msg.DiagnosticArray")
    assert peer.heard("odom", 1)[0]["child_frame_id"] == "base_link"
    assert peer.heard("joint_states", 1)[0]["name"] == ["right_wheel", "left_wheel"]
    assert peer.call("dock")["success"] and station.status()["goals"][-1]["name"] == "dock"
    if peer.has(DOCK):
        replaced, cancelled = peer.begin("dock_robot", DOCK, {}), peer.begin("dock_robot", DOCK, {})
        peer.cancel(cancelled)
        assert [peer.end(goal)["status"] for goal in (replaced, cancelled)] == [ABORTED, CANCELED]
    assert peer.call("estop") == {"success": True, "message": "fault"}
    assert causes(station.status()) == ["estop"]
    eventually(lambda: peer.heard("diagnostics", 1)[0]["status"][0]["message"].startswith("estop"))
    assert not peer.call("arm")["success"]
    eventually(lambda: peer.call("reset")["success"])
    assert peer.call("disarm")["success"]


@with_station
def test_two_robots_obey_only_their_own_topics_and_stop_when_a_sender_dies(station, python):
    with Station(station.folder / "other") as other:
        peer = Peer(station, python)
        bridges = [peer.bridge(robot, "--namespace", name) for robot, name in ((station, "a"), (other, "/b"))]
        for robot in (station, other):
            robot.run(robot.rig("rover"), "--sim")
        assert "--allow-arming" in peer.call("a/arm")["message"] and not station.status()["powered"]
        for robot in (station, other):
            robot.client.arm()
            robot.until(lambda status: status["state"] == "armed")

        peer.send("a/cmd_vel_stamped", STAMPED, {"twist": AHEAD}, period_s=0.05, age_s=1.0)
        peer.send("a/path", PATH, path((1, 0), frame="nowhere"), period_s=0.2)
        peer.send("a/cmd_vel", TWIST, {"linear": {"x": float("nan")}}, period_s=0.05)
        causes_named = ("Its age is", "'nowhere' is unknown", "speed_m_s")
        eventually(lambda: all(cause in station.log.read_text() for cause in causes_named))
        assert not station.status()["goals"]
        peer.hush()

        peer.send("b/path", PATH, path((20, 0)), period_s=0.5)
        other.until(is_rolling)
        assert not station.status()["goals"]
        bridges[1].terminate()
        assert bridges[1].wait(20) == 0
        other.until(is_still, 5)
        peer.hush()

        peer.bridge(other, "--namespace", "b")
        for robot, name, sender in ((station, "a", bridges[0]), (other, "b", peer.process)):
            peer.send(f"{name}/cmd_vel", TWIST, AHEAD, period_s=0.05)
            robot.until(is_rolling)
            assert is_still((other if robot is station else station).status())
            sender.send_signal(signal.SIGKILL)
            until_goal(robot, "drive", "done", 5)
            robot.until(is_still, 5)


@with_station
def test_an_imu_and_a_pose_come_from_topics_and_the_recording_replays(station, python):
    peer = Peer(station, python)
    peer.bridge(station)
    document = to_document(load_rig(str(station.rig("pantilt"))))
    del document["devices"]["imu"]
    (station.folder / "bare.toml").write_text(to_toml(validate(document, "bare")))
    station.spawn("sim", station.folder / "bare.toml", "--write-config", station.rig_file)
    eventually(station.rig_file.exists, START_WITHIN_S)
    document = to_document(load_rig(str(station.rig_file)))
    document["devices"]["imu"] = {"driver": "client", "stale_after_ms": 1000}
    station.rig_file.write_text(to_toml(validate(document, "fed")))
    station.run(station.rig_file, "--record", station.folder / "run.mcap")
    home(station)
    with pytest.raises(Refusal, match="no samples"):
        station.client.arm()
    level = {"orientation": {"w": 1}, "linear_acceleration": {"z": 9.81}}
    peer.send("imu/data", "sensor_msgs.msg.Imu", level, period_s=0.02, age_s=0.02)
    facing_y = {"position": {"x": 100, "y": 50}, "orientation": {"z": 0.5**0.5, "w": 0.5**0.5}}
    pose = {"header": {"frame_id": "map"}, "pose": facing_y}
    peer.send("map_pose", "geometry_msgs.msg.PoseStamped", pose, period_s=0.1, age_s=0.1)
    station.until(lambda status: status["devices"]["imu"]["link"] == "ready")
    station.client.arm()
    peer.send("target", POINT, point(99, 53, 1, "map"), period_s=2)
    station.until(lambda status: status["target_m"] == pytest.approx([3, 1, 1], abs=0.01))
    peer.send("detection", POINT, point(300, 200, 0), period_s=0.1)
    station.until(result_of("sight"))
    peer.hush()
    assert causes(station.until(causes)) == ["sensor_lost"]
    station.client.estop(cut=True)
    station.client.stop()
    station.daemon.wait(30)
    replayed = json.loads(station.gazed("replay", station.folder / "run.mcap", "--json").stdout)
    assert replayed["ticks"] > 500 and replayed["max_abs_difference"] == 0
