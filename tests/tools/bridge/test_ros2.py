"""The bridge against real rclpy peers.

The wheels that these tests install lack tf2_msgs, vision_msgs, the actions' types and launch. With
GAZED_TEST_ROS_PYTHON naming the Python of a whole ROS, they cover those too.
"""

import json
import time

import numpy as np
import pytest
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation, Slerp

from gazed.config.errors import Refusal
from gazed.config.load import load_rig, to_document, to_toml, validate
from gazed.daemon.client import goal_in
from gazed.daemon.protocol import unix_epoch_s
from gazed.tools.sim.camera.camera import room_for
from support.daemon import START_WITHIN_S, Station, causes, eventually, with_station
from support.ros import POINT, STAMPED, TWIST, Peer, ros_python

pytestmark = pytest.mark.slow
PATH, TF, EMPTY = "nav_msgs.msg.Path", "tf2_msgs.msg.TFMessage", "std_msgs.msg.Empty"
DOCK, POINT_HEAD = "nav2_msgs.action.DockRobot", "control_msgs.action.PointHead"
DETECTIONS = "vision_msgs.msg.Detection2DArray"
SUCCEEDED, CANCELED, ABORTED = 4, 5, 6
DOCKED = {"success": True, "error_code": 0, "num_retries": 0, "error_msg": ""}
AHEAD, BACK = {"linear": {"x": 0.2}}, {"linear": {"x": -0.2}}


@pytest.fixture
def python(tmp_path_factory):
    return ros_python(tmp_path_factory.getbasetemp())


def numbers(vector):
    return np.array(list(vector.values()))


def point(x, y, z, frame="odom"):
    return {"header": {"frame_id": frame}, "point": {"x": x, "y": y, "z": z}}


def path(*places, frame="odom"):
    poses = [{"pose": {"position": {"x": x, "y": y}}} for x, y in places]
    return {"header": {"frame_id": frame}, "poses": poses}


FAR = path((20, 0))


def result_of(name):
    return lambda status: next((g["result"] for g in reversed(status["goals"]) if g["name"] == name), None)


def until_goal(station, name, result, within_s=60):
    return station.until(lambda status: result_of(name)(status) == result, within_s)


def is_rolling(status):
    return min(map(abs, status["speed_rad_s"][-2:])) > 1


def is_still(status):
    return max(map(abs, status["speed_rad_s"][-2:])) < 0.1


def camera_poses(peer):
    """Through /tf where this ROS has it."""
    if not peer.has(TF):
        for each in peer.heard("camera_pose"):
            position_m, quaternion = map(numbers, each["pose"].values())
            yield each["header"]["stamp"], position_m, Rotation.from_quat(quaternion)
        return
    fixed = peer.heard("tf_static", 1)[0]["transforms"]
    for message in peer.heard("tf"):
        parents = {each["child_frame_id"]: each for each in fixed + message["transforms"]}
        frame, position_m, rotation = "camera_optical_frame", np.zeros(3), Rotation.identity()
        while frame != "odom":
            shift_m, quaternion = map(numbers, parents[frame]["transform"].values())
            turn, frame = Rotation.from_quat(quaternion), parents[frame]["header"]["frame_id"]
            position_m, rotation = turn.apply(position_m) + shift_m, turn * rotation
        yield parents["base_link"]["header"]["stamp"], position_m, rotation


def true_rows(station):
    station.trace()
    return [json.loads(line) for line in station.trace_file.read_text().split("\n")[:-1]]


def true_camera(station):
    rows = true_rows(station)
    return [np.array([row[key] for row in rows]) for key in ("t", "camera_position_m", "camera_rotation")]


def camera_errors(station, peer):
    """The distance and the angle from the simulator's truth, for every pose that the peer has heard."""
    stamps_s, positions_m, rotations = zip(*camera_poses(peer), strict=True)
    times_s, true_m, axes = true_camera(station)
    at_s = np.subtract(stamps_s, unix_epoch_s())
    turns = Rotation.concatenate(rotations).inv() * Slerp(times_s, Rotation.from_matrix(axes))(at_s)
    shifts_m = make_interp_spline(times_s, true_m, k=1)(at_s) - positions_m
    return np.linalg.norm(shifts_m, axis=1), turns.magnitude()


def home(station):
    station.until(lambda status: status["devices"]["joints"]["link"] == "ready")
    station.client.home()
    station.until(lambda status: status["devices"]["joints"]["zeroed"])


