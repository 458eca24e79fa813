"""Arming and leases, with a stand-in for the loop and a disk that answers when told to."""

import asyncio
import json
import time
from concurrent.futures import Future
from unittest.mock import Mock

import pytest

from gazed.config.errors import Refusal
from gazed.config.load import load_rig
from gazed.daemon.commands import Commands
from gazed.daemon.monitor import Monitor
from gazed.daemon.requests import Enable, Plain, parse_request


class Surroundings:
    def __init__(self, tmp_path):
        self.asked, self.wanted, self.on_disk = [], [], Future()
        self.monitor = Monitor(load_rig("wam"))
        self.commands = Commands(self, self.monitor, Mock(), self, tmp_path / "gazed.sock")

    def ask(self, command, on_reply):
        self.asked.append(command["command"])
        self.monitor.report["powered"] = command["command"] == "arm"
        on_reply({})
        self.commands.confirm()

    def want(self, faults, retry=False):
        self.wanted.append(faults)
        return self.on_disk

    def send(self, command, **fields):
        request = parse_request(json.dumps({"command": command, "expires_s": 1e12, **fields}).encode())
        return asyncio.run(self.commands.carry_out(request))

    def arm(self, meanwhile=None, disk_error=None):
        async def arm():
            arming = asyncio.create_task(self.commands.arm())
            await asyncio.sleep(0.01)
            self.commands.update_marker()
            assert self.asked == []
            if meanwhile:
                await self.commands.carry_out(meanwhile)
            self.on_disk.set_exception(disk_error) if disk_error else self.on_disk.set_result(None)
            await arming

        asyncio.run(arm())


@pytest.fixture
def around(tmp_path):
    return Surroundings(tmp_path)


def test_arming_waits_for_the_marker_which_then_stays(around):
    around.arm()
    assert around.asked == ["arm"]
    assert None not in around.wanted


def test_a_disarm_that_overtakes_the_arming_wins(around):
    with pytest.raises(Refusal, match="Another command"):
        around.arm(meanwhile=Plain(command="disarm"))
    assert (around.asked, around.wanted[-1]) == (["disarm"], None)


def test_a_full_disk_prevents_arming(around):
    with pytest.raises(Refusal, match="No space"):
        around.arm(disk_error=OSError(28, "No space left on device"))
    assert around.asked == []


def test_a_late_arm_is_refused(around):
    around.on_disk.set_result(None)
    with pytest.raises(Refusal, match="expiry"):
        asyncio.run(around.commands.carry_out(Enable(command="arm", expires_s=0.0)))
    assert around.asked == []


WHOLE_GOALS = pytest.mark.parametrize(("name", "fields"), [("follow", {"waypoints": [[1, 0]]}), ("dock", {})])


@WHOLE_GOALS
def test_a_goal_with_a_lifetime_brakes_once_unless_it_is_renewed(around, name, fields):
    goal = around.send(name, **fields, lasts_s=10)["goal"]["id"]
    around.send("renew", goal=goal, lasts_s=40)
    around.commands.brake_if_lapsed(time.monotonic() + 20)
    assert around.asked == [name]
    for _ in range(2):
        around.commands.brake_if_lapsed(time.monotonic() + 41)
    assert around.asked == [name, "drive"]
    assert "did not renew" in around.monitor.status()["goals"][0]["message"]
    assert around.commands.storage.recorder.add_goal.call_args.args[0].speed_m_s == 0
    with pytest.raises(Refusal, match="has ended"):
        around.send("renew", goal=goal, lasts_s=40)


@WHOLE_GOALS
def test_a_lifetime_ends_no_later_goal_and_only_its_own_goal_renews_it(around, name, fields):
    around.send(name, **fields, lasts_s=10)
    with pytest.raises(Refusal, match="has ended"):
        around.send("renew", goal=99, lasts_s=40)
    around.send(name, **fields)
    around.commands.brake_if_lapsed(time.monotonic() + 100)
    assert around.asked == [name, name]
