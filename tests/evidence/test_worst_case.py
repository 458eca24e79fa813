"""The slowest ticks of a long run. GAZED_TEST_DURATION_S is its length, 600 s by default."""

import os
import time

import pytest

from support.daemon import with_station

DURATION_S = float(os.environ.get("GAZED_TEST_DURATION_S", 600))


@pytest.mark.evidence
@pytest.mark.alone
@pytest.mark.timeout(0)
@with_station
def test_following_by_camera_while_recording(station):
    station.run("pantilt", "--sim", "--scenario=follow", "--arm", "--record", station.folder / "run.mcap")
    station.until(lambda status: status["parts"]["gaze"]["phase"] == "tracking", 300)
    station.gazed("track", "--marker", "7", "--wait")
    aims, end_s = [], time.monotonic() + DURATION_S
    while time.monotonic() < end_s:
        time.sleep(1)
        status = station.client.status()
        assert (status["state"], status["faults"]) == ("armed", [])
        aims.append(status["parts"]["gaze"]["aim"])
    for key in (
        "ticks",
        "missed_ticks",
        "dropped_ticks",
        "tick_cpu_us",
        "wake_latency_us",
        "read_to_write_us",
    ):
        print(key, status[key])
    assert "lost" not in aims
    assert status["dropped_ticks"] == 0
    station.gazed("stop")
