"""The stream and past poses: on made-up ticks whose truth is a formula, and from a real daemon."""

import asyncio
import itertools
import json
import threading
import time
import types
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gazed.config.errors import InputError, Refusal
from gazed.config.load import load_rig
from gazed.daemon import history, protocol
from gazed.daemon.client import Client
from gazed.daemon.description import describe
from gazed.daemon.frames import CAMERA, Pose
from gazed.daemon.history import History
from gazed.daemon.recording.layout import efforts
from gazed.daemon.states import StateReader
from gazed.rt_loop.kinematics.chain import new_chain, place_links, rpy_rotation
from gazed.rt_loop.tick import TICK
from gazed.tools.urdf.write import to_urdf
from support.daemon import with_station
from support.recordings import LATE_S, PERIOD_S, sampled

EPOCH_S = 1.7e9
TURNED = ["mechanism.dh_theta_deg=[10, -20]", "mechanism.camera_trim_deg=[1, 2, 3]"]
SCOUT = load_rig("scout", TURNED)


@pytest.fixture
def clock(monkeypatch):
    now = types.SimpleNamespace(s=100.0, thread_time=lambda: 0.0)
    now.monotonic, now.time = lambda: now.s, lambda: EPOCH_S + now.s
    monkeypatch.setattr(history, "time", now)
    monkeypatch.setattr(protocol, "time", now)
    return now


@pytest.mark.parametrize("reading", range(3))
def test_a_thread_suspended_between_the_clocks_shifts_no_stamp(clock, reading):
    readings = itertools.count()

    def unix_s():
        read_s = EPOCH_S + clock.s
        clock.s += 0.01 * (next(readings) == reading)
        return read_s

    clock.time = unix_s
    assert protocol.unix_epoch_s() == pytest.approx(EPOCH_S, rel=0, abs=1e-6)


@pytest.mark.parametrize(
    ("preset", "expected"), [("scout", [1] * 4), ("rover", [1] * 2), ("pantilt-speed", [2] * 2)]
)
def test_a_joints_effort_is_a_torque_even_if_it_takes_speeds(preset, expected):
    ticks = np.zeros(1, TICK)
    ticks["effort"], ticks["load_nm"] = 1, 2
    assert efforts(load_rig(preset), ticks).tolist() == [expected]


def assert_true_camera(pose, unix_s):
    age_s, m = unix_s - EPOCH_S - 100, SCOUT.mechanism
    chain, body = new_chain(m)[0], Rotation.from_rotvec([0, 0, age_s])
    place_links.py_func(chain, 0.1 * age_s * np.arange(1, 9), 2)
    position_m = body.apply(chain["origin_m"][2] + chain["rotation"][2] @ m.camera_position_m)
    rotation = body * Rotation.from_matrix(chain["rotation"][2] @ rpy_rotation(m.camera_mount_rpy_deg))
    assert pose.position_m == pytest.approx(
        position_m + np.array([np.sin(age_s), 1 - np.cos(age_s), 0]), abs=1e-3
    )
    assert (Rotation.from_quat(pose.quaternion_xyzw).inv() * rotation).magnitude() < 2e-3


def streamed(bursts, rig=SCOUT, every=1, backlog_s=2.0):
    """What a reader gets who catches up after each burst of ticks."""

    async def run():
        kept, states = History(rig), []
        lines = kept.follow(every, backlog_s)
        reader = StateReader(json.loads(await anext(lines)), every)
        for ticks in bursts:
            kept.add(ticks)
            while not states or states[-1]["sequence"] + every <= ticks["index"][-1]:
                states += reader.read(json.loads(await anext(lines)))
        return states

    return asyncio.run(run())


@pytest.mark.parametrize("every", [1, 7])
def test_a_stream_has_every_nth_tick_with_its_capture_times_and_poses(clock, every):
    states = streamed([sampled(1, 100), sampled(101, 10), sampled(111, 1900)], every=every, backlog_s=10)
    assert [state["sequence"] for state in states] == list(range(every, 2011, every))
    assert not any(state["lost"] for state in states)
    for state in states[20::97]:
        assert list(state["joints"]) == ["joint_1", "joint_2", "right_wheel", "left_wheel"]
        joint = state["joints"]["joint_2"]
        assert state["unix_s"] - joint["captured_unix_s"] == pytest.approx(LATE_S, abs=1e-6)
        assert joint["position_rad"] == pytest.approx(
            0.2 * (joint["captured_unix_s"] - EPOCH_S - 100), abs=1e-6
        )
        assert state["pose_unix_s"] == pytest.approx(state["imu"]["captured_unix_s"], abs=1e-6)
        assert_true_camera(state["camera_pose"], state["pose_unix_s"])


