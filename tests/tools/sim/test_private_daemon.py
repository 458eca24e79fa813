import json
import signal
import sys

import pytest

from gazed.config.load import load_rig
from gazed.tools.sim import private_daemon as module
from gazed.tools.sim.launch import patient
from support.daemon import START_WITHIN_S, Station, eventually

STAND_IN = """
import json, os, signal, sys
names = "GAZED_SOCKET", "GAZED_STATE_DIR", "NOTIFY_SOCKET"
print(json.dumps([sys.argv[1:], [os.environ.get(name) for name in names]]), flush=True)
signal.pause()
"""


def test_it_shares_nothing_with_the_users_daemon_and_ends_with_its_block(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "GAZED", (sys.executable, "-c", STAND_IN))
    for name in ("GAZED_SOCKET", "GAZED_STATE_DIR", "NOTIFY_SOCKET"):
        monkeypatch.setenv(name, str(tmp_path / "users"))
    rig = load_rig("pantilt")
    with module.private_daemon(rig, tmp_path, 5.0, "--sim") as daemon:
        eventually(lambda: daemon.log().endswith("\n"))
        (command, rig_file, *options), places = json.loads(daemon.log())
    assert (command, load_rig(rig_file), options) == ("run", rig, ["--arm", "--duration=5.0", "--sim"])
    assert places == [str(daemon.client.path), str(tmp_path), None]
    assert daemon.client.path.parent == tmp_path
    assert daemon.process.returncode == -signal.SIGTERM


@pytest.mark.slow
def test_no_loop_is_left_holding_after_an_emergency_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "EXIT_WITHIN_S", 0.5)
    rig = patient(load_rig("pantilt"))
    with Station(tmp_path) as station:
        station.state.mkdir()
        with module.private_daemon(rig, station.state, START_WITHIN_S, "--sim") as daemon:
            station.client = daemon.client
            eventually(lambda: (station.status() or {}).get("state") == "armed", START_WITHIN_S)
            assert daemon.client.estop()["powered"]
            # Now only the loop is left to hold the head.
            daemon.process.kill()
        station.assert_nothing_left()
