"""Leads every joint through poses, with the servo that unfolds and parks it and all its guards."""

from collections.abc import Callable

import numpy as np

from ....config.load import change
from ....config.mechanism import Mechanism
from ....rt_loop.compiler import Floats
from ....rt_loop.gaze.controller import GazeController
from ....rt_loop.joints.motion import BRAKING_S
from ....rt_loop.joints.path import set_up_route
from ....rt_loop.tick import Mode, Part, Phase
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
        assert rig.mechanism
        super().__init__(rig, station.ticks)
        self._station, self._joints = station, rig.joint_axes
        self._mechanism, self._is_off_route = rig.mechanism, False
        self._mode, self._command_nm = station.ticks["mode"][0], station.ticks["command"][0, self._joints]
        self.push_nm = np.zeros(self._joints.stop)
        """Added to the servo's torque while it holds a pose."""
        station.loop.pilot.controllers[Part.GAZE] = self

    def control(self) -> None:
        if self._is_off_route and self._mode[Part.GAZE] != Mode.RUN:
            # Whatever ends the run, parking takes the rig file's path at the rig file's speed.
            set_up_route(self._journey[0]["route"], self._mechanism)
            self._is_off_route = False
        super().control()
        if self.has_arrived:
            self._command_nm += self.push_nm
            # Feedback that swings against a push is not ringing.
            self._journey[0]["servo"]["last_swing"][self._joints][self.push_nm != 0] = 0.0

    @property
    def has_arrived(self) -> bool:
        return self._phase[0] == Phase.TRACKING

    def move_to(
        self, pose_rad: Floats, speed_rad_s: float = np.inf, each_tick: Callable[[], object] | None = None
    ) -> None:
        """In a straight line, never faster than the rig unfolds."""
        self.wait()
        journey = self._journey[0]
        route, self._is_off_route = journey["route"], True
        route["poses"], route["pose_rad"][:2, self._joints] = 2, pose_rad
        route["speed_rad_s"] = min(speed_rad_s, self._mechanism.move_speed_rad_s)
        # A journey that has finished braking sets off along its route.
        journey["phase"], journey["timer_s"] = Phase.BRAKING, BRAKING_S
        self.wait(each_tick)

    def wait(self, each_tick: Callable[[], object] | None = None) -> None:
        """Until the present move ends. A joint that jams ends it with a fault."""
        while not self.has_arrived:
            self._station.step()
            if each_tick:
                each_tick()
