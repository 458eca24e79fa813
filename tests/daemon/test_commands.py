"""The order of marker and arming, with a stand-in for the loop and a disk that answers when told to."""

import asyncio
from concurrent.futures import Future

import pytest

from gazed.config.errors import Refusal
from gazed.config.load import load_rig
from gazed.daemon.commands import Commands
from gazed.daemon.monitor import Monitor
from gazed.daemon.requests import Enable, Plain


class Surroundings:
    def __init__(self, tmp_path):
        self.asked, self.wanted, self.on_disk = [], [], Future()
        self.monitor = Monitor(load_rig("wam"))
        self.commands = Commands(self, self.monitor, None, self, tmp_path / "gazed.sock")

    def ask(self, command, on_reply):
        self.asked.append(command["command"])
        self.monitor.report["powered"] = command["command"] == "arm"
        on_reply({})
        self.commands.confirm()

    def want(self, faults, retry=False):
        self.wanted.append(faults)
        return self.on_disk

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
