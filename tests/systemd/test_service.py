"""The installed service on Debian's PREEMPT_RT kernel, driving an emulated WAM over SocketCAN."""

import json
import shutil

import numpy as np
import pytest

from gazed.config.load import load_rig
from support.debian_image import VENV, cached_root, missing_tool, run
from support.virtual_machine import VirtualMachine, root_with_gazed, write

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(1500),
    pytest.mark.skipif(bool(missing_tool()), reason=str(missing_tool())),
]

UNIT = "gazed@wam.service"
REST_RAD = load_rig("wam").mechanism.rest_rad
# A slow loop, and a short way to unfold.
SETTINGS = [
    "devices.joints.link.channel=vcan0",
    "devices.joints.stale_after_ms=200",
    "loop.rate_hz=100",
    "loop.spin_us=0",
    "loop.overrun_after_ms=200",
    "loop.daemon_silent_after_ms=2000",
    "loop.park_after_s=0.5",
    "mechanism.path_rad=[]",
    "mechanism.ready_rad=[0,-1.7,0,2.7,0,0,0]",
    "mechanism.move_speed_rad_s=1",
]
# Compiling under emulation would take many minutes, so the host fills the service's cache.
NUMBA = ["NUMBA_CPU_NAME=generic", "NUMBA_CACHE_DIR=/var/cache/gazed"]
WARM = f"""
from gazed.config.load import load_rig
from gazed.tools.evaluation.runner import Run
from gazed.tools.sim.rigs import Setting, build_world
rig = load_rig("wam", {SETTINGS})
assert Run(rig, build_world(rig, Setting("ideal"))).start_tracking()
"""


class Robot:
    def __init__(self, machine):
        self.shell = machine.shell

    def gazed(self, words):
        """As an operator with no privilege but the group."""
        operator = "setpriv --reuid=nobody --regid=nogroup --groups=gazed"
        return json.loads(self.shell(f"{operator} gazed {words} --json || test $? = 1"))

    def unit(self, name):
        return self.shell(f"systemctl show --value -p {name} {UNIT}").strip()

    def until(self, condition):
        """`condition` is a shell command, and the patience is in the guest's own time."""
        self.shell(f"for try in $(seq 240); do if {condition}; then exit 0; fi; sleep 0.5; done; exit 1")

    def unfold(self):
        assert self.gazed("arm")["state"] == "armed"
        self.until('gazed status --json | grep -q -e tracking -e \'"state": "fault"\'')
        status, row = self.gazed("status"), self.trace()[-1]
        assert status["state"] == "armed" and any(row["effort"]) and _from_rest_rad(row) > 0.25
        return status

    def trace(self):
        """What the emulated motors did since the last call."""
        text = self.shell("sleep 0.3; tail -n +$(($(cat /run/seen) + 1)) /run/trace")
        lines = text.split("\n")[:-1]
        self.shell(f"echo $(($(cat /run/seen) + {len(lines)})) > /run/seen")
        return [json.loads(line) for line in lines]

    def assert_parked(self):
        rows = self.trace()
        driven = [row for row in rows if any(row["effort"])]
        assert _from_rest_rad(driven[-1]) < 0.1 and not any(rows[-1]["effort"])

    def assert_restarts_into_fault(self, cause, before):
        main_pid = f"$(systemctl show --value -p MainPID {UNIT})"
        self.until(f"systemctl is-active -q {UNIT} && test {main_pid} != {before['daemon_pid']}")
        status = self.gazed("status")
        assert status["state"] == "fault" and cause in [fault["cause"] for fault in status["faults"]]
        self.shell(f"test ! -e /proc/{before['loop_pid']} && ! gazed arm")


def _from_rest_rad(row):
    return np.abs(np.subtract(row["position"], REST_RAD)).max()


@pytest.fixture
def robot(tmp_path):
    root = root_with_gazed(cached_root(), tmp_path)
    for unit in ("gazed@", "gazed-compile@"):
        write(root, f"etc/systemd/system/{unit}.service.d/numba.conf", f"[Service]\nEnvironment={NUMBA[0]}\n")
    run("chroot", root, "env", *NUMBA, f"/{VENV}/bin/python", "-c", WARM)
    machine = VirtualMachine(root, tmp_path)
    try:
        machine.await_boot()
        yield Robot(machine)
    finally:
        machine.close()
        print(machine.console.read_text(errors="replace"))
        shutil.rmtree(tmp_path)


def test_the_service_from_install_to_crash(robot):
    assert "PREEMPT_RT" in robot.shell("uname -v")
    options = " ".join(f"--set '{setting}'" for setting in SETTINGS)
    robot.shell(f"gazed service install wam {options}")
    robot.until("ip link show up | grep -q vcan0")
    simulator = (
        "gazed sim /etc/gazed/wam.toml --scenario ideal --write-config /run/sim.toml --trace /run/trace"
    )
    robot.shell(f"echo 0 > /run/seen; systemd-run -u sim -E {' -E '.join(NUMBA)} {simulator}")
    robot.until("test -e /run/sim.toml")
    robot.shell("systemctl stop pacer")

    status = json.loads(robot.shell("gazed start --json"))
    assert (status["state"], robot.unit("MainPID")) == ("disarmed", str(status["daemon_pid"]))
    assert status["grants"]["priority"] and status["grants"]["memory_locked"]
    assert robot.shell(f"stat -c %U /proc/{status['loop_pid']}") == "gazed\n"
    assert "SCHED_FIFO" in robot.shell(f"chrt -p {status['loop_pid']}")
    robot.shell("! setpriv --reuid=nobody --regid=nogroup --clear-groups gazed status")

    robot.unfold()
    robot.shell(f"systemctl stop {UNIT}")
    robot.assert_parked()
    assert (robot.unit("Result"), robot.unit("ControlGroup")) == ("success", "")

    robot.shell(f"systemctl start {UNIT}")
    status = robot.unfold()
    robot.shell(f"kill -KILL {status['daemon_pid']}")
    robot.assert_restarts_into_fault("daemon_lost", status)
    robot.assert_parked()

    robot.gazed("reset")
    status = robot.unfold()
    frozen_s = json.loads(robot.shell(f"kill -STOP {status['loop_pid']}; tail -n 2 /run/trace | head -n 1"))[
        "t"
    ]
    robot.assert_restarts_into_fault("loop_lost", status)
    assert not any(any(row["effort"]) for row in robot.trace() if row["t"] > frozen_s + 0.5)

    robot.shell("gazed stop")
    assert (robot.unit("ActiveState"), robot.unit("ControlGroup")) == ("inactive", "")
    assert robot.shell("ls /var/lib/gazed/wam/recordings").count(".mcap") == 4
