"""What an IMU on a moving body measures, errors included. The figures are those of a VN-100 class unit."""

import math
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np
from scipy.spatial.transform import Rotation

from ....config.devices.imu import ImuSection
from ....rt_loop.compiler import Floats, bind, kernel
from ....rt_loop.kinematics.vectors import ZERO, Vector, add, cross, dot, store, vector
from ....rt_loop.state import Box, State
from ..mechanism_physics import GRAVITY_M_S2

RATE_NOISE_RAD_S = 0.9e-3
ACCELERATION_NOISE_M_S2 = 0.02
ATTITUDE_NOISE_RAD = 0.1e-3
RATE_BIAS_RAD_S = math.radians(10) / 3600
ANGLE_WALK_RAD_SQRT_S = math.radians(0.0035)
TILT_WANDER_RAD = math.radians(0.1)
TILT_WANDER_S = 20.0
TILT_SMOOTHING_S = 1.0
# A real unit, besides.
MISALIGNMENT_RAD = math.radians(0.5)
FILTER_LAG_S = (0.0005, 0.003)
VIBRATION_HZ, VIBRATION_RAD_S, VIBRATION_M_S2 = (40.0, 150.0), (0.002, 0.01), (0.1, 0.5)
LEANING_S = 30.0
"""Its filter takes an acceleration that lasts this long for gravity."""
DRAWS = 12

Quaternion: TypeAlias = tuple[Vector, float]
Triple = Annotated[Floats, 3]


class Reading(NamedTuple):
    """In the IMU's forward-left-up axes."""

    attitude_wxyz: list[float]
    rate_rad_s: list[float]
    acceleration_m_s2: list[float]


class Imu(State):
    step_s: float
    noise_scale: float
    lag_s: float
    leaning_per_s: float
    lever_m: Triple
    stated_xyzw: Annotated[Floats, 4]
    mounted_xyzw: Annotated[Floats, 4]
    bias_rad_s: Triple
    vibration_rad_s: Triple
    vibration_m_s2: Triple
    vibration_hz: Triple
    # The last three poses of the body, oldest first: the IMU's position, and the body's attitude.
    has_moved: bool
    position_m: Annotated[Floats, 3, 3]
    body_xyzw: Annotated[Floats, 3, 4]
    moved_s: float
    read_s: float
    drift_rad: Triple
    wander_rad: Triple
    lean_rad: Triple
    error_rad: Triple
    reading: Annotated[Floats, 10]


@kernel
def _quaternion(xyzw: Floats) -> Quaternion:
    return vector(xyzw), xyzw[3]


@kernel
def _times(a: Quaternion, b: Quaternion) -> Quaternion:
    return add(add(cross(a[0], b[0]), a[0], b[1]), b[0], a[1]), a[1] * b[1] - dot(a[0], b[0])


@kernel
def _inverse(q: Quaternion) -> Quaternion:
    return add(ZERO, q[0], -1.0), q[1]


@kernel
def _apply(q: Quaternion, v: Vector) -> Vector:
    return _times(_times(q, (v, 0.0)), _inverse(q))[0]


@kernel
def _exp(turn: Vector) -> Quaternion:
    angle = math.sqrt(dot(turn, turn))
    return add(ZERO, turn, math.sin(angle / 2) / angle if angle else 0.5), math.cos(angle / 2)


@kernel
def _log(q: Quaternion) -> Vector:
    sine = math.sqrt(dot(q[0], q[0]))
    return add(ZERO, q[0], 2 * math.atan(sine / q[1]) / sine if sine else 0.0)


@kernel
def _move(imus: Box[Imu], time_s: float, position_m: Floats, xyzw: Floats) -> None:
    imu = imus[0]
    at_m = add(vector(position_m), _apply(_quaternion(xyzw), vector(imu.lever_m)), 1.0)
    for k in range(3):
        is_new = k == 2 or not imu.has_moved
        store(imu.position_m[k], at_m if is_new else vector(imu.position_m[k + 1]))
        for i in range(4):
            imu.body_xyzw[k, i] = xyzw[i] if is_new else imu.body_xyzw[k + 1, i]
    imu.has_moved, imu.moved_s = True, time_s


@kernel
def _body_at(imu: Imu, time_s: float) -> tuple[Quaternion, Vector]:
    """Attitude and rate, on the parabola through the last three poses."""
    q0, q1, q2 = _quaternion(imu.body_xyzw[0]), _quaternion(imu.body_xyzw[1]), _quaternion(imu.body_xyzw[2])
    after, steps = _log(_times(_inverse(q1), q2)), (time_s - imu.moved_s) / imu.step_s
    change = add(after, _log(_times(_inverse(q0), q1)), -1.0)
    turn = add(ZERO, add(after, change, (steps + 1) / 2), steps)
    return _times(q2, _exp(turn)), add(ZERO, add(after, change, steps + 0.5), 1 / imu.step_s)


