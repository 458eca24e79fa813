import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from gazed.config.load import load_rig
from gazed.daemon.camera import CameraSupervisor
from gazed.drivers.camera.sighting import SIGHTING, SocketFeed
from support.daemon import Station, eventually
from support.kinect2 import plug_in


@pytest.fixture
def mode(monkeypatch, tmp_path):
    return plug_in(monkeypatch, tmp_path)


@contextlib.contextmanager
def supervised(*settings):
    with contextlib.closing(CameraSupervisor(load_rig("rover", settings))) as camera:
        camera.start()
        yield camera, SocketFeed(camera.loop_end.fileno())


def fresh_sighting(feed):
    since_s = time.monotonic()

    def newer():
        sightings = np.frombuffer(b"".join(iter(feed.poll, b"")), SIGHTING)
        return [sighting for sighting in sightings if sighting["captured_s"] > since_s]

    return eventually(newer, 60)[0]


def is_running(pid):
    with contextlib.suppress(OSError):
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    return False


def test_a_camera_plugged_in_late_is_found_and_closing_leaves_no_process(mode):
    mode.write_text("absent")
    with supervised() as (camera, feed):
        eventually(lambda: "no Kinect v2 found" in camera.status()["note"], 60)
        mode.write_text("")
        assert fresh_sighting(feed)["depth_m"] == pytest.approx(1.5)
        status = eventually(lambda: (status := camera.status())["state"] == "streaming" and status)
    assert status["restarts"] >= 1
    assert not is_running(status["pid"])


@pytest.mark.slow
@pytest.mark.parametrize(("failure", "note"), [("crash", "ended with status"), ("hang", "hung")])
def test_a_failed_process_is_replaced(mode, failure, note):
    with supervised("devices.camera.restart_after_s=1") as (camera, feed):
        fresh_sighting(feed)
        pid = eventually(lambda: camera.status()["pid"])
        mode.write_text(failure)
        eventually(lambda: note in camera.status()["note"], 60)
        mode.write_text("")
        assert fresh_sighting(feed)["found"]
        assert not is_running(pid)


@pytest.mark.slow
def test_memory_stays_flat(mode):
    def resident_mb():
        for _ in range(60):
            eventually(feed.poll, 60)
        return int(Path(f"/proc/{camera.status()['pid']}/statm").read_text().split()[1]) * 4096 / 1e6

    with supervised("devices.camera.restart_after_s=30") as (camera, feed):
        # The binding's leak would be 8 MB a frame; one frame in flight is 30 MB.
        before_mb = resident_mb()
        assert resident_mb() < before_mb + 50
        assert camera.status()["restarts"] == 0


@pytest.mark.slow
def test_a_hung_process_dies_with_a_killed_daemon(mode):
    script = """
import time
from gazed.config.load import load_rig
from gazed.daemon.camera import CameraSupervisor
camera = CameraSupervisor(load_rig("rover", ["devices.camera.restart_after_s=60"]))
camera.start()
while camera.status()["state"] != "streaming":
    time.sleep(0.02)
print("pid", camera.status()["pid"], flush=True)
time.sleep(100)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as daemon:
        pid = next(int(line.split()[1]) for line in daemon.stdout if line.startswith("pid"))
        mode.write_text("hang")
        time.sleep(0.3)
        daemon.kill()
    eventually(lambda: not is_running(pid))


@pytest.mark.slow
def test_a_frozen_camera_process_ends_a_real_docking_run_and_comes_back(tmp_path):
    with Station(tmp_path) as station:
        settings = ["--set=devices.camera.driver=kinect2", "--set=dock.speed_m_s=0.1"]
        station.simulate("rover", "--seed=1002", *settings)
        station.run("--arm")
        status = station.until(lambda s: s["state"] == "armed" and s["camera"]["rate_hz"] > 5, 120)
        station.client.dock()
        os.kill(status["camera"]["pid"], signal.SIGSTOP)
        station.until(lambda s: s["parts"]["drive"]["phase"] == "gave_up")
        station.until(lambda s: s["camera"]["restarts"] and s["camera"]["state"] == "streaming", 60)
        station.daemon.kill()
        station.assert_nothing_left()
