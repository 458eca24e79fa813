"""The loop inside a servo that takes speeds: a PI on its own encoder sets the duty of a DC motor."""

import math
from dataclasses import dataclass

from ....config.mechanism import Mechanism
from .shaft import clamp

SPEED_FILTER_S = 0.006
QUICKEST_S = 0.03
"""A loop around play and flex can be no quicker. A servo that is must sense its motor, or be a stepper."""
LONGEST_STEP_S = 0.005
"""After a longer pause the drive has been off, and the loop starts afresh."""


@dataclass
class SpeedLoop:
    """Everything is at the servo's horn. Its maker chose the gains for this motor, without friction."""

    stall_nm: float
    no_load_rad_s: float
    lag_s: float
    inertia_kg_m2: float
    goal_rad_s: float = 0.0
    duty: float = 0.0
    _wound: float = 0.0
    _speed_rad_s: float = 0.0
    _angle_rad: float = 0.0
    _time_s: float = -math.inf

    @property
    def inferred_load(self) -> float:
        """As a share of the stall torque. It goes by the encoder, not by the truth."""
        return self.duty - self._speed_rad_s / self.no_load_rad_s

    def torque_nm(
        self, goal_rad_s: float, angle_rad: float, rotor_rad_s: float, most_duty: float, now_s: float
    ) -> float:
        """`angle_rad` is the encoder's, and `rotor_rad_s` the speed that makes the back EMF."""
        dt, moved_rad = now_s - self._time_s, angle_rad - self._angle_rad
        if self.lag_s < QUICKEST_S:
            moved_rad = rotor_rad_s * dt
        if dt > LONGEST_STEP_S:
            self._wound = self._speed_rad_s = dt = moved_rad = 0.0
        self.goal_rad_s, self._time_s, self._angle_rad = goal_rad_s, now_s, angle_rad
        self._speed_rad_s += (moved_rad - self._speed_rad_s * dt) / (SPEED_FILTER_S + dt)
        self._wound += (goal_rad_s * dt - moved_rad) / (self.no_load_rad_s * self.lag_s)
        self._wound = clamp(self._wound, -most_duty, most_duty)
        pushed = (
            self.inertia_kg_m2
            / (self.stall_nm * max(self.lag_s, QUICKEST_S))
            * (goal_rad_s - self._speed_rad_s)
        )
        self.duty = clamp(self._wound + pushed, -most_duty, most_duty)
        return self.stall_nm * (self.duty - rotor_rad_s / self.no_load_rad_s)


def speed_loop(
    mechanism: Mechanism, joint: int, ratio: float, stall_nm: float, no_load_rad_s: float
) -> SpeedLoop:
    inertia_kg_m2 = mechanism.inertia_kg_m2[joint] / ratio**2
    return SpeedLoop(stall_nm, no_load_rad_s, mechanism.servo_lags_s[joint], inertia_kg_m2)