@kernel
def _wander(imu: Imu, elapsed_s: float, draws: Floats, acceleration: Vector) -> None:
    """Roll and pitch wander about the truth, and heading drifts away."""
    kept = math.exp(-elapsed_s / TILT_WANDER_S)
    leaning = acceleration[1] / GRAVITY_M_S2, -acceleration[0] / GRAVITY_M_S2
    for i in range(2):
        imu.wander_rad[i] = kept * imu.wander_rad[i] + TILT_WANDER_RAD * math.sqrt(1 - kept**2) * draws[i]
        imu.lean_rad[i] += (leaning[i] - imu.lean_rad[i]) * elapsed_s * imu.leaning_per_s
        # The unit's filter leans on its gyros in the short run, so its error changes smoothly.
        gap_rad = imu.wander_rad[i] + imu.lean_rad[i] - imu.drift_rad[i]
        imu.drift_rad[i] -= gap_rad * math.expm1(-elapsed_s / TILT_SMOOTHING_S)
    imu.drift_rad[2] += (
        imu.bias_rad_s[2] * elapsed_s + ANGLE_WALK_RAD_SQRT_S * math.sqrt(elapsed_s) * draws[2]
    )


@kernel
def _read(imus: Box[Imu], time_s: float, draws: Floats) -> None:
    imu, mounted = imus[0], _quaternion(imus[0].mounted_xyzw)
    for i in range(DRAWS):
        draws[i] *= imu.noise_scale
    body, rate = _body_at(imu, time_s - imu.lag_s)
    p0, p1, p2 = vector(imu.position_m[0]), vector(imu.position_m[1]), vector(imu.position_m[2])
    acceleration = add(ZERO, add(add(p2, p1, -2.0), p0, 1.0), imu.step_s**-2)
    _wander(imu, time_s - imu.read_s, draws[9:], acceleration)
    imu.read_s, attitude = time_s, _times(body, mounted)
    measured = _times(_exp(add(vector(imu.drift_rad), vector(draws), ATTITUDE_NOISE_RAD)), attitude)
    rate = _apply(_inverse(mounted), rate)
    force = _apply(_inverse(attitude), add(acceleration, (0.0, 0.0, GRAVITY_M_S2), 1.0))
    imu.reading[0] = measured[1]
    for i in range(3):
        shake = math.sin(math.tau * imu.vibration_hz[i] * time_s)
        imu.reading[1 + i] = measured[0][i]
        imu.reading[4 + i] = rate[i] + imu.bias_rad_s[i] + RATE_NOISE_RAD_S * draws[3 + i]
        imu.reading[4 + i] += imu.vibration_rad_s[i] * shake
        imu.reading[7 + i] = force[i] + ACCELERATION_NOISE_M_S2 * draws[6 + i] + imu.vibration_m_s2[i] * shake
    believed = _times(measured, _inverse(_quaternion(imu.stated_xyzw)))
    store(imu.error_rad, _log(_times(believed, _inverse(_body_at(imu, time_s)[0]))))


class InertialSensor:
    """Follows the body through `move`."""

    def __init__(
        self, mounting: ImuSection, step_s: float, seed: int, noise_scale: float = 1.0, is_real: bool = False
    ) -> None:
        imus, self._random = Imu.new(), np.random.default_rng([seed, int.from_bytes(b"imu")])
        imu, turn = imus[0], Rotation.from_euler("xyz", mounting.rpy_deg, degrees=True)
        imu.step_s, imu.noise_scale, imu.lever_m[:] = step_s, noise_scale, mounting.position_m
        imu.bias_rad_s[:] = noise_scale * self._random.normal(0, RATE_BIAS_RAD_S, 3)
        imu.stated_xyzw[:] = turn.as_quat()
        if is_real:
            random = np.random.default_rng([seed, *b"real imu"])
            about = random.standard_normal(3)
            turn *= Rotation.from_rotvec(noise_scale * MISALIGNMENT_RAD * about / np.linalg.norm(about))
            imu.lag_s, imu.leaning_per_s = (
                noise_scale * random.uniform(*FILTER_LAG_S),
                noise_scale / LEANING_S,
            )
            imu.vibration_hz[:] = random.uniform(*VIBRATION_HZ, 3)
            imu.vibration_rad_s[:] = noise_scale * random.uniform(*VIBRATION_RAD_S, 3)
            imu.vibration_m_s2[:] = noise_scale * random.uniform(*VIBRATION_M_S2, 3)
        imu.mounted_xyzw[:] = turn.as_quat()
        self.mounting, self.attitude_error_rad = turn, imu.error_rad
        """Of the body's attitude by the last reading, as a rotation vector in the world."""
        self.move = bind(_move, imus)
        """Takes the time, and the body's pose one step after the last. Before, the body has stood still."""
        self._read, self._reading = bind(_read, imus), imu.reading

    def read(self, time_s: float) -> Reading:
        """At a time within a step of the last pose."""
        self._read(time_s, self._random.standard_normal(DRAWS))
        values = self._reading.tolist()
        return Reading(values[:4], values[4:7], values[7:])
