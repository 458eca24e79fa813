"""The operator's commands, against one simulated rover."""

import json
import math
import subprocess
import sys
import time

import pytest

from gazed.config.errors import Refusal
from gazed.daemon.client import Client
from gazed.tools.cli.main import COMMANDS, main
from support.daemon import Station, causes


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with Station(tmp_path_factory.mktemp("rover")) as station:
        station.gazed("start", station.rig("rover"), "--sim")
        yield station
        station.gazed("stop")
        station.gazed("status", expect=3)
        station.assert_nothing_left()


@pytest.fixture
def gazed(started, monkeypatch, capsys):
    def run(*words, expect=0):
        code = main(list(words))
        out, err = capsys.readouterr()
        assert code == expect, err
        return json.loads(out) if "--json" in words else out + err

    monkeypatch.setenv("GAZED_SOCKET", str(started.socket))
    yield run
    started.client.estop(cut=True)
    started.client.reset()


def test_arm_drive_backwards_estop_reset(gazed, started):
    assert "not armed" in gazed("drive", "0.1", "0", expect=1)
    assert gazed("arm", "--json")["state"] == "armed"
    gazed("drive", "-2e-1", "-.0", "--for", "30")
    started.until(lambda s: max(s["speed_rad_s"]) < -2)
    assert causes(gazed("estop", "--json")) == ["estop"]
    assert "gazed reset" in gazed("status")
    assert "gazed reset" in gazed("arm", expect=1)
    assert gazed("reset", "--json")["state"] == "holding"


def test_follow_waits_for_its_own_result(gazed):
    gazed("arm")
    assert "one too few" in gazed("follow", "0.2", "0", "1", expect=2)
    x_m, y_m, heading_rad = gazed("status", "--json")["odometry"]
    place = (x_m + 0.3 * math.cos(heading_rad), y_m + 0.3 * math.sin(heading_rad))
    status = gazed("follow", *map(str, place), "--wait", "--json")
    assert (status["goal"]["name"], status["goal"]["result"]) == ("follow", "done")
    assert status["odometry"][:2] == pytest.approx(place, abs=0.1)


def test_disarm_returns_once_nothing_is_powered(gazed):
    gazed("arm")
    status = gazed("disarm", "--json")
    assert (status["state"], status["powered"]) == ("disarmed", False)


def test_settings_change_together_or_not_at_all(gazed):
    assert gazed("set", "drive.law=PI", "--json")["parts"]["drive"]["law"] == "pi"
    assert "Did you mean" in gazed("set", "drive.law=rhonn", "drive.efort_price=2", expect=2)
    assert "restart" in gazed("set", "drive.law=rhonn", "loop.rate_hz=200", expect=2)
    assert gazed("status", "--json")["parts"]["drive"]["law"] == "pi"


def test_what_the_rig_lacks_is_refused(gazed):
    assert "no head" in gazed("look", "1", "-2", "3", expect=1)
    assert "no zeroing" in gazed("home", expect=1)


def test_a_late_command_is_refused_but_a_late_stop_is_not(gazed, started):
    with Client(started.socket, lifetime_s=-1) as late:
        with pytest.raises(Refusal, match="expiry"):
            late.arm()
        assert late.status()["state"] == "disarmed"
        assert late.estop()["state"] == "fault"


def test_watch_shows_the_status_live_or_delayed(gazed):
    assert gazed("watch", "--count=2", "--interval=0.01").count("rover (simulated): disarmed") == 2
    gazed("set", "daemon.telemetry_delay_s=0.5")
    sample = gazed("watch", "--downlink", "--count=1", "--json")
    assert time.monotonic() - sample["captured_s"] >= 0.5
    assert "sample 0," in gazed("watch", "--after", "-1", "--count=1")


def test_a_second_start_is_refused(gazed):
    assert "already runs" in gazed("start", "wam", "--sim", expect=1)


def test_operator_commands_import_nothing_heavy():
    modules = {
        COMMANDS[name][0] for name in ("start", "stop", "status", "watch", "arm", "estop", "look", "set")
    }
    imports = "; ".join(f"import gazed.tools.cli.{module}" for module in [*modules, "main"])
    code = f"import sys; {imports}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pydantic", "asyncio", "structlog", "rich", "numba"} & set(loaded)
