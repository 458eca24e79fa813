"""What an IMU on a moving body measures, errors included. The figures are those of a VN-100 class unit."""

import math
from collections import deque
from typing import Any, NamedTuple

import mujoco
import numpy as np

from ....config.devices.imu import ImuSection
from ....rt_loop.compiler import Floats
from ..mechanism_model import GRAVITY_M_S2

mj: Any = mujoco

RATE_NOISE_RAD_S = 0.9e-3
ACCELERATION_NOISE_M_S2 = 0.02
ATTITUDE_NOISE_RAD = 0.1e-3
RATE_BIAS_RAD_S = math.radians(10) / 3600
ANGLE_WALK_RAD_SQRT_S = math.radians(0.0035)
TILT_WANDER_RAD = math.radians(0.1)
TILT_WANDER_S = 20.0
TILT_SMOOTHING_S = 1.0
_NOISE = np.repeat([ATTITUDE_NOISE_RAD, RATE_NOISE_RAD_S, ACCELERATION_NOISE_M_S2, 1.0], 3)
_UP_M_S2 = np.array([0.0, 0.0, GRAVITY_M_S2])
_WXYZ = np.array([3, 0, 1, 2])


class Reading(NamedTuple):
    """In the IMU's forward-left-up axes."""

    attitude_wxyz: list[float]
    rate_rad_s: list[float]
    acceleration_m_s2: list[float]


class InertialSensor:
    """Follows the body through `move`. Roll and pitch wander about the truth, and heading drifts away."""

    def __init__(self, mounting: ImuSection, step_s: float, seed: int, noise_scale: float = 1.0) -> None:
        self.attitude_error_rad = np.zeros(3)
        """Of the last reading, as a rotation vector in the world."""
        self._step_s, self._noise_scale = step_s, noise_scale
        self._random = np.random.default_rng([seed, int.from_bytes(b"imu")])
        self._bias_rad_s = noise_scale * self._random.normal(0, RATE_BIAS_RAD_S, 3)
        self._roll_rad = self._pitch_rad = self._heading_rad = 0.0
        self._roll_goal_rad = self._pitch_goal_rad = 0.0
        self._position_m, self._turn = np.array(mounting.position_m, float), np.empty(4)
        mj.mju_euler2Quat(self._turn, np.radians(mounting.rpy_deg), "XYZ")
        self._poses: deque[tuple[Floats, Floats]] = deque(maxlen=3)
        self._moved_s = self._read_s = 0.0

    def move(self, time_s: float, position_m: Floats, attitude_xyzw: Floats) -> None:
        """The body's pose, one step after the last. Before the first call it has stood still."""
        body, arm_m, attitude = attitude_xyzw[_WXYZ], np.empty(3), np.empty(4)
        mj.mju_rotVecQuat(arm_m, self._position_m, body)
        mj.mju_mulQuat(attitude, body, self._turn)
        self._poses.extend([(position_m + arm_m, attitude)] * (1 if self._poses else 3))
        self._moved_s = time_s

    def read(self, time_s: float) -> Reading:
        """At a time within a step of the last pose."""
        attitude, rate_rad_s, acceleration_m_s2 = self._truth(time_s - self._moved_s)
        noise = self._random.standard_normal(len(_NOISE)) * _NOISE * self._noise_scale
        self._wander(time_s - self._read_s, *noise[9:].tolist())
        self._read_s = time_s
        self.attitude_error_rad = noise[:3] + np.array((self._roll_rad, self._pitch_rad, self._heading_rad))
        error, measured = np.array([1.0, 0.0, 0.0, 0.0]), np.empty(4)
        mj.mju_quatIntegrate(error, self.attitude_error_rad, 1.0)
        mj.mju_mulQuat(measured, error, attitude)
        rate_rad_s += self._bias_rad_s + noise[3:6]
        return Reading(measured.tolist(), rate_rad_s.tolist(), (acceleration_m_s2 + noise[6:9]).tolist())

    def _truth(self, ahead_s: float) -> tuple[Floats, Floats, Floats]:
        """Carries the parabola through the last three poses a little further."""
        (p0, q0), (p1, q1), (p2, q2) = self._poses
        step_s, before, after, force = self._step_s, np.empty(3), np.empty(3), np.empty(3)
        mj.mju_subQuat(before, q1, q0)
        mj.mju_subQuat(after, q2, q1)
        steps, change = ahead_s / step_s, after - before
        attitude, inverse = q2.copy(), np.empty(4)
        mj.mju_quatIntegrate(attitude, after + change * ((steps + 1) / 2), steps)
        mj.mju_negQuat(inverse, attitude)
        mj.mju_rotVecQuat(force, (p2 - p1 - p1 + p0) / step_s**2 + _UP_M_S2, inverse)
        return attitude, (after + change * (steps + 0.5)) / step_s, force

    def _wander(self, elapsed_s: float, roll_draw: float, pitch_draw: float, heading_draw: float) -> None:
        kept = math.exp(-elapsed_s / TILT_WANDER_S)
        fresh_rad = TILT_WANDER_RAD * math.sqrt(1 - kept**2)
        self._roll_goal_rad = kept * self._roll_goal_rad + fresh_rad * roll_draw
        self._pitch_goal_rad = kept * self._pitch_goal_rad + fresh_rad * pitch_draw
        # The unit's filter leans on its gyros in the short run, so its error changes smoothly.
        gain = -math.expm1(-elapsed_s / TILT_SMOOTHING_S)
        self._roll_rad += gain * (self._roll_goal_rad - self._roll_rad)
        self._pitch_rad += gain * (self._pitch_goal_rad - self._pitch_rad)
        walk_rad = ANGLE_WALK_RAD_SQRT_S * math.sqrt(elapsed_s) * heading_draw
        self._heading_rad += self._bias_rad_s.item(2) * elapsed_s + walk_rad
