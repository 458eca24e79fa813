"""What the daemon knows of the robot, and the status document made from it."""

import math
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..config.rig import Rig
from ..rt_loop.bounds import temperature_limits_c
from ..rt_loop.dock.ending import ENDINGS, Ending, Stage
from ..rt_loop.goals import ACTIVE, Dock
from ..rt_loop.tick import ROLES, TICK, Aim, Part, Phase, Progress
from .protocol import Document
from .results import Results

_PER_AXIS = ("position_rad", "speed_rad_s", "reference", "effort", "supply_v", "temperature_c")
_PER_PART = ("error", "learner_r2", "learner_mse", "learner_variance")
_WARM_MARGIN_C = 10.0


class Monitor:
    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        """With the live settings as the loop has them."""
        self.report: Document = {"state": "disarmed", "powered": False, "exiting": False, "faults": []}
        self.tick: Any = np.zeros(1, TICK)[0]
        self.results = Results(rig)
        self.notes: list[str] = []
        """Warnings that last for the whole run."""
        self.sections: dict[str, Callable[[], object]] = {}
        """Further keys of the status, and who knows each."""
        self._from_tick: tuple[object, Document] = (None, {})

    @property
    def devices_ready(self) -> bool:
        devices = self.report.get("devices", {})
        return bool(devices) and all(device["link"] != "connecting" for device in devices.values())

    def status(self) -> Document:
        if self._from_tick[0] is not self.tick:
            self._from_tick = (self.tick, self._describe_tick())
        status = {"rig": self.rig.name, "simulated": self.rig.simulated, "daemon_pid": os.getpid()}
        status |= self.report | self._from_tick[1] | {key: know() for key, know in self.sections.items()}
        status["goals"] = self.results.describe()
        for name, part in status["parts"].items():
            part["law"] = getattr(self.rig, name).law
        return status

    def calibration(self) -> Document:
        """What a camera on the head has found out about itself."""
        tick, progress = self.tick, Progress(self.tick["camera_calibration"])
        is_on = self.rig.mechanism and self.rig.devices.camera and self.rig.devices.camera.calibrates_itself
        found: Document = {"calibration": progress.name.lower()} if is_on else {}
        if progress == Progress.DONE:
            found["latency_ms"], found["focal_scale"] = (
                1e3 * float(tick["camera_latency_s"]),
                float(tick["camera_scale"]),
            )
            found["roll_deg"] = math.degrees(tick["camera_roll_rad"])
        return found

    def _describe_tick(self) -> Document:
        rig, tick = self.rig, self.tick
        status: Document = {name: _numbers(tick[name][: rig.axes]) for name in _PER_AXIS}
        status |= {
            "ticks": int(tick["index"] - tick["missed_ticks"]),
            "missed_ticks": int(tick["missed_ticks"]),
            "captured_s": float(tick["time_s"]),
            "warnings": [*self.notes, *self._warnings()],
            "effort_limit": [],
            "effort_unit": [rig.joint_effort_unit] * rig.joint_axes.stop
            + ["V"] * (rig.axes - rig.joint_axes.stop),
            "parts": {},
        }
        if rig.mechanism:
            status["effort_limit"] += rig.joint_effort_limits
            status["parts"]["gaze"] = self._describe_part(Part.GAZE, "head_delay_s")
            status["parts"]["gaze"]["aim"] = Aim(tick["aim"]).name.lower() if tick["aim"] else None
            status["target_m"] = _numbers(tick["target_m"])
        if rig.chassis:
            status["effort_limit"] += [rig.chassis.voltage_limit_v] * (rig.axes - rig.wheel_axes.start)
            status["parts"]["drive"] = self._describe_part(Part.DRIVE, "wheel_delay_s")
            status["odometry"] = _numbers(tick["odometry"])
        if rig.chassis and rig.devices.camera:
            stage, ending = Stage(tick["dock_stage"]), Ending(tick["dock_ending"])
            if (pursuit := self.results.newest(Part.DRIVE)) and pursuit.result == ACTIVE:
                # The record may still show how an earlier run ended.
                ending = Ending.NONE
                stage = Stage.LOOK if pursuit.goal == Dock() and not stage else stage
            status["obstacle_m"] = _known(tick["obstacle_m"])
            status["dock"] = {
                "stage": stage.name.lower(),
                "ending": ending.name.lower(),
                "message": ENDINGS[ending],
            }
        return status

    def _describe_part(self, part: Part, delay_field: str) -> Document:
        tick = self.tick
        numbers = {name: _numbers(tick[name])[part] for name in _PER_PART}
        return {
            "phase": Phase(tick["phase"][part]).name.lower(),
            "powered": bool(tick["mode"][part]),
            "fallback": bool(tick["fallback"][part]),
            "delay_ms": _known(1e3 * tick[delay_field]),
            **numbers,
        }

    def _warnings(self) -> Iterator[str]:
        """What is near a slow limit."""
        rig, tick = self.rig, self.tick
        for axis, limit_c in enumerate(temperature_limits_c(rig).tolist()):
            if (heat_c := tick["temperature_c"][axis]) and heat_c >= limit_c - _WARM_MARGIN_C:
                yield f"{rig.axis_name(axis)} is at {heat_c:.0f} °C; the limit is {limit_c:g} °C"
        for part, role in ROLES.items():
            low_v, high_v = getattr(rig.daemon, f"{role}_supply_v")
            supplies_v = tick["supply_v"][rig.axes_of(role)].tolist()
            if outside_v := [v for v in supplies_v if v and not low_v <= v <= high_v]:
                yield f"the {role} have {outside_v[0]:.1f} V, outside {low_v:g} to {high_v:g} V"
            if tick["fallback"][part]:
                yield f"plain feedback stands in for the {part.name.lower()} learner"


def _numbers(values: Any) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def _known(value: float) -> float | None:
    """The tick record has 0 for what is not known."""
    return float(value) if value and math.isfinite(value) else None
