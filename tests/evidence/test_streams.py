"""What readers and bridges cost. GAZED_TEST_DURATION_S is the length of the run, 600 s by default."""

import json
import os
import random
import subprocess
import sys
import time
import urllib.request

import numpy as np
import pytest

from gazed.daemon.protocol import unix_epoch_s
from gazed.daemon.recording.reader import Recording, read_columns
from gazed.rt_loop.goals import Drive
from support.daemon import Station, eventually
from support.ros import TWIST, Peer, ros_python

pytestmark = [pytest.mark.evidence, pytest.mark.alone, pytest.mark.timeout(0)]
DURATION_S = float(os.environ.get("GAZED_TEST_DURATION_S", 600))
READER = """
from gazed.daemon.client import Client
count = lost = 0
for count, state in enumerate(Client().stream(), 1):
    lost += state["lost"]
    if count == 1:
        print(state["sequence"], flush=True)
print(count, lost, state["sequence"])
"""
PIPED = {"stdout": subprocess.PIPE, "text": True}


@pytest.fixture
def station(tmp_path):
    with Station(tmp_path) as station:
        yield station


@pytest.fixture
def peer(station, tmp_path_factory):
    return Peer(station, ros_python(tmp_path_factory.getbasetemp()))


def start(station, preset):
    station.run(station.rig(preset), "--sim", "--arm", "--record", station.folder / "run.mcap")
    station.until(lambda status: status["state"] == "armed")


def stop(station):
    status = station.client.stop()
    assert station.daemon.wait(60) == 0 and not status["faults"]
    return status


def scrape(url):
    with urllib.request.urlopen(url, timeout=10) as answer:
        assert b"gazed_up 1" in answer.read()


def span_of(duration_s, each_second=lambda: None):
    began_s = time.monotonic()
    while time.monotonic() < began_s + duration_s:
        each_second()
        time.sleep(1)
    return began_s, time.monotonic()


def test_three_readers_and_both_bridges_lose_nothing(station, peer):
    start(station, "pantilt")
    station.until(lambda status: status["parts"]["gaze"]["phase"] == "tracking")
    idle = span_of(DURATION_S / 5)
    peer.bridge(station)
    topics = {"joint_states": "sensor_msgs.msg.JointState", "imu": "sensor_msgs.msg.Imu"}
    for topic, kind in (topics | {"camera_pose": "geometry_msgs.msg.PoseStamped"}).items():
        peer.listen(topic, kind)
        peer.heard(topic, 1)
    prometheus = station.spawn("bridge", "prometheus", "--port=0", "--json", **PIPED)
    url = json.loads(prometheus.stdout.readline())["url"]
    readers = [station.spawn(program=[sys.executable, "-Pc", READER], **PIPED) for _ in range(3)]
    firsts = [int(reader.stdout.readline()) for reader in readers]
    loaded = span_of(DURATION_S, lambda: scrape(url))
    assert peer.heard("camera_pose", 1)[0]["header"]["stamp"] > time.time() - 5
    status = stop(station)

    _, ticks = read_columns(station.folder / "run.mcap", ["time_s", "wake_latency_s", "missed_ticks"])
    p99_us = []
    for name, (from_s, to_s) in (("idle", idle), ("loaded", loaded)):
        within = (from_s < ticks["time_s"]) & (ticks["time_s"] < to_s)
        p99_us.append(1e6 * np.quantile(ticks["wake_latency_s"][within], 0.99))
        missed = np.ptp(ticks["missed_ticks"][within])
        print(f"{name}: {within.sum()} ticks ran, {missed} missed, wake-up p99 {p99_us[-1]:.1f} µs")
    print(f"loaded over idle: {p99_us[1] / p99_us[0]:.2f}×, {p99_us[1] - p99_us[0]:+.1f} µs", end="; ")
    print("the target is 1.5× or 20 µs")
    for reader, first in zip(readers, firsts, strict=True):
        count, lost, last = map(int, reader.communicate(timeout=30)[0].split())
        print(f"a reader got {count} samples at {status['rate_hz']:g} Hz and lost {lost}")
        assert lost == 0 and count == last - first + 1 >= within.sum()


def writes_s(file):
    """For each speed that was asked, when the motors were first written to after the loop had taken it."""
    written_s, waiting = {}, []
    for item in Recording(file):
        if isinstance(item, Drive):
            waiting.append(item.speed_m_s)
        elif isinstance(item, np.ndarray):
            tick = item[0]
            written_s |= dict.fromkeys(waiting, tick["written_s"])
            waiting = []
    return written_s


def test_cmd_vel_against_the_client_from_sending_to_the_motor_write(station, peer):
    """The rover's every tick writes to its wheels. Each command is known by a speed of its own."""
    peer.bridge(station)
    start(station, "rover")
    eventually(lambda: peer.send("cmd_vel", TWIST, {}) and station.status()["goals"])

    def by_client(speed_m_s):
        sent_unix_s = time.time()
        station.client.drive(speed_m_s, 0)
        return sent_unix_s

    ways = {"client": by_client, "cmd_vel": lambda v: peer.send("cmd_vel", TWIST, {"linear": {"x": v}})}
    sent_s, draws = {way: {} for way in ways}, random.Random(0)
    for _ in range(max(20, round(DURATION_S))):
        for way, send in ways.items():
            # At any phase of the tick.
            time.sleep(draws.uniform(0.03, 0.05))
            speed_m_s = draws.uniform(0.1, 0.11)
            sent_s[way][speed_m_s] = send(speed_m_s) - unix_epoch_s()
    time.sleep(0.1)
    stop(station)

    written_s, means_ms = writes_s(station.folder / "run.mcap"), {}
    for way, sent in sent_s.items():
        took_ms = 1e3 * np.array([written_s[speed] - at_s for speed, at_s in sent.items()])
        means_ms[way] = took_ms.mean()
        print(
            f"{way}: {len(sent)} commands, mean {took_ms.mean():.2f} ms, p99 {np.quantile(took_ms, 0.99):.2f}"
        )
        assert took_ms.min() > 0
    print(f"cmd_vel takes {means_ms['cmd_vel'] - means_ms['client']:.2f} ms more; the target is under 5 ms")
