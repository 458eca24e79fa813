"""`rosbags` reads the exports with its own message types, and the simulator says where the camera was."""

import json
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from gazed.config.load import load_rig
from gazed.daemon.recording.layout import Faulted, Gap
from gazed.daemon.recording.reader import Recording
from gazed.rt_loop.goals import Drive
from gazed.rt_loop.kinematics.chain import new_chain, place_links, rpy_rotation
from gazed.tools.cli.main import main
from gazed.tools.evaluation.runner import Run
from gazed.tools.export import signals
from gazed.tools.sim.pantilt.motion_file import read_motion
from gazed.tools.sim.rigs import Setting, build_world
from support.recordings import LATE_S, PERIOD_S, Tape, sampled, write_recording

STORE = get_typestore(Stores.ROS2_HUMBLE)


@pytest.fixture
def export(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signals, "WINDOW_TICKS", 700)

    def run(recording, out, *options):
        code = main(["export", str(recording), out, "--json", *map(str, options)])
        return json.loads(capsys.readouterr().out.splitlines()[-1]) | {"code": code}

    return run


@pytest.fixture(scope="module")
def scout(tmp_path_factory):
    items = [sampled(1, 2000), Faulted("estop", "größer", "Reset.", 104.0), Gap(500), sampled(2501, 100)]
    return write_recording(tmp_path_factory.mktemp("export") / "scout.mcap", load_rig("scout"), items)


def began_s(path):
    list(recording := Recording(path))
    return recording.began_ns / 1e9


def topics(path):
    found = defaultdict(list)
    with Reader(Path(path)) as reader:
        for connection in reader.connections:
            for name, fields in get_types_from_msg(connection.msgdef.data, connection.msgtype).items():
                assert fields[1] == STORE.fielddefs[name][1]
            if connection.topic == "/tf_static":
                assert connection.ext.offered_qos_profiles[0].durability.name == "TRANSIENT_LOCAL"
        for connection, _, data in reader.messages():
            found[connection.topic].append(STORE.deserialize_cdr(data, connection.msgtype))
    return found


def seconds(header):
    return header.stamp.sec + header.stamp.nanosec / 1e9


def camera_through_tf(*messages):
    parents = {each.child_frame_id: each for message in messages for each in message.transforms}
    frame, position_m, rotation = "camera_optical_frame", np.zeros(3), Rotation.identity()
    while frame != "odom":
        t, q = parents[frame].transform.translation, parents[frame].transform.rotation
        turn, frame = Rotation.from_quat([q.x, q.y, q.z, q.w]), parents[frame].header.frame_id
        position_m, rotation = turn.apply(position_m) + np.array([t.x, t.y, t.z]), turn * rotation
    return position_m, rotation


def table(path):
    return np.genfromtxt(path, delimiter=",", skip_header=1, ndmin=2)


def test_every_sample_comes_once_at_its_capture_time(export, scout):
    counts, found = export(scout, "out.mcap")["topics"], topics("out.mcap")
    assert counts == {name: len(messages) for name, messages in found.items()}
    assert [counts[name] for name in ("/joint_states", "/odom", "/imu", "/tf_static")] == [2100, 2100, 422, 1]
    joints, odometry = found["/joint_states"][1500], found["/odom"][1500]
    age_s, chassis = 1501 * PERIOD_S - LATE_S, load_rig("scout").chassis
    assert seconds(joints.header) == pytest.approx(began_s(scout) + age_s - PERIOD_S, abs=1e-6)
    assert joints.name == ["joint_1", "joint_2", "right_wheel", "left_wheel"]
    assert joints.position == pytest.approx(0.1 * age_s * np.arange(1, 5))
    assert joints.effort[:2] == pytest.approx(sampled(1, 2000)["effort"][1475, :2], abs=1e-6)
    assert odometry.pose.pose.position.x == pytest.approx(np.sin(age_s))
    assert odometry.twist.twist.angular.z == pytest.approx(-chassis.wheel_radius_m / 2 / chassis.half_track_m)
    assert found["/imu"][0].linear_acceleration.z == 9.8
    assert [(each.level, each.msg) for each in found["/rosout"]] == [(40, "estop: größer. Reset.")]
    steps_s = np.diff([seconds(each.transforms[0].header) for each in found["/tf"]]).round(3)
    assert (steps_s[steps_s != 0.005] > 0.9).tolist() == [True]


