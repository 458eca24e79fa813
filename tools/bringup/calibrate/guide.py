"""Leads every joint through poses, with the servo that unfolds and parks it and all its guards."""

from collections.abc import Callable

import numpy as np

from ....config.load import change
from ....config.mechanism import Mechanism
from ....rt_loop.compiler import Floats
from ....rt_loop.gaze.controller import GazeController
from ....rt_loop.tick import Part
from ..station import Station

LIMIT_MARGIN_RAD = 0.1


def inner_limits(mechanism: Mechanism, reach_rad: Floats | float = 0.0) -> tuple[Floats, Floats]:
    """Where a joint may be sent, if it is then to move by `reach_rad` either way."""
    low, high = np.array([mechanism.position_min_rad, mechanism.position_max_rad])
    margin_rad = np.minimum(LIMIT_MARGIN_RAD + reach_rad, (high - low) / 2)
    return low + margin_rad, high - margin_rad


class Guide(GazeController):
    """Takes the place of the station's gaze controller. Build it before arming."""

    def __init__(self, station: Station) -> None:
        rig = change(station.rig, {"mechanism.head_axes": 0, "mechanism.carrier": "hold"})
        super().__init__(rig, station.ticks)
        self._station, self._command = station, station.ticks["command"][0, rig.joint_axes]
        self.push = np.zeros(rig.joint_axes.stop)
        """Added to the servo's effort while it holds a pose."""
        station.loop.pilot.controllers[Part.GAZE] = self

    def control(self) -> None:
        super().control()
        if self.joints.has_arrived:
            self._command += self.push

    def move_to(
        self, pose_rad: Floats, speed_rad_s: float = np.inf, each_tick: Callable[[], object] | None = None
    ) -> None:
        """As `JointController.move_to`, but returns only once the joints are there."""
        self.wait()
        self.joints.move_to(pose_rad, speed_rad_s)
        self.wait(each_tick)

    def wait(self, each_tick: Callable[[], object] | None = None) -> None:
        """Until the present move ends. A joint that jams ends it with a fault."""
        while not self.joints.has_arrived:
            self._station.step()
            if each_tick:
                each_tick()
