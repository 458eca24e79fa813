"""What the daemon knows of the robot, and the status document made from it."""

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ..config.rig import Rig
from ..rt_loop.dock.ending import ENDINGS, Ending, Stage
from ..rt_loop.tick import TICK, Part, Phase
from .protocol import Document

_PER_AXIS = ("position_rad", "speed_rad_s", "reference", "effort", "supply_v", "temperature_c")
_PER_PART = ("error", "learner_r2", "learner_mse", "learner_variance")


class Picture:
    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        """With the live settings as the loop has them."""
        self.report: Document = {"state": "disarmed", "powered": False, "exiting": False, "faults": []}
        self.tick: Any = np.zeros(1, TICK)[0]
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
        for name, part in status["parts"].items():
            part["law"] = getattr(self.rig, name).law
        return status

    def _describe_tick(self) -> Document:
        rig, tick = self.rig, self.tick
        status: Document = {name: _numbers(tick[name][: rig.axes]) for name in _PER_AXIS}
        status |= {
            "ticks": int(tick["index"] - tick["missed_ticks"]),
            "missed_ticks": int(tick["missed_ticks"]),
            "captured_s": float(tick["time_s"]),
            "effort_limit": [],
            "parts": {},
        }
        if rig.mechanism:
            status["effort_limit"] += rig.mechanism.torque_limit_nm
            status["parts"]["gaze"] = self._describe_part(Part.GAZE)
            status["target_m"] = _numbers(tick["target_m"])
        if rig.chassis:
            status["effort_limit"] += [rig.chassis.voltage_limit_v] * (rig.axes - rig.wheel_axes.start)
            status["parts"]["drive"] = self._describe_part(Part.DRIVE)
            status["odometry"] = _numbers(tick["odometry"])
        if rig.chassis and rig.devices.camera:
            stage, ending = Stage(tick["dock_stage"]), Ending(tick["dock_ending"])
            status["dock"] = {
                "stage": stage.name.lower(),
                "ending": ending.name.lower(),
                "message": ENDINGS[ending],
            }
        return status

    def _describe_part(self, part: Part) -> Document:
        tick = self.tick
        numbers = {name: _numbers(tick[name])[part] for name in _PER_PART}
        return {
            "phase": Phase(tick["phase"][part]).name.lower(),
            "fallback": bool(tick["fallback"][part]),
            **numbers,
        }


def _numbers(values: Any) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]
