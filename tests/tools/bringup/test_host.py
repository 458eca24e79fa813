import os

import numpy as np
import pytest

from gazed.config.base import CanLink, SerialLink
from gazed.config.load import load_rig
from gazed.drivers import budget
from gazed.rt_loop.realtime import NO_PRIORITY, Grants
from gazed.tools.bringup import host

RIG = load_rig("wam")


def verdicts(findings):
    assert all(finding.remedy for finding in findings if finding.verdict in ("warn", "fail"))
    return {finding.check: finding.verdict for finding in findings if finding.verdict != "pass"}


def interface(flags=("NOARP", "UP"), txqlen=10, state="ERROR-ACTIVE", bitrate=1_000_000):
    """In the shape of `ip -json -details link show`."""
    bus = {"state": state, "bittiming": {"bitrate": bitrate}}
    return {"flags": flags, "txqlen": txqlen, "linkinfo": {"info_kind": "can", "info_data": bus}}


@pytest.mark.parametrize(
    ("described", "expected"),
    [
        (interface(), {}),
        (None, {"joints CAN": "fail"}),
        (interface(flags=["NOARP"], state="STOPPED"), {"joints CAN": "fail"}),
        (interface(state="BUS-OFF"), {"joints CAN": "fail"}),
        (interface(bitrate=500_000), {"joints CAN bit rate": "fail"}),
        (interface(txqlen=1000), {"joints CAN queue": "warn"}),
    ],
)
def test_a_can_interface(monkeypatch, described, expected):
    monkeypatch.setattr(host, "describe_interface", lambda name: described)
    assert verdicts(host.check_socketcan("joints", CanLink())) == expected


@pytest.mark.parametrize(("limit", "words"), [(0, "limits.conf"), (98, "sched_rt_runtime_us=-1")])
def test_a_refused_priority_gets_the_remedy_that_can_help(monkeypatch, limit, words):
    monkeypatch.setattr(host.os, "geteuid", lambda: 1000)
    monkeypatch.setattr(host.resource, "getrlimit", lambda _: (limit, limit))
    (finding,) = [f for f in host.check_process(RIG, Grants(False, True, None)) if f.check == "priority"]
    assert words in finding.remedy and "sched_rt_runtime_us=-1" in NO_PRIORITY


def test_a_serial_port(tmp_path, monkeypatch):
    link = SerialLink(port=str(tmp_path / "ttyUSB0"))
    assert verdicts(host.check_serial("imu", link)) == {"imu port": "fail"}
    (tmp_path / "ttyUSB0").touch()
    monkeypatch.setattr(budget, "USB_SERIAL_DEVICES", tmp_path / "sys")
    timer = tmp_path / "sys/ttyUSB0/latency_timer"
    timer.parent.mkdir(parents=True)
    timer.write_text("1\n")
    assert verdicts(host.check_serial("imu", link)) == {}
    timer.write_text("16\n")
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert verdicts(host.check_serial("imu", link)) == {
        "imu permissions": "fail",
        "imu latency timer": "fail",
    }


@pytest.mark.parametrize(
    ("governor", "verdict"), [("performance", "pass"), ("powersave", "warn"), (None, "skip")]
)
def test_the_governor(tmp_path, monkeypatch, governor, verdict):
    monkeypatch.setattr(host, "CPUS", tmp_path)
    if governor:
        (tmp_path / "cpu3/cpufreq").mkdir(parents=True)
        (tmp_path / "cpu3/cpufreq/scaling_governor").write_text(f"{governor}\n")
    assert host.check_governor(3).verdict == verdict


def test_hardware_needs_priority():
    found = verdicts(host.check_process(RIG, Grants(priority=False, memory_locked=False, cpu=None)))
    assert (found["priority"], found["memory lock"]) == ("fail", "warn")


@pytest.mark.parametrize(
    ("usual_s", "worst_s", "verdict"), [(2e-5, 1e-3, "pass"), (1e-3, 1e-3, "warn"), (2e-5, 0.03, "fail")]
)
def test_wake_up_latency(usual_s, worst_s, verdict):
    assert host.check_wake_up(RIG, np.append(np.full(1000, usual_s), worst_s)).verdict == verdict
