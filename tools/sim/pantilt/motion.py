"""Motion of the body that carries a pan-tilt: generated, or played from a recording."""

from typing import Any, Protocol

import mujoco
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import butter, sosfiltfilt
from scipy.spatial.transform import Rotation

from ....rt_loop.compiler import Floats
from ....rt_loop.joints.sway import FADE_IN_S, draw_sines
from .motion_file import MotionLog

mj: Any = mujoco

SWAY_RMS_RAD = (0.06, 0.10, 0.10)
"""Roll, pitch and yaw. A locked head is then off by about as much as a locked wrist on the swaying WAM."""
TURN_ROUND_S = 1.0
SHAKE_ABOVE_HZ = 1.0
"""Slower acceleration is mostly gravity and bias, which twice integrated would carry the body away."""


class BodyMotion(Protocol):
    def poses(self, times_s: Floats) -> tuple[Floats, Floats]:
        """A position and an attitude (x, y, z, w) for each time. At 0 the body is level and still."""
        ...


class GeneratedMotion:
    def __init__(self, seed: int, rms_rad: tuple[float, float, float] = SWAY_RMS_RAD) -> None:
        self._amplitude, self._frequency_rad_s, self._phase = draw_sines(rms_rad, seed)

    def poses(self, times_s: Floats) -> tuple[Floats, Floats]:
        sines = np.sin(times_s[:, None, None] * self._frequency_rad_s + self._phase)
        u = np.clip(times_s / FADE_IN_S, 0, 1)[:, None]
        angles_rad = u**3 * (10 - 15 * u + 6 * u**2) * (self._amplitude * sines).sum(axis=2)
        return np.zeros((len(times_s), 3)), Rotation.from_euler("xyz", angles_rad).as_quat()


class RecordedMotion:
    """Plays a log forwards, then backwards, and so on, slowing to a stop at each end.

    The rates stay as recorded, yet no net turn or gyro bias adds up from one pass to the next.
    """

    def __init__(self, log: MotionLog) -> None:
        self._length_s = log.period_s * (len(log.rate_rad_s) - 1)
        times_s = np.linspace(0, self._length_s, len(log.rate_rad_s))
        attitudes = _integrate(
            np.diff(CubicSpline(times_s, log.rate_rad_s).antiderivative()(times_s), axis=0)
        )
        positions_m = np.zeros((len(times_s), 3))
        if log.acceleration_m_s2 is not None and 4 * SHAKE_ABOVE_HZ * log.period_s < 1:
            positions_m = _shake_m(Rotation.from_quat(attitudes).apply(log.acceleration_m_s2), log.period_s)
        self._path = CubicSpline(times_s, np.hstack([positions_m, attitudes]))

    def poses(self, times_s: Floats) -> tuple[Floats, Floats]:
        position_m, attitude = np.hsplit(self._path(there_and_back_s(times_s, self._length_s)), [3])
        return position_m, attitude / np.linalg.norm(attitude, axis=1, keepdims=True)


def there_and_back_s(times_s: Floats, length_s: float) -> Floats:
    """The place in a recording at each time."""
    ramp_s = min(TURN_ROUND_S, length_s / 4)
    pass_s = length_s + ramp_s
    along_s = pass_s - np.abs(times_s % (2 * pass_s) - pass_s)
    return _eased(along_s, ramp_s) - _eased(along_s - length_s, ramp_s)


def _eased(times_s: Floats, ramp_s: float) -> Floats:
    """The integral of a speed that rises smoothly from 0 to 1 over the ramp."""
    u = np.clip(times_s / ramp_s, 0, 1)
    return ramp_s * (u**3 - u**4 / 2) + np.maximum(times_s - ramp_s, 0)


def _integrate(turns_rad: Floats) -> Floats:
    attitudes, attitude = np.empty((len(turns_rad) + 1, 4)), np.array([1.0, 0.0, 0.0, 0.0])
    attitudes[0] = attitude
    for row, turn_rad in enumerate(np.ascontiguousarray(turns_rad), 1):
        mj.mju_quatIntegrate(attitude, turn_rad, 1.0)
        attitudes[row] = attitude
    return np.roll(attitudes, -1, axis=1)


def _shake_m(acceleration_m_s2: Floats, period_s: float) -> Floats:
    high_pass = butter(2, SHAKE_ABOVE_HZ, "highpass", fs=1 / period_s, output="sos")

    def fast_part(signal: Floats) -> Floats:
        return sosfiltfilt(high_pass, signal, axis=0, padtype="even", padlen=len(signal) - 1)

    speed_m_s = fast_part(np.cumsum(fast_part(acceleration_m_s2), axis=0) * period_s)
    position_m = fast_part((np.cumsum(speed_m_s, axis=0) - speed_m_s) * period_s)
    return position_m - position_m[0]