def test_what_a_slow_reader_or_a_late_daemon_loses_is_counted(clock):
    states = streamed([sampled(1, 10), sampled(11, 3000), sampled(3021, 10)], backlog_s=1)
    assert [(s["sequence"], s["lost"]) for s in states if s["lost"]] == [(2511, 2500), (3021, 10)]
    assert len(states) + 2510 == 3030


@pytest.mark.parametrize("name", ["wam", "rover", "pantilt"])
def test_no_pose_is_made_up_before_the_devices_answer(clock, name):
    silent = sampled(1, 10)
    silent["captured_s"] = silent["imu_captured_s"] = 0
    states = streamed([silent, sampled(11, 100)], load_rig(name))
    assert [states[9][key] for key in ("joints", "imu", "body_pose", "camera_pose")] == [{}, None, None, None]
    assert states[-1]["camera_pose"] and (states[-1]["odometry"] is None) == (name != "rover")


def test_a_pose_is_interpolated_over_the_last_minute_and_not_across_a_gap(clock):
    kept, count = History(SCOUT), round(70 / PERIOD_S)
    for first in range(1, count, 500):
        if first != 20_001:
            kept.add(sampled(first, 500))
    clock.s = 170.0

    def camera(age_s):
        return asyncio.run(kept.frames(clock.time() - age_s))["frames"][CAMERA]

    for age_s in (0.0613, 1.2345, 31.0, 59.99):
        assert_true_camera(camera(age_s), clock.time() - age_s)
    newest = asyncio.run(kept.frames(None))
    assert_true_camera(newest["frames"][CAMERA], newest["unix_s"])
    for age_s, cause in ((60.1, "age is"), (-5, "age is"), (EPOCH_S, "age is"), (29.5, "not measured")):
        with pytest.raises(Refusal, match=cause):
            camera(age_s)


@pytest.mark.parametrize("rig", [SCOUT, load_rig("wam")], ids=["scout", "wam"])
def test_the_frames_are_those_of_the_urdf(rig):
    joints = {j.find("child").get("link"): j for j in ElementTree.fromstring(to_urdf(rig)).findall("joint")}
    links = describe(rig)["links"]
    assert {link["child"] for link in links} == set(joints)
    for link in links:
        joint = joints[link["child"]]
        xyz, rpy = (np.array(joint.find("origin").get(key).split(), float) for key in ("xyz", "rpy"))
        assert link["parent"] == joint.find("parent").get("link") and link["joint"] in (
            None,
            joint.get("name"),
        )
        assert link["position_m"] == pytest.approx(xyz)
        assert (
            Rotation.from_quat(link["quaternion_xyzw"]).inv() * Rotation.from_euler("xyz", rpy)
        ).magnitude() < 1e-6


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.floats(-5, 5), min_size=12, max_size=12))
def test_poses_compose_as_scipys_do(numbers):
    p, q, *turns = np.reshape(numbers, (4, 3))
    a, b = map(Rotation.from_rotvec, turns)
    both = Pose(p, a.as_quat()).then(Pose(q, b.as_quat()))
    assert both.position_m == pytest.approx(p + a.apply(q), abs=1e-9)
    assert (Rotation.from_quat(both.quaternion_xyzw).inv() * a * b).magnitude() < 1e-9


@pytest.mark.slow
@with_station
def test_a_stalled_reader_loses_counted_samples_and_another_loses_none(station):
    station.run(station.rig("pantilt"), "--sim", "--arm")
    robot, states = station.client, []
    stalled = Client(station.socket).stream(backlog_s=0.1)
    first = next(stalled)
    reader = threading.Thread(target=lambda: states.extend(robot.stream(backlog_s=30)), daemon=True)
    reader.start()
    assert robot.wait(robot.look(2.0, 0.5, 0.4), 30)["result"] == "done"
    time.sleep(3)
    pose = robot.camera_pose(time.time())
    to_target = np.subtract((2.0, 0.5, 0.4), pose.position_m)
    assert Rotation.from_quat(pose.quaternion_xyzw).apply([0, 0, 1]) == pytest.approx(
        to_target / np.linalg.norm(to_target), abs=0.03
    )
    past = next(state for state in states[500:] if state["camera_pose"])
    again = robot.camera_pose(past["pose_unix_s"])
    assert again.quaternion_xyzw == pytest.approx(past["camera_pose"].quaternion_xyzw, abs=1e-3)
    later = list(itertools.islice(stalled, 1500))
    lost = sum(state["lost"] for state in later)
    assert lost and later[-1]["sequence"] == first["sequence"] + len(later) + lost
    with pytest.raises(InputError, match="every"):
        next(robot.stream(0))
    assert "<robot" in robot.describe()["urdf"]
    dropped = robot.stop()["dropped_ticks"]
    reader.join(60)
    assert not reader.is_alive() and sum(state["lost"] for state in states) <= dropped
