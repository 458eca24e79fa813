"""What an operator's commands, the client and the bridges cost against a running daemon."""

import itertools
import json
import statistics
import subprocess
import sys
import time
import urllib.request

import pytest

from support.daemon import Station, eventually
from support.ros import TWIST, Peer, ros_python

pytestmark = [pytest.mark.evidence, pytest.mark.alone, pytest.mark.timeout(0)]
SPAN_S = 10.0


@pytest.fixture
def station(tmp_path):
    with Station(tmp_path) as station:
        station.run(station.rig("scout"), "--sim", "--arm")
        station.until(lambda status: status["parts"]["gaze"]["phase"] == "tracking")
        yield station
        assert not station.client.status()["faults"]


def median_ms(call, repeats):
    took_s = []
    for _ in range(repeats):
        began_s = time.perf_counter()
        call()
        took_s.append(time.perf_counter() - began_s)
    return 1e3 * statistics.median(took_s)


def cpu_s(pid):
    return time.clock_gettime(~pid << 3 | time.CLOCK_PROCESS_CPUTIME_ID)


def core_share(pid, rate_hz, call):
    before_s, began_s = cpu_s(pid), time.monotonic()
    for k in range(round(SPAN_S * rate_hz)):
        call()
        time.sleep(max(began_s + (k + 1) / rate_hz - time.monotonic(), 0))
    return (cpu_s(pid) - before_s) / (time.monotonic() - began_s)


def route(count):
    return [(0.2 + 0.01 * k, 0.0) for k in range(count)]


def test_commands(station):
    empty_ms = median_ms(lambda: subprocess.run([sys.executable, "-c", "pass"], check=True), 9)
    commands = ["status", "arm", "look 2 0 0.5", "turn 0.1 0", "point 0 0", "drive 0.1 0", "reset"]
    commands += ["set gaze.law=predictive"]
    timed = {command: command.split() for command in commands}
    timed |= {f"follow, {count} places": ["follow", *itertools.chain(*route(count))] for count in (50, 500)}
    for name, words in timed.items():
        took_ms = median_ms(lambda words=words: station.gazed(*words), 9)
        print(f"{name}: {took_ms:.0f} ms, {took_ms / empty_ms:.1f} times an empty Python")


def test_the_client(station):
    client = station.client
    calls = {"status": client.status, "look": lambda: client.look(2, 0, 0.5), "frames": client.frames}
    for count in (50, 500):
        calls[f"follow, {count} places"] = lambda places=route(count): client.follow(places)  # noqa: B008
    for count in (3, 30):
        calls[f"set, {count} keys"] = lambda count=count: client.set(*["gaze.law=predictive"] * count)
    for name, call in calls.items():
        print(f"{name}: {median_ms(call, 100):.2f} ms")
    status = client.status()
    for every in (10, 1):
        before_s, count = cpu_s(status["daemon_pid"]), round(SPAN_S * status["rate_hz"] / every)
        assert not any(state["lost"] for state in itertools.islice(client.stream(every), count))
        share = (cpu_s(status["daemon_pid"]) - before_s) / SPAN_S
        print(f"stream at {status['rate_hz'] / every:g} Hz: the daemon takes {share:.1%} of a core")


def test_prometheus(station):
    bridge = station.spawn("bridge", "prometheus", "--port=0", "--json", stdout=subprocess.PIPE, text=True)
    url = json.loads(bridge.stdout.readline())["url"]

    def scrape():
        with urllib.request.urlopen(url, timeout=10) as answer:
            assert b"gazed_up 1" in answer.read()

    print(f"a scrape: {median_ms(scrape, 50):.1f} ms")
    for rate_hz in (1, 10):
        print(f"{rate_hz} scrapes a second: {core_share(bridge.pid, rate_hz, scrape):.1%} of a core")


def test_ros(station, tmp_path_factory):
    peer = Peer(station, ros_python(tmp_path_factory.getbasetemp()))
    bridge = peer.bridge(station)

    def send():
        return peer.send("cmd_vel", TWIST, {"linear": {"x": 0.05}})

    eventually(lambda: send() and station.status()["goals"])
    for rate_hz in (20, 200):
        print(f"cmd_vel at {rate_hz} Hz: {core_share(bridge.pid, rate_hz, send):.1%} of a core")
        assert station.status()["parts"]["drive"]["phase"] == "driving"
