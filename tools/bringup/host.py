"""Checks the computer, and its end of each link. Changes nothing."""

import json
import os
import platform
import re
import resource
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from ...config.base import CanLink, SerialLink
from ...config.rig import Rig
from ...drivers.budget import check_latency_timer
from ...rt_loop.compiler import Floats
from ...rt_loop.faults import DeviceError
from ...rt_loop.realtime import RT_GROUPS_REMEDY, Grants
from .findings import Finding, Verdict, judge

CPUS = Path("/sys/devices/system/cpu")
# Room for a tick's frames, and too little to send many old commands after a blockage.
QUEUE_FRAMES = range(10, 33)
WAKE_SHARE = 0.25
_UNSTABLE_PORT = re.compile(r"/dev/tty(USB|ACM)\d+")


def check_process(rig: Rig, grants: Grants) -> list[Finding]:
    system = platform.uname()
    is_real_time = "PREEMPT_RT" in system.version
    return [
        judge(
            "kernel",
            is_real_time,
            f"{system.release}, {'with' if is_real_time else 'without'} PREEMPT_RT",
            "If the wake-up latency is too long, install a real-time kernel (Debian: linux-image-rt-amd64).",
            "warn",
        ),
        judge(
            "priority",
            grants.priority,
            f"SCHED_FIFO {rig.loop.priority} was {'granted' if grants.priority else 'refused'}",
            _priority_remedy(rig.loop.priority),
            _needed_by_hardware(rig),
        ),
        judge(
            "memory lock",
            grants.memory_locked,
            "granted" if grants.memory_locked else "refused",
            "Allow memlock unlimited in /etc/security/limits.conf and log in again. The service has it.",
            "warn",
        ),
        check_governor(max(os.sched_getaffinity(0)) if grants.cpu is None else grants.cpu),
    ]


def check_governor(cpu: int) -> Finding:
    setting = CPUS / f"cpu{cpu}/cpufreq/scaling_governor"
    try:
        governor = setting.read_text().strip()
    except OSError:
        return Finding("CPU governor", "skip", f"core {cpu} has none")
    remedy = f"Write performance to {setting}."
    return judge("CPU governor", governor == "performance", f"{governor} on core {cpu}", remedy, "warn")


def check_wake_up(rig: Rig, late_s: Floats) -> Finding:
    p99_us, max_us = (round(1e6 * float(value), 1) for value in (np.quantile(late_s, 0.99), late_s.max()))
    would_fault = max_us > 1e3 * rig.loop.overrun_after_ms
    return judge(
        "wake-up latency",
        not would_fault and p99_us <= 1e6 * WAKE_SHARE * rig.loop.period_s,
        f"p99 {p99_us:.0f} µs, longest {max_us:.0f} µs, in {len(late_s)} ticks at {rig.loop.rate_hz:g} Hz",
        "Give the loop real-time priority and a quiet core (loop.cpu), or lower loop.rate_hz.",
        _needed_by_hardware(rig) if would_fault else "warn",
        p99_us=p99_us,
        max_us=max_us,
    )


def check_links(rig: Rig) -> list[Finding]:
    findings = []
    for role, link in rig.devices.links().items():
        if isinstance(link, SerialLink):
            findings += check_serial(role, link)
        elif link.interface == "slcan":
            findings += check_serial(role, SerialLink(port=link.channel))
        elif link.interface == "socketcan":
            findings += check_socketcan(role, link)
        else:
            findings.append(
                Finding(f"{role} CAN", "skip", f"{link.interface} does not tell bit rate or queue")
            )
    return findings


def check_serial(role: str, link: SerialLink) -> list[Finding]:
    if not os.path.exists(link.port):
        remedy = f"Plug it in, and copy its name from /dev/serial/by-id to devices.{role}.link."
        return [Finding(f"{role} port", "fail", f"{link.port} does not exist", remedy)]
    may_open = os.access(link.port, os.R_OK | os.W_OK)
    detail = f"{link.port} may {'' if may_open else 'not '}be read and written"
    remedy = "Join the group that owns it, usually dialout, and log in again."
    findings = [judge(f"{role} permissions", may_open, detail, remedy)]
    if _UNSTABLE_PORT.fullmatch(link.port):
        detail = f"{link.port} may come back under another number"
        findings.append(Finding(f"{role} port", "warn", detail, "Use its name under /dev/serial/by-id."))
    try:
        check_latency_timer(link)
    except DeviceError as error:
        remedy = "`gazed service install` adds a udev rule that does so."
        return [*findings, Finding(f"{role} latency timer", "fail", str(error), remedy)]
    return [*findings, Finding(f"{role} latency timer", "pass", "1 ms, or the adapter has none")]


def check_socketcan(role: str, link: CanLink) -> list[Finding]:
    name, check = link.channel, f"{role} CAN"
    try:
        interface = describe_interface(name)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return [Finding(check, "warn", "`ip` cannot describe the interface", "Install iproute2.")]
    if interface is None:
        remedy = f"Plug in the adapter, and name it in devices.{role}.link.channel; `ip link` lists them."
        return [Finding(check, "fail", f"there is no interface {name}", remedy)]
    bus = interface.get("linkinfo", {}).get("info_data", {})
    set_up = (
        f"Run `ip link set {name} down`, then `ip link set {name} up type can bitrate {link.bitrate_bit_s}`."
    )
    is_up, state = "UP" in interface["flags"], bus.get("state", "ERROR-ACTIVE")
    findings = [judge(check, is_up, f"{name} is {'up' if is_up else 'down'}", set_up)]
    if is_up and state != "ERROR-ACTIVE":
        remedy = f"Check for 120 Ω at each end of the bus, and every device's bit rate. {set_up}"
        findings = [Finding(check, "fail", f"{name} is {state}", remedy)]
    if bitrate := bus.get("bittiming", {}).get("bitrate"):
        detail = f"{bitrate} bit/s; the rig file says {link.bitrate_bit_s}"
        findings.append(judge(f"{check} bit rate", bitrate == link.bitrate_bit_s, detail, set_up))
    if not link.is_virtual:
        frames = interface.get("txqlen", 0)
        remedy = f"Run `ip link set {name} txqueuelen {QUEUE_FRAMES.start}`: a long queue sends old commands."
        findings.append(judge(f"{check} queue", frames in QUEUE_FRAMES, f"{frames} frames", remedy, "warn"))
    return findings


def describe_interface(name: str) -> dict[str, Any] | None:
    environment = {"PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"}
    command = ["ip", "-json", "-details", "link", "show"]
    listed = subprocess.run(command, capture_output=True, env=environment, timeout=5, check=False).stdout
    return next((interface for interface in json.loads(listed) if interface.get("ifname") == name), None)


def _priority_remedy(priority: int) -> str:
    limit = resource.getrlimit(resource.RLIMIT_RTPRIO)[0]
    if os.geteuid() == 0 or limit == resource.RLIM_INFINITY or limit >= priority:
        return f"The limits allow it. {RT_GROUPS_REMEDY} A container needs CAP_SYS_NICE."
    return f"Allow rtprio {priority} in /etc/security/limits.conf and log in again."


def _needed_by_hardware(rig: Rig) -> Verdict:
    return "warn" if rig.simulated else "fail"
