"""The daemon's status as Prometheus metrics, in base units. Each scrape asks for it once."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from typing import Any, get_args

from prometheus_client import Metric
from prometheus_client.registry import Collector

from ...config.errors import GazedError
from ...daemon.client import Client
from ...daemon.frames import axis_names
from ...daemon.status import StateName

ALERT_RULES = resources.files(str(__package__)) / "alerts.yml"
TIMEOUT_S = 1.0
AIMS = ("slewing", "settled", "out_of_reach", "coasting", "lost")

# A name that ends in _total is a counter. docs/prometheus.md lists the same.
METRICS = {
    "up": "1 if the daemon answered this scrape",
    "info": "1, with the rig's name and whether it is simulated",
    "state": "1 for the present state",
    "powered": "1 while any motor has power",
    "faults": "Latched faults",
    "fault": "1 for the cause of each latched fault",
    "warnings": "Warnings in `gazed status`",
    "part_info": "1, with the part's law and phase",
    "aim": "1 for the head's present aim",
    "gaze_error_radians": "Angle from the camera's axis to the target",
    "wheel_speed_error_radians_per_second": "Error of the wheels' speed",
    "link_delay_seconds": "The link's delay, as the law has measured it",
    "learner_fallback": "1 while plain feedback stands in for the learner",
    "learner_r2": "Share of the variance that the learner predicts",
    "learner_mse": "Mean squared error of the learner's predictions",
    "learner_variance_ratio": "Largest variance of a weight, over its prior",
    "position_radians": "Angle of the axis",
    "speed_radians_per_second": "Speed of the axis",
    "torque_newton_meters": "Torque sent to a joint",
    "speed_command_radians_per_second": "Speed sent to a joint that takes speeds",
    "motor_volts": "Voltage sent to a wheel",
    "effort_ratio": "Size of the effort, over its limit",
    "supply_volts": "Supply of the axis, if its device reports it",
    "temperature_celsius": "Temperature of the axis, if its device reports it",
    "loop_rate_hertz": "The rate that the loop is set to",
    "ticks_total": "Ticks that ran",
    "missed_ticks_total": "Ticks that were skipped because the loop was late",
    "dropped_ticks_total": "Ticks whose records did not reach the daemon",
    "wake_latency_seconds": "How late the loop woke, since its start",
    "tick_cpu_seconds": "Processor time of a tick, since the start",
    "read_to_write_seconds": "From reading the devices to writing them, since the start",
    "device_connected": "1 once the device answers",
    "device_age_seconds": "Since the device was last heard",
    "device_bad_frames_total": "Frames that were garbled",
    "camera_rate_hertz": "Frames that the camera finishes",
    "camera_restarts_total": "Restarts of the camera's process",
    "recording_stopped": "1 while the disk cannot be written",
    "recording_dropped_ticks_total": "Ticks that were not recorded",
}
Sample = tuple[str, dict[str, str], float | None]


class StatusCollector(Collector):
    """With no daemon it gives only `gazed_up 0`, so that no stale value passes for a live one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def collect(self) -> Iterable[Metric]:
        found: list[Sample] = [("up", {}, 0)]
        # Scrapes take turns, so that they cannot crowd the operator off the socket.
        if self._lock.acquire(timeout=2 * TIMEOUT_S):
            try:
                # A new client each time, as the service's socket may have appeared since the last.
                with Client(lifetime_s=TIMEOUT_S, timeout_s=TIMEOUT_S) as client:
                    found = list(_samples(client.status()))
            except GazedError:
                pass
            finally:
                self._lock.release()
        families: dict[str, Metric] = {}
        for name, labels, value in found:
            if value is not None:
                kind = "counter" if name.endswith("_total") else "gauge"
                family = Metric(f"gazed_{name.removesuffix('_total')}", f"{METRICS[name]}.", kind)
                families.setdefault(name, family).add_sample(f"gazed_{name}", labels, float(value))
        return families.values()


def _samples(status: Mapping[str, Any]) -> Iterator[Sample]:
    # A loop that holds the robot after its daemon has died answers in its place.
    yield "up", {}, status["daemon_pid"] != 0
    yield "info", {"rig": status["rig"], "simulated": str(status["simulated"]).lower()}, 1
    yield from (("state", {"state": name}, status["state"] == name) for name in get_args(StateName))
    yield "powered", {}, status["powered"]
    yield "faults", {}, len(status["faults"])
    yield from (("fault", {"cause": cause}, 1) for cause in {fault["cause"] for fault in status["faults"]})
    yield "warnings", {}, len(status.get("warnings", ()))
    yield "loop_rate_hertz", {}, status.get("rate_hz")
    for name in ("ticks", "missed_ticks", "dropped_ticks"):
        yield f"{name}_total", {}, status.get(name)
    for name in ("wake_latency", "tick_cpu", "read_to_write"):
        for statistic, us in status.get(f"{name}_us", {}).items():
            yield f"{name}_seconds", {"statistic": statistic}, us / 1e6
    for role, device in status.get("devices", {}).items():
        yield "device_connected", {"device": role}, device["link"] != "connecting"
        yield "device_age_seconds", {"device": role}, device["age_s"]
        yield "device_bad_frames_total", {"device": role}, device["bad_frames"]
    if camera := status.get("camera"):
        yield "camera_rate_hertz", {}, camera["rate_hz"]
        yield "camera_restarts_total", {}, camera["restarts"]
    if recording := status.get("recording"):
        yield "recording_stopped", {}, recording["state"] == "stopped"
        yield "recording_dropped_ticks_total", {}, recording.get("dropped_ticks")
    for name, part in status.get("parts", {}).items():
        yield from _part_samples(name, part)
    yield from _axis_samples(status)


def _part_samples(name: str, part: Mapping[str, Any]) -> Iterator[Sample]:
    labels = {"part": name}
    yield "part_info", labels | {"law": part["law"], "phase": part["phase"]}, 1
    if name == "gaze":
        yield from (("aim", {"aim": aim}, part.get("aim") == aim) for aim in AIMS)
        # A head that is not at work has no target to miss.
        yield "gaze_error_radians", {}, part["error"] if part.get("aim") else None
    else:
        yield "wheel_speed_error_radians_per_second", {}, part["error"]
    yield "link_delay_seconds", labels, part.get("delay_ms") and part["delay_ms"] / 1e3
    yield "learner_fallback", labels, part["fallback"]
    if part["learner_mse"]:
        yield "learner_r2", labels, part["learner_r2"]
        yield "learner_mse", labels, part["learner_mse"]
        yield "learner_variance_ratio", labels, part["learner_variance"]


_EFFORTS = {"V": "motor_volts", "N·m": "torque_newton_meters", "rad/s": "speed_command_radians_per_second"}


def _axis_samples(status: Mapping[str, Any]) -> Iterator[Sample]:
    efforts = status.get("effort", [])
    names = axis_names(len(efforts), has_wheels="drive" in status.get("parts", {}))
    for axis, (name, effort) in enumerate(zip(names, efforts, strict=True)):
        labels = {"axis": name}
        yield "position_radians", labels, status["position_rad"][axis]
        yield "speed_radians_per_second", labels, status["speed_rad_s"][axis]
        yield _EFFORTS[status["effort_unit"][axis]], labels, effort
        yield "effort_ratio", labels, effort and abs(effort) / status["effort_limit"][axis]
        yield "supply_volts", labels, status["supply_v"][axis] or None
        yield "temperature_celsius", labels, status["temperature_c"][axis] or None