def kill_while_rolling(station, process, who):
    """Returns how the wheels' goal ended, once they stand."""
    rolling = station.until(is_rolling)
    process.kill()
    killed_s, is_driven = (
        time.monotonic(),
        lambda s: s["parts"]["drive"]["phase"] not in ("braking", "waiting"),
    )
    braked_s = station.until(lambda status: not is_driven(status), 5)["captured_s"] - killed_s
    still = station.until(is_still, 5)
    goal = goal_in(still, rolling["goals"][-1])
    print(f"{who} killed in {goal['name']}: brakes after {braked_s:.2f} s, stands after", end=" ")
    print(f"{still['captured_s'] - killed_s:.2f} s")
    return goal["message"]


def calibrated_imu(station):
    """The simulated IMU is half a degree askew, as a real one is until its user has measured that."""
    file = station.folder / "calibrated.toml"
    station.gazed("calibrate", "scout", "--sim", "--only", "imu", "--output", file)
    return f"--set=devices.imu.rpy_deg={load_rig(str(file)).devices.imu.rpy_deg}"


def aim(station, peer):
    peer.send("target", POINT, point(2, -1, 0.6, "base_link"), period_s=0.5)
    station.until(result_of("look"))
    peer.hush()
    assert station.status()["target_m"] == pytest.approx([2, -1, 0.6], abs=0.1)
    if peer.has(POINT_HEAD):
        behind, beside = point(0.1, 0, 9, "base_link"), point(2, 1, 0.6, "base_link")
        assert peer.end(peer.begin("point_head", POINT_HEAD, {"target": behind}))["status"] == ABORTED
        assert peer.end(peer.begin("point_head", POINT_HEAD, {"target": beside}))["status"] == SUCCEEDED
        assert peer.heard("point_head", 1)[0]["pointing_angle_error"] < 0.05
    status = until_goal(station, "look", "done")
    _, position_m, axes = (each[-1] for each in true_camera(station))
    sight_m = axes.T @ (status["target_m"] - position_m)
    assert np.hypot(*sight_m[:2]) < 0.03 * sight_m[2]


def drive(station, peer):
    for kind, fields in ((STAMPED, {"twist": BACK}), (TWIST, AHEAD)):
        peer.send("cmd_vel", kind, fields, period_s=0.05)
        station.until(is_rolling)
        peer.hush()
        station.until(is_still)
    start_m = station.status()["odometry"][0]
    peer.send("path", PATH, path(*((x, 0) for x in np.linspace(0, 0.2, 20)), frame="base_link"))
    assert until_goal(station, "follow", "done")["odometry"][0] > start_m + 0.1


def begin_docking(peer):
    return peer.begin("dock_robot", DOCK, {}) if peer.has(DOCK) else peer.call("dock")