def test_the_mcap_library_reads_it_in_order_and_motion_takes_its_imu(export, scout):
    counts = export(scout, "out.mcap", "--rate", 10)["topics"]
    with open("out.mcap", "rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        times = [message.log_time for *_, message in reader.iter_messages(log_time_order=False)]
        assert len(list(reader.iter_decoded_messages(["/tf", "/rosout"]))) == counts["/tf"] + 1
    assert times == sorted(times) and len(times) == sum(counts.values())
    for path in ("out.mcap", scout):
        assert read_motion(path).rate_rad_s == pytest.approx(np.tile([0, 0, 1], (401, 1)))


@pytest.mark.parametrize("name", ["wam", "scout", "pantilt", "rover"])
def test_tf_and_the_csv_agree_with_the_controllers_kinematics(export, tmp_path, name):
    turned = ["mechanism.dh_theta_deg=[10, -20]", "mechanism.camera_trim_deg=[1, 2, 3]"]
    rig = load_rig(name, turned if name == "pantilt" else [])
    recording = write_recording(tmp_path / "a.mcap", rig, [sampled(1, 900), Gap(400), sampled(1301, 600)])
    export(recording, "out.csv", "--rate", 2)
    export(recording, "out.mcap", "--rate", 2)
    row, found = table("out.csv")[-1], topics("out.mcap")
    age_s = row[2] + PERIOD_S
    if mechanism := rig.mechanism:
        chain = new_chain(mechanism)[0]
        place_links.py_func(chain, 0.1 * age_s * np.arange(1, 9), mechanism.joints)
        last = chain["rotation"][mechanism.joints]
        position_m = chain["origin_m"][mechanism.joints] + last @ mechanism.camera_position_m
        axes = last @ rpy_rotation(mechanism.camera_mount_rpy_deg)
    else:
        position_m, camera = rig.devices.camera.position_m, rig.devices.camera
        axes = rpy_rotation([0, camera.pitch_deg, 0]) @ [[0, 0, 1], [-1, 0, 0], [0, -1, 0]]
    # Without wheels, the heading is 0 at the IMU's first sample.
    body = Rotation.from_rotvec([0, 0, age_s if rig.chassis else age_s + LATE_S if rig.devices.imu else 0])
    position_m = body.apply(position_m) + bool(rig.chassis) * np.array([np.sin(age_s), 1 - np.cos(age_s), 0])
    assert row[0] == 7 and row[1] == pytest.approx(began_s(recording) + 3.5, abs=1e-5)
    for found_m, rotation in (
        (row[3:6], Rotation.from_quat(row[6:])),
        camera_through_tf(found["/tf"][-1], *found["/tf_static"]),
    ):
        assert found_m == pytest.approx(position_m, abs=1e-3)
        assert (rotation.inv() * body * Rotation.from_matrix(axes)).magnitude() < 2e-3


def test_frames_by_a_table_or_a_video_keep_their_rows(export, scout):
    export(scout, "all.csv", "--rate", 4, "--start", 3)
    expected, start_s = table("all.csv"), began_s(scout) + 3
    assert expected[:, 0].tolist() == [0, 1, 2, 3, 8]
    video = cv2.VideoWriter("clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 4, (16, 16))
    for _ in range(10):
        video.write(np.zeros((16, 16, 3), np.uint8))
    video.release()
    rows = [f"{int(1e9 * (start_s + n / 4))},{n}.png" for n in range(10)]
    Path("euroc.csv").write_text("\n".join(["#timestamp [ns],filename", *rows]))
    Path("bare.txt").write_text("\n".join(str(1e3 * start_s + 250 * n) for n in range(10)))
    Path("ms.csv").write_text("\n".join(["frame;time (ms)", *(f"{n};{40 + 250 * n}" for n in range(10))]))
    for frames in (["euroc.csv"], ["bare.txt"], ["ms.csv", "--start", 3], ["clip.avi", "--start", start_s]):
        assert export(scout, "out.csv", "--frames", *frames)["frames_without_pose"] == 5
        assert table("out.csv")[[0, 1, 2, 3, 8]] == pytest.approx(expected, abs=1e-5)
    assert "--start" in export(scout, "out.csv", "--frames", "clip.avi")["error"]
    assert "no pose for any frame" in export(scout, "out.csv", "--frames", "ms.csv", "--start", 60)["error"]
    assert len(table("out.csv")) == 10 and not list(Path().glob(".*"))


def test_a_released_recording_exports_and_nothing_else_is_replaced(export, scout):
    assert export(Path(__file__).parents[2] / "daemon/formats/recording-1.mcap", "old.mcap")["code"] == 0
    assert topics("old.mcap")["/rosout"][0].msg.startswith("estop")
    assert "not an export" in export(scout, str(scout))["error"]
    assert ".csv" in export(scout, "out.bag")["error"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pantilt", "scout"])
def test_the_camera_is_where_the_simulator_had_it(export, tmp_path, name):
    rig, truth = load_rig(name, ["loop.inject_delay_ms=50"]), []
    world = build_world(rig, Setting("real" if rig.chassis else "rough"), with_camera=False)
    if rig.chassis:  # A `real` IMU is half a degree askew, until its user has measured that.
        assert main(["calibrate", name, "--sim", "--only=imu", "--output=calibrated.toml"]) == 0
        rig = load_rig("calibrated.toml", ["loop.inject_delay_ms=50"])
    with Run(rig, world) as run:
        tape = Tape(run, tmp_path / "a.mcap")
        run.loop.step()
        first_s = float(run.ticks["time_s"][0])
        assert run.start_tracking()
        if rig.chassis:
            tape.pursue(Drive(0.2, 0.3, 2.0))
        run.run_for(3, lambda: truth.append((run.now_s - first_s, *run.world.head.plant.camera_pose())))
        tape.recorder.close()
    truth = truth[100:-200:50]
    Path("times.csv").write_text("\n".join(["time (s)", *(repr(time_s) for time_s, *_ in truth)]))
    export(tmp_path / "a.mcap", "out.csv", "--frames", "times.csv", "--start", truth[0][0])
    rows, (_, positions_m, rotations) = table("out.csv"), map(np.array, zip(*truth, strict=True))
    off_m = np.linalg.norm(rows[:, 3:6] - positions_m, axis=1).max()
    off_rad = (Rotation.from_quat(rows[:, 6:]).inv() * Rotation.from_matrix(rotations)).magnitude().max()
    print(f"{name}: at most {1e3 * off_m:.2f} mm and {1e3 * off_rad:.2f} mrad off")
    assert off_m < 0.01 and off_rad < 0.005
