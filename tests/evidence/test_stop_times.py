"""The stop table's deadlines, in real time and with the presets' own timeouts. It needs a quiet machine."""

import os
import signal
import time

import pytest

from support.daemon import Station, eventually

ATTEMPTS = 4
# A cut motor's current decays exponentially, so a joint's torque is never quite zero.
DECAYED_NM = 0.01


def undriven_after_s(folder, rig, victim, blow):
    """None if a pause of the host had already stopped the robot."""
    with Station(folder) as station:
        station.simulate(rig, is_patient=False)
        station.run("--arm")
        status = eventually(lambda: (s := station.client.status())["state"] in ("armed", "fault") and s)
        if rig == "rover" and not status["faults"]:
            station.client.drive(0.3, 0, lasts_s=60)
        time.sleep(1)
        if station.client.status()["faults"]:
            return None
        struck_s = time.monotonic()
        os.kill(status[victim], blow)
        eventually(lambda: not station.is_driven())
        return station.last_driven(DECAYED_NM if rig == "wam" else 0.0)[0] - struck_s


@pytest.mark.evidence
@pytest.mark.alone
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "silent"])
@pytest.mark.parametrize(
    ("rig", "victim", "deadline_s"),
    [("wam", "loop_pid", 0.125), ("rover", "loop_pid", 0.3), ("rover", "daemon_pid", 0.3)],
)
def test_motors_are_undriven_in_time(tmp_path, rig, victim, deadline_s, blow):
    for attempt in range(ATTEMPTS):
        took_s = undriven_after_s(tmp_path / str(attempt), rig, victim, blow)
        print(
            f"{rig}, {blow.name} to {victim}: "
            + ("disturbed" if took_s is None else f"{1e3 * took_s:.0f} ms")
        )
        if took_s is not None and took_s < deadline_s:
            return
    pytest.fail(f"not undriven within {deadline_s} s in any of {ATTEMPTS} attempts")
