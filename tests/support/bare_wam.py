"""A gaze controller and a MuJoCo plant with no wire between them: quick enough for tests and soaks."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gazed.config.load import change, load_rig
from gazed.config.rig import Rig
from gazed.rt_loop.compiler import Floats, new_record
from gazed.rt_loop.gaze.controller import GazeController
from gazed.rt_loop.tick import TICK, Mode, Part, Phase
from gazed.tools.sim.mechanism import MechanismPlant
from gazed.tools.sim.mechanism_physics import Scenario
from gazed.tools.sim.wam.physics import MOTOR_FROM_JOINT, WAM_PHYSICS

COUNT_RAD = math.tau / 4096
SCORE_EVERY_TICKS = 10


class BareHead:
    """Starts tracking at the ready pose. Torque acts half a tick after the encoders are read."""

    def __init__(self, rig: Rig, plant: MechanismPlant, counts_from_joint: Floats) -> None:
        assert rig.mechanism
        self.rig, self.plant, self._head = rig, plant, rig.mechanism.head
        self.ticks = new_record(TICK)
        self.controller = GazeController(rig, self.ticks)
        assert self.controller.tracker
        self.tracker = self.controller.tracker
        self._limit_nm = np.array(rig.mechanism.torque_limit_nm)
        self._speed_limit_rad_s = np.array(rig.mechanism.speed_limit_rad_s)
        self.peak_speed_share = 0.0
        """The nearest that a head joint has come to its speed limit."""
        self._counts_from_joint = counts_from_joint
        self._joint_from_counts = np.linalg.inv(self._counts_from_joint)
        self._steps = round(rig.loop.period_s / self.plant.step_s)
        self._index, self._time_s = self.ticks["index"], self.ticks["time_s"]
        self.position_rad, self.captured_s, self._speed_rad_s, self.command_nm, self.effort_nm = (
            self.ticks[name][0, rig.joint_axes]
            for name in ("position_rad", "captured_s", "speed_rad_s", "command", "effort")
        )
        self.ticks["resolution_rad"][0, rig.joint_axes] = abs(self._joint_from_counts).sum(axis=1)
        self.ticks["mode"][0, Part.GAZE] = Mode.RUN
        while self.ticks["phase"][0, Part.GAZE] != Phase.TRACKING:
            self.tick()

    def read(self) -> None:
        counts = np.rint(self._counts_from_joint.dot(self.plant.position_rad))
        self._joint_from_counts.dot(counts, self.position_rad)
        self.captured_s[:] = self.plant.time_s
        self._speed_rad_s[:] = self.plant.speed_rad_s

    def tick(self) -> None:
        plant = self.plant
        self._index[0] += 1
        self._time_s[0] = plant.time_s
        self.read()
        self.controller.control()
        np.minimum(np.maximum(self.command_nm, -self._limit_nm), self._limit_nm, out=self.effort_nm)
        self.controller.learn()
        for step in range(self._steps):
            if step == self._steps // 2:
                plant.torque_nm[:] = self.effort_nm
            plant.step()

    def run(self, seconds: float) -> Floats:
        """The true line-of-sight error over the next `seconds`."""
        errors_rad = np.zeros(max(1, round(seconds * self.rig.loop.rate_hz / SCORE_EVERY_TICKS)))
        for i in range(len(errors_rad)):
            for _ in range(SCORE_EVERY_TICKS):
                self.tick()
            errors_rad[i] = self.plant.sight_error_rad(self.ticks["target_m"][0])
            shares = (abs(self.plant.speed_rad_s) / self._speed_limit_rad_s)[self._head]
            self.peak_speed_share = max(self.peak_speed_share, shares.max())
        return errors_rad


class BareWam(BareHead):
    def __init__(self, scenario: str | Scenario, seed: int, settings: Mapping[str, Any]) -> None:
        rig = load_rig("wam")
        assert rig.mechanism
        at_ready = {"mechanism.rest_rad": rig.mechanism.ready_rad, "mechanism.path_rad": []}
        swaying = {"mechanism.carrier": "sway", "mechanism.sway.seed": seed}
        rig = change(rig, at_ready | swaying | dict(settings))
        assert rig.mechanism
        plant = MechanismPlant(rig.mechanism, WAM_PHYSICS, scenario, seed, max_step_s=rig.loop.period_s)
        super().__init__(rig, plant, MOTOR_FROM_JOINT / COUNT_RAD)
