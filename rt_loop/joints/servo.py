"""Plain feedback with gravity compensation, on the freshest samples: it holds, unfolds and parks."""

import numpy as np

from ...config.base import MAX_AXES
from ...config.mechanism import Mechanism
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
# A joint rings if its feedback swings from this share of its limit one way to as much the other, so soon.
RINGING_SHARE, RINGING_FILTER_S, RINGING_S = 0.5, 0.015, 0.08
# Knocks of a share of one joint's limit may swing another's feedback by this many times that share.
SHAKE = 2.5
# The link is then later than stated. Much more than this would count as lost feedback.
UNSTATED_LAG_S = 0.02

_GAINS = [(name, "f8", (MAX_AXES,)) for name in ("kp", "kd", "ki", "knock_growth_nm_rad", "lag_s")]
_PER_JOINT = (
    *("feedback_limit_nm", "reference_rad", "reference_rad_s", "error_rad", "present_rad"),
    *("gravity_nm", "integral_nm", "knock_nm", "mean_rad_s", "feedback_nm", "swing", "last_swing", "swung_s"),
)
SERVO = np.dtype(
    [("chain", CHAIN), ("imu_rotation", "f8", (3, 3)), ("up", "f8", (3,))]
    + [*_GAINS, ("usual_gains", _GAINS), ("wary_gains", _GAINS)]
    + [(name, "f8", (MAX_AXES,)) for name in _PER_JOINT]
)


def set_up_servo(servo: np.void, rig: Rig) -> None:
    assert rig.mechanism
    mechanism, joints = rig.mechanism, rig.joint_axes
    lag_s = np.array(rig.link_delays_s()[joints]) + 1.5 * max(0.0, rig.loop.period_s - NOMINAL_PERIOD_S)
    for gains in (servo, servo["usual_gains"]):
        _set_gains(gains, mechanism, lag_s)
    _set_gains(servo["wary_gains"], mechanism, lag_s + UNSTATED_LAG_S)
    servo["feedback_limit_nm"][joints] = FEEDBACK_SHARE * np.array(mechanism.torque_limit_nm)
    servo["chain"] = new_chain(mechanism)[0]
    servo["up"][2] = 1.0
    servo["imu_rotation"] = rpy_rotation(rig.devices.imu.rpy_deg) if rig.devices.imu else np.eye(3)


def _set_gains(gains: np.void, mechanism: Mechanism, lag_s: Floats) -> None:
    inertia, joints = np.array(mechanism.inertia_kg_m2), slice(mechanism.joints)
    kd = 1 / (1 / np.array(mechanism.servo_kd_nm_s_rad) + lag_s / (DAMPING_AT_DELAY * inertia))
    kp = (np.array(mechanism.servo_kp_nm_rad) ** -0.5 + lag_s / np.sqrt(STIFFNESS_AT_DELAY * inertia)) ** -2
    gains["kp"][joints], gains["kd"][joints] = kp, kd
    gains["ki"][joints] = INTEGRAL_SHARE * kp**2 / kd
    gains["knock_growth_nm_rad"][joints] = KNOCK_GROWTH_1_S * inertia / (lag_s + KNOCK_PERIOD_S)
    gains["lag_s"][joints] = lag_s


@kernel
def use_gains(servo: Record, gains: Record) -> None:
    for j in range(servo.chain.joints):
        servo.kp[j], servo.kd[j], servo.ki[j] = gains.kp[j], gains.kd[j], gains.ki[j]
        servo.knock_growth_nm_rad[j], servo.lag_s[j] = gains.knock_growth_nm_rad[j], gains.lag_s[j]


@kernel
def rings(servo: Record, tick: Record, j: int, step_s: float) -> bool:
    """Knocks swing a joint's torque on purpose, and shake the other joints too."""
    share = clip(servo.feedback_nm[j] / servo.feedback_limit_nm[j], 1.0)
    servo.swing[j] += (share - servo.swing[j]) * step_s / (RINGING_FILTER_S + step_s)
    if abs(servo.swing[j]) < RINGING_SHARE or servo.lag_s[j] >= KNOCKS_FROM_LAG_S:
        return False
    for k in range(servo.chain.joints):
        if abs(servo.swing[j]) < RINGING_SHARE + SHAKE * servo.knock_nm[k] / servo.feedback_limit_nm[k]:
            return False
    has_turned = servo.swing[j] * servo.last_swing[j] < 0 and tick.time_s - servo.swung_s[j] < RINGING_S
    servo.last_swing[j], servo.swung_s[j] = servo.swing[j], tick.time_s
    return has_turned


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
