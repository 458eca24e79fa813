"""`gazed status`, and the text that it and `gazed watch` show. Imports nothing heavy."""

import argparse
import math

from ...daemon.client import Client
from ...daemon.status import PartReport, Status
from .common import show

_BAR_CELLS = 8
_WHEELS = ("right", "left")


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    with Client() as client:
        status = client.status()
    show(arguments, status, "\n".join(describe(status)))
    return 0


def headline(status: Status) -> str:
    notes = []
    if status["state"] == "fault":
        doing = "parking" if status["activity"] == "parking" else "holding"
        notes.append(f"powered and {doing}" if status["powered"] else "unpowered")
    if status["exiting"]:
        notes.append("exits once released" if status["release"] else "the daemon is stopping")
    name = status["rig"] + (" (simulated)" if status["simulated"] else "")
    return ", ".join([f"{name}: {status['state']}", *notes])


def describe_faults(status: Status) -> list[str]:
    lines = [_row("fault", f"{fault['cause']}: {fault['detail']}") for fault in status["faults"]]
    return lines + [_row("remedy", fault["remedy"]) for fault in status["faults"][:1]]


def advice(status: Status) -> list[str]:
    joints = status["devices"].get("joints")
    if joints and joints["link"] != "connecting" and not joints["zeroed"]:
        text = "The joints' angles are unknown. Put the robot in its rest pose, then run `gazed home`."
        return [_row("to do", text)]
    return []


def describe(status: Status) -> list[str]:
    lines = [headline(status), *describe_faults(status), *(_row("warning", w) for w in status["warnings"])]
    if status["release"]:
        lines.append(_row("release", status["release"]))
    lines += [*advice(status), ""]
    for name, part in status["parts"].items():
        lines += _describe_part(name, part)
    if "target_m" in status:
        place = " ".join(_number(x, ".3f") for x in status["target_m"]) + " m"
        is_seen = any(goal["name"] == "track" for goal in status["goals"][-1:])
        lines.append(_row("target", place + "; its distance is only an estimate" * is_seen))
    if status["goals"]:
        goal = status["goals"][-1]
        lines.append(
            _row("goal", f"{goal['id']}, {goal['name']}: {goal['result']}. {goal['message']}".rstrip(". "))
        )
    if "obstacle_m" in status:
        ahead_m = status["obstacle_m"]
        lines.append(_row("obstacle", "none in sight" if ahead_m is None else f"{ahead_m:.2f} m ahead"))
    if "odometry" in status:
        lines.append(
            _row("odometry", "x {} m, y {} m, heading {} rad".format(*map(_number, status["odometry"])))
        )
    if "dock" in status:
        lines.append(_row("dock", status["dock"]["message"] or status["dock"]["stage"]))
    return [*lines, "", *_describe_axes(status), "", *_describe_devices(status), *_describe_loop(status)]


def _describe_part(name: str, part: PartReport) -> list[str]:
    facts = [part["phase"] if part["powered"] else "unpowered"]
    facts += [aim.replace("_", " ")] if (aim := part.get("aim")) else []
    if part["error"] is not None and (part["powered"] or (name == "gaze" and part["error"])):
        facts.append(
            _off_target(part["error"]) if name == "gaze" else f"speed error {part['error']:.2f} rad/s"
        )
    facts.append(f"law {part['law']}")
    facts += [f"measured delay {part['delay_ms']:.0f} ms"] if part["delay_ms"] else []
    lines = [_row(name, ", ".join(facts))]
    if part["fallback"] or part["learner_mse"] != 0:
        lines.append(_row("learning", _describe_learner(part)))
    return lines


def _describe_learner(part: PartReport) -> str:
    if part["fallback"]:
        return "the learned model misbehaved, so plain feedback has taken over"
    if (explained := part["learner_r2"] or 0) <= 0:
        return "the model does not predict the motion yet"
    return f"the model explains {explained:.1%} of the recent motion (R²)"


def _off_target(error_rad: float) -> str:
    if error_rad < 0.1:
        return f"{1e3 * error_rad:.2f} mrad off the target"
    return f"{error_rad:.2f} rad ({math.degrees(error_rad):.0f}°) off the target"


def _describe_axes(status: Status) -> list[str]:
    joints = len(status["effort"]) - len(_WHEELS) * ("drive" in status["parts"])
    lines = [_row("", f"{'rad':>8}{'rad/s':>8}{'wanted':>9}{'effort':>15}        of limit")]
    for axis, effort in enumerate(status["effort"]):
        name = f"joint {axis + 1}" if axis < joints else _WHEELS[axis - joints]
        part, wanted_unit = ("gaze", "rad") if axis < joints else ("drive", "rad/s")
        cells = round(_BAR_CELLS * min(abs(effort or 0) / status["effort_limit"][axis], 1))
        text = f"{_number(status['position_rad'][axis], '.3f'):>8}{_number(status['speed_rad_s'][axis]):>8}"
        wanted = f"{_number(status['reference'][axis], '.3f'):>9} {wanted_unit}"
        text += f"{wanted if status['parts'][part]['powered'] else '':<15}"
        text += f"{_number(effort):>9} {status['effort_unit'][axis]:<5}  "
        text += "█" * cells + "·" * (_BAR_CELLS - cells)
        for value, symbol in ((status["supply_v"][axis], "V"), (status["temperature_c"][axis], "°C")):
            text += f"  {value:.0f} {symbol}" if value else ""
        lines.append(_row(name, text))
    return lines


def _describe_devices(status: Status) -> list[str]:
    lines = []
    for role, device in status["devices"].items():
        facts = [
            device["link"],
            "never heard" if device["age_s"] is None else f"heard {1e3 * device['age_s']:.1f} ms ago",
        ]
        facts += [f"{device['bad_frames']} corrupt messages"] * bool(device["bad_frames"])
        note = device["note"]
        if role == "camera" and (camera := status.get("camera")):
            note = camera["note"] or f"{camera['state']} at {camera['rate_hz']:.0f} Hz"
        lines.append(_row(role, f"{', '.join(facts)}: {note}"))
    return lines


def _describe_loop(status: Status) -> list[str]:
    priority = ("with" if status["grants"]["priority"] else "without") + " real-time priority"
    counts = f"{status['rate_hz']:g} Hz, {status['ticks']} ticks, {status['missed_ticks']} missed"
    counts += f", paused {status['pauses']} times because the daemon was late" * bool(status["pauses"])
    recording = status["recording"]
    return [
        _row("loop", f"{counts}, {priority}"),
        _row("wake-up", "late by " + _spread(status["wake_latency_us"])),
        _row("CPU/tick", _spread(status["tick_cpu_us"])),
        _row("recording", recording["note"] or recording["file"] or recording["state"]),
        _row("processes", f"daemon {status['daemon_pid'] or 'dead'}, loop {status['loop_pid']}"),
    ]


def _spread(us: dict[str, float]) -> str:
    return (
        f"{us['p50']:.0f} µs typically, up to {us['p99']:.0f} µs in 99% of ticks, {us['max']:.0f} µs at worst"
    )


def _row(label: str, text: str) -> str:
    return f"{label:<10}{text}"


def _number(value: float | None, style: str = ".2f") -> str:
    return "?" if value is None else format(value, "z" + style)
