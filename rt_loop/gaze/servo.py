"""Plain feedback with gravity compensation, on the freshest samples: it holds, unfolds and parks."""

import math

import numpy as np

from ...config.base import MAX_AXES
from ...config.rig import Rig
from ..compiler import Floats, Record, kernel
from ..kinematics.chain import CHAIN, gravity_torque, new_chain, place_links, rpy_rotation

# With a delay T, kd ≤ 0.5·I/T and kp ≤ 0.08·I/T² leave a bare inertia I about 40° of phase margin.
DAMPING_AT_DELAY, STIFFNESS_AT_DELAY = 0.5, 0.08
# The configured gains are for a loop at least this fast; a slower one counts as delay.
NOMINAL_PERIOD_S = 0.0025
INTEGRAL_SHARE = 0.04
FEEDBACK_SHARE = 0.5
# Gains that suit a long delay cannot overcome friction, so on a move a lagging joint is pushed ever harder.
PUSH_AT_DELAY, PUSH_LAG_S, PUSH_BEYOND_RAD = 0.3, 0.03, 0.02

_PER_JOINT = (
    *("kp", "kd", "ki", "push_rate_nm_s", "feedback_limit_nm", "lag_s"),
    *("reference_rad", "reference_rad_s", "error_rad", "present_rad"),
    *("gravity_nm", "integral_nm", "push_nm", "feedback_nm"),
)
SERVO = np.dtype(
    [("chain", CHAIN), ("imu_rotation", "f8", (3, 3)), ("up", "f8", (3,))]
    + [(name, "f8", (MAX_AXES,)) for name in _PER_JOINT]
)


def set_up_servo(servo: np.void, rig: Rig) -> None:
    assert rig.mechanism
    mechanism, joints = rig.mechanism, rig.joint_axes
    inertia = np.array(mechanism.inertia_kg_m2)
    lag_s = np.array(rig.link_delays_s()[joints]) + 1.5 * max(0.0, rig.loop.period_s - NOMINAL_PERIOD_S)
    kd = 1 / (1 / np.array(mechanism.servo_kd_nm_s_rad) + lag_s / (DAMPING_AT_DELAY * inertia))
    kp = (np.array(mechanism.servo_kp_nm_rad) ** -0.5 + lag_s / np.sqrt(STIFFNESS_AT_DELAY * inertia)) ** -2
    servo["kp"][joints], servo["kd"][joints] = kp, kd
    servo["ki"][joints] = INTEGRAL_SHARE * kp**2 / kd
    servo["push_rate_nm_s"][joints] = PUSH_AT_DELAY * inertia / (lag_s + PUSH_LAG_S) ** 2
    servo["feedback_limit_nm"][joints] = FEEDBACK_SHARE * np.array(mechanism.torque_limit_nm)
    servo["lag_s"][joints] = lag_s
    servo["chain"] = new_chain(mechanism)[0]
    servo["up"][2] = 1.0
    servo["imu_rotation"] = rpy_rotation(rig.devices.imu.rpy_deg) if rig.devices.imu else np.eye(3)


@kernel
def weigh(servo: Record, tick: Record) -> None:
    """Finds the gravity torque where the joints are by now, on a body that may be tilted."""
    joints = servo.chain.joints
    for j in range(joints):
        servo.present_rad[j] = tick.position_rad[j] + tick.speed_rad_s[j] * servo.lag_s[j]
    _find_up(servo, tick.imu_attitude)
    place_links(servo.chain, servo.present_rad, joints)
    gravity_torque(servo.chain, servo.up, servo.gravity_nm)


@kernel
def _find_up(servo: Record, attitude: Floats) -> None:
    x, y, z, w = attitude[0], attitude[1], attitude[2], attitude[3]
    if abs(x * x + y * y + z * z + w * w - 1) < 0.01:
        up_x, up_y, up_z = 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)
        R = servo.imu_rotation
        for i in range(3):
            servo.up[i] = R[i, 0] * up_x + R[i, 1] * up_y + R[i, 2] * up_z


@kernel
def follow(servo: Record, tick: Record, j: int, step_s: float, on_a_move: bool) -> None:
    """Commands joint `j` towards its reference, compared as of the sample's age."""
    wanted_rad_s, limit_nm = servo.reference_rad_s[j], servo.feedback_limit_nm[j]
    error_rad = servo.reference_rad[j] - wanted_rad_s * servo.lag_s[j] - tick.position_rad[j]
    error_rad_s = wanted_rad_s - tick.speed_rad_s[j]
    if on_a_move and abs(error_rad) > PUSH_BEYOND_RAD and error_rad * error_rad_s >= 0:
        servo.push_nm[j] += math.copysign(servo.push_rate_nm_s[j] * step_s, error_rad)
    elif not on_a_move or error_rad * servo.push_nm[j] < 0:
        servo.push_nm[j] *= math.exp(-step_s / (servo.lag_s[j] + PUSH_LAG_S))
    servo.push_nm[j] = _clip(servo.push_nm[j], limit_nm)
    feedback_nm = servo.kp[j] * error_rad + servo.kd[j] * error_rad_s + servo.push_nm[j]
    if abs(feedback_nm) < limit_nm:
        servo.integral_nm[j] = _clip(servo.integral_nm[j] + servo.ki[j] * error_rad * step_s, limit_nm)
    servo.error_rad[j], servo.feedback_nm[j] = error_rad, feedback_nm
    tick.reference[j] = servo.reference_rad[j]
    tick.command[j] = servo.gravity_nm[j] + _clip(servo.integral_nm[j] + feedback_nm, limit_nm)


@kernel
def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
