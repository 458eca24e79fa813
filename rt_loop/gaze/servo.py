"""Plain feedback with gravity compensation, on the freshest samples: it holds, unfolds and parks."""

import numpy as np

from ...config.base import MAX_AXES
from ...config.rig import Rig
from ..compiler import Floats, Record, kernel
from ..kinematics.chain import CHAIN, gravity_torque, new_chain, place_links, rpy_rotation
from ..kinematics.vectors import clip

# With a delay T, kd ≤ 0.5·I/T and kp ≤ 0.08·I/T² leave a bare inertia I about 40° of phase margin.
DAMPING_AT_DELAY, STIFFNESS_AT_DELAY = 0.5, 0.08
# The configured gains are for a loop at least this fast; a slower one counts as delay.
NOMINAL_PERIOD_S = 0.0025
INTEGRAL_SHARE = 0.04
FEEDBACK_SHARE = 0.5
# Gains that suit a long delay cannot overcome friction, and a steady push would end in a lurch. So a late
# joint that has to move also gets short knocks, each worth a small step, which grow while it is too slow.
KNOCK_PERIOD_S, KNOCK_SHARE, KNOCK_GROWTH_1_S = 0.06, 0.33, 40.0
KNOCKS_FROM_LAG_S, KNOCKS_FROM_RAD = 0.01, 0.15
CATCH_UP_LAGS, CATCH_UP_RAD_S, CREEP_RAD_S = 4.0, 0.3, 0.05

_PER_JOINT = (
    *("kp", "kd", "ki", "knock_growth_nm_rad", "feedback_limit_nm", "lag_s"),
    *("reference_rad", "reference_rad_s", "error_rad", "present_rad"),
    *("gravity_nm", "integral_nm", "knock_nm", "mean_rad_s", "feedback_nm"),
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
    servo["knock_growth_nm_rad"][joints] = KNOCK_GROWTH_1_S * inertia / (lag_s + KNOCK_PERIOD_S)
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
    feedback_nm = servo.kp[j] * error_rad + servo.kd[j] * error_rad_s
    if servo.lag_s[j] >= KNOCKS_FROM_LAG_S and (on_a_move or abs(error_rad) > KNOCKS_FROM_RAD):
        catch_up_rad_s = clip(error_rad / (CATCH_UP_LAGS * (servo.lag_s[j] + KNOCK_PERIOD_S)), CATCH_UP_RAD_S)
        feedback_nm += _knock(servo, tick, j, step_s, wanted_rad_s + catch_up_rad_s)
    if abs(feedback_nm) < limit_nm:
        servo.integral_nm[j] = clip(servo.integral_nm[j] + servo.ki[j] * error_rad * step_s, limit_nm)
    servo.error_rad[j], servo.feedback_nm[j] = error_rad, feedback_nm
    tick.reference[j] = servo.reference_rad[j]
    tick.command[j] = servo.gravity_nm[j] + clip(servo.integral_nm[j] + feedback_nm, limit_nm)


@kernel
def _knock(servo: Record, tick: Record, j: int, step_s: float, wanted_rad_s: float) -> float:
    """Judged by the size of the speed, not its sign, so that an oscillation weakens the knocks."""
    servo.mean_rad_s[j] += (
        (abs(tick.speed_rad_s[j]) - servo.mean_rad_s[j]) * step_s / (KNOCK_PERIOD_S + step_s)
    )
    growth_nm = servo.knock_growth_nm_rad[j] * (abs(wanted_rad_s) - servo.mean_rad_s[j]) * step_s
    servo.knock_nm[j] = min(max(servo.knock_nm[j] + growth_nm, 0.0), servo.feedback_limit_nm[j])
    if tick.time_s % KNOCK_PERIOD_S > KNOCK_SHARE * KNOCK_PERIOD_S:
        return 0.0
    return servo.knock_nm[j] * clip(wanted_rad_s / CREEP_RAD_S, 1.0)
