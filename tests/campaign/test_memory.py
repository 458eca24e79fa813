"""The loop runs without a garbage collector, so anything that it leaves behind adds up."""

import gc
import os
import re
import sys
import time
from pathlib import Path

import pytest

from gazed.daemon.messages import to_goal, with_values
from support.campaign.life import in_a_copy
from support.campaign.robot import Robot
from support.daemon import Station, causes

WARM_UP_SHARE = 0.1
# One leaked float a tick passes this in 10 s on a WAM.
SLACK_KB = 128


def private_kb(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def keep_working(station, rig, duration_s):
    """Sends goals and settings as an operator would. Returns the faults, as from a host that stalls."""
    client, faults, end_s = station.client, [], time.monotonic() + duration_s
    while (now_s := time.monotonic()) < end_s:
        status = client.status()
        if status["faults"]:
            faults += causes(status)[:1]
            station.gazed("reset")
            station.until(lambda s: all(d["link"] != "connecting" for d in s["devices"].values()))
        elif not status["devices"].get("joints", {"zeroed": True})["zeroed"]:
            pytest.fail(f"{faults} cost the arm its zero")
        elif status["state"] == "disarmed":
            client.arm()
        elif status["state"] == "armed" and rig == "rover":
            client.drive(0.4, 0.3 * (now_s % 3 - 1), lasts_s=2)
        elif status["state"] == "armed":
            client.look(1.5, 0.1 * (now_s % 3 - 1), 0.5)
            client.set(f"daemon.telemetry_rate_hz={10 + int(now_s) % 2}")
        time.sleep(0.5)
    return faults


def assert_flat(folder, rig, duration_s):
    with Station(folder) as station:
        station.simulate(rig)
        station.run("--arm", *(["--set=loop.inject_delay_ms=100"] if rig == "wam" else []))
        status = station.until(lambda s: s["state"] == "armed")
        pid = status["loop_pid"]
        faults = keep_working(station, rig, max(WARM_UP_SHARE * duration_s, 8))
        before_kb, ticks = private_kb(pid), station.client.status()["ticks"]
        faults += keep_working(station, rig, duration_s)
        after_kb, ticks = private_kb(pid), station.client.status()["ticks"] - ticks
    print(
        f"{rig}: {before_kb} kB, then {after_kb} kB after {duration_s:g} s and {ticks} ticks; faults {faults}"
    )
    assert after_kb - before_kb <= SLACK_KB


@pytest.mark.slow
def test_memory_is_flat_for_a_while(tmp_path):
    assert_flat(tmp_path, "wam", 12)


@pytest.mark.slow
def test_commands_leave_nothing_behind():
    def blocks_after(count):
        for index in range(count):
            loop.pilot.configure(with_values(loop.pilot.rig, {"daemon.telemetry_rate_hz": 10.0 + index % 2}))
            loop.pursue(to_goal("look", {"target_m": [1.5, 0.01 * (index % 3), 0.5]}))
            loop.statistics()
            loop.step()
        # NumPy's records leave copies of names in CPython's attribute cache, which has a fixed size.
        sys._clear_type_cache()
        # So has its stock of spare lists, which this fills.
        [[] for _ in range(100)].clear()
        return sys.getallocatedblocks()

    with Robot("wam", 1000) as robot:
        loop = robot.loop
        assert robot.start_tracking()
        # This empties the free lists, as it does before a real loop starts.
        gc.collect()
        before, after = in_a_copy(lambda: (blocks_after(100), blocks_after(2000)))
    assert after - before < 30


@pytest.mark.evidence
@pytest.mark.timeout(0)
@pytest.mark.parametrize("rig", ["wam", "rover"])
def test_memory_is_flat_for_half_an_hour(tmp_path, rig):
    assert_flat(tmp_path, rig, float(os.environ.get("GAZED_SOAK_S", "1800")))