@with_station
def test_a_peer_aims_drives_docks_and_stops_the_scout(station, python):
    peer = Peer(station, python)
    bridge = peer.bridge(station, "--allow-arming")
    calibration = calibrated_imu(station)
    station.simulate("scout", camera=True)
    station.run(calibration)
    home(station)
    assert peer.call("arm")["message"] in ("arming", "armed")
    station.until(lambda status: status["parts"]["gaze"]["phase"] == "tracking")
    peer.listen("camera_pose", "geometry_msgs.msg.PoseStamped")
    if peer.has(TF):
        peer.listen("tf", TF)
        peer.listen("tf_static", TF, latched=True)
    peer.listen("robot_description", "std_msgs.msg.String", latched=True)
    assert "camera_optical_frame" in peer.heard("robot_description", 1)[0]["data"]

    aim(station, peer)
    drive(station, peer)
    off_m, off_rad = camera_errors(station, peer)
    # A late emulator misdates the odd sample. The export's lockstep test holds every pose to these bounds.
    usual_rad = np.quantile(off_rad, 0.99)
    print(f"camera against truth: at most {1e3 * off_m.max():.1f} mm and {1e3 * off_rad.max():.1f} mrad")
    print(f"99% of {len(off_rad)} poses are within {1e3 * usual_rad:.1f} mrad")
    assert off_m.max() < 0.01 and usual_rad < 0.005
    peer.stop_listening()

    if peer.has(DOCK):
        replaced, cancelled = begin_docking(peer), begin_docking(peer)
        peer.cancel(cancelled)
        assert [peer.end(goal)["status"] for goal in (replaced, cancelled)] == [ABORTED, CANCELED]
    planner = Peer(station, python, beside=peer)
    if not peer.has(DOCK):  # Nothing tells who has called a service.
        planner.send("heartbeat", EMPTY, {}, period_s=0.1)
    begin_docking(planner)
    planner.wait(0.5)
    assert "did not renew" in kill_while_rolling(station, planner.process, "planner")
    begin_docking(peer)
    assert "did not renew" in kill_while_rolling(station, bridge, "bridge")

    # Under another name, since ROS lists the dead one for a while.
    bridge = peer.bridge(station, "--namespace", "again")
    goal = peer.begin("again/dock_robot", DOCK, {}) if peer.has(DOCK) else peer.call("again/dock")
    until_goal(station, "dock", "done")
    assert not peer.has(DOCK) or peer.end(goal) == {"status": SUCCEEDED, "result": DOCKED}
    rig = load_rig("scout")
    off_m, _ = room_for(rig, 0).docking_errors(true_rows(station)[-1]["pose"], rig.dock.standoff_m)
    print(f"docked {1e3 * off_m:.1f} mm from the true goal")
    assert off_m < 0.02

    peer.listen("diagnostics", "diagnostic_msgs.msg.DiagnosticArray")
    assert peer.call("again/estop") == {"success": True, "message": "fault"}
    assert causes(station.status()) == ["estop"]
    eventually(lambda: peer.heard("diagnostics", 1)[0]["status"][0]["message"].startswith("estop"))
    eventually(lambda: peer.call("again/reset")["success"])
    assert peer.call("again/disarm")["success"]
    bridge.terminate()
    assert bridge.wait(20) == 0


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

        peer.listen("b/odom", "nav_msgs.msg.Odometry")
        peer.listen("b/joint_states", "sensor_msgs.msg.JointState")
        assert peer.heard("b/odom", 1)[0]["child_frame_id"] == "base_link"
        assert peer.heard("b/joint_states", 1)[0]["name"] == ["right_wheel", "left_wheel"]

        peer.send("b/path", PATH, FAR)
        other.until(is_rolling)
        assert not station.status()["goals"]
        peer.hush()
        assert "did not renew" in until_goal(other, "follow", "cancelled", 5)["goals"][0]["message"]
        other.until(is_still, 5)

        planner = Peer(station, python, beside=peer)
        planner.send("b/path", PATH, FAR)
        planner.wait(0.5)
        assert "did not renew" in kill_while_rolling(other, planner.process, "planner")
        peer.send("b/path", PATH, FAR)
        assert "did not renew" in kill_while_rolling(other, bridges[1], "bridge")

        peer.bridge(other, "--namespace", "c")
        for robot, name, sender in ((station, "a", bridges[0]), (other, "c", peer.process)):
            peer.send(f"{name}/cmd_vel", TWIST, AHEAD, period_s=0.05)
            robot.until(is_rolling)
            assert is_still((other if robot is station else station).status())
            kill_while_rolling(robot, sender, "bridge" if sender in bridges else "planner")


def launch(station, peer):
    """As `ros2 launch` does."""
    script = """if True:
        import sys
        from launch import LaunchDescription, LaunchService, actions, launch_description_sources as sources
        source, service = sources.AnyLaunchDescriptionSource(sys.argv[1]), LaunchService()
        included = actions.IncludeLaunchDescription(source, launch_arguments=[("socket", sys.argv[2])])
        service.include_launch_description(LaunchDescription([included]))
        service.run()
    """
    file = station.gazed("bridge", "ros2", "--launch-file").stdout.strip()
    program, environment = [*peer.entry, peer.python, "-c", script], peer.environment | {"GAZED_SOCKET": ""}
    station.spawn(file, station.socket, program=program, environment=environment)


@with_station
def test_an_imu_and_a_pose_come_from_topics_and_the_recording_replays(station, python):
    peer = Peer(station, python)
    launch(station, peer) if peer.has("launch.LaunchService") else peer.bridge(station)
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
    peer.hush("target")
    peer.send("detection", POINT, point(300, 200, 0), period_s=0.1)
    station.until(result_of("sight"))
    if peer.has(DETECTIONS):
        box = {"bbox": {"center": {"position": {"x": 300, "y": 200}}}}
        peer.hush("detection")
        sights = station.status()["goals"][-1]["id"]
        peer.send("detections", DETECTIONS, {"detections": [box]}, period_s=0.1)
        station.until(lambda s: s["goals"][-1]["id"] > sights + 3 and s["goals"][-1]["name"] == "sight")
    peer.hush()
    assert causes(station.until(causes)) == ["sensor_lost"]
    station.client.estop(cut=True)
    station.client.stop()
    station.daemon.wait(30)
    replayed = json.loads(station.gazed("replay", station.folder / "run.mcap", "--json").stdout)
    assert replayed["ticks"] > 500 and replayed["max_abs_difference"] == 0
