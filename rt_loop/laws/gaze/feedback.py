"""Plain feedback on the late error, over gravity from the rig file and the torque that held the head."""

import math
from enum import IntEnum

import numpy as np

from ....config.gaze import Gaze
from ....config.mechanism import Mechanism
from ...body.mount import UP
from ...compiler import Boxed, Floats, Record, kernel, new_record
from ...kinematics.chain import GRAVITY_M_S2
from ...kinematics.vectors import ZERO, add, clip, vector
from .head import per_axis, scalars
from .rigid import RIGID, RIGID_WORK, configured_parameters, newton_euler

# Found by search. With T the loop's whole lag and J the joint's inertia in its present pose,
# a row holds T in ms, kp T²/J, kd T/J, ki T³/J, and the velocity feedforward over J in 1/s.
PID_SCHEDULE = (
    (4.0, 0.14, 0.42, 0.014, 29.2),
    (24.0, 0.558, 0.813, 0.108, 20.8),
    (54.0, 0.838, 1.33, 0.0693, 25.1),
    (104.0, 1.2, 1.43, 0.142, 25.0),
    (254.0, 1.55, 1.84, 0.16, 22.6),
)
PD_SCHEDULE = (
    (4.0, 0.14, 0.42, 0.0, 0.0),
    (24.0, 0.6, 0.813, 0.0, 0.0),
    (104.0, 1.54, 0.794, 0.0, 0.0),
    (254.0, 1.13, 1.85, 0.0, 0.0),
)
FALLBACK_SHARE = 0.5
"""A learner hands over to `pid` at this share of its gains: 6 dB more margin than `pid` itself has."""
FEL_SHARE = 0.75
"""`pd` leans on dry friction for damping. `fel` cancels that friction, so it takes this much of `pid`."""
FALLBACK_SCHEDULE = tuple(
    (lag_ms, FALLBACK_SHARE * kp, FALLBACK_SHARE * kd, FALLBACK_SHARE * ki, kv)
    for lag_ms, kp, kd, ki, kv in PID_SCHEDULE
)
FEL_SCHEDULE = tuple(
    (lag_ms, FEL_SHARE * kp, FEL_SHARE * kd, 0.0, 0.0) for lag_ms, kp, kd, *_ in PID_SCHEDULE
)
SCHEDULES = {"pid": PID_SCHEDULE, "fel": FEL_SCHEDULE, "fel-momentum": FEL_SCHEDULE}
DRIVE_LAG_S = 0.002
ROLL, ROLL_SHARE = 2, 0.5
"""A third axis only levels the horizon. It is light and the first to go unstable, so it gets less gain."""
RATE_FILTER_SHARE = 0.1
"""The error's rate is smoothed over this share of the lag."""
POSES_PER_TURN = 12
HOLDING_MEMORY_S = 1.0
HOLDING_LIMIT_SHARE = 0.6

FEEDBACK = np.dtype(
    [
        ("rigid", RIGID_WORK),
        ("parameters", "f8", (RIGID,)),
        *scalars("rate_filter_s kp kd ki kv"),
        *per_axis("least_link_inertia gravity holding last_error error_rate correction"),
    ]
)


class Integral(IntEnum):
    """What becomes of the holding torque."""

    FIXED = 0
    INTEGRATES = 1
    SHADOWS = 2
    """It follows the mean effort of another law, ready to take over."""


@kernel
def _find_least_inertia(feedbacks: Boxed, heads: Boxed) -> None:
    law, head = feedbacks[0], heads[0]
    for k in range(POSES_PER_TURN**2):
        q = 0.0, math.tau * (k // POSES_PER_TURN) / POSES_PER_TURN, math.tau * k / POSES_PER_TURN
        newton_euler(law.rigid, head.optics, law.parameters[:], (ZERO, ZERO, ZERO), q, ZERO, ZERO)
        for j in range(head.axes):
            inertia = law.rigid.mass_matrix[j, j]
            law.least_link_inertia[j] = min(law.least_link_inertia[j], inertia) if k else inertia


def new_feedback(mechanism: Mechanism, head: Boxed) -> Boxed:
    feedback = new_record(FEEDBACK)
    feedback["parameters"] = configured_parameters(mechanism)
    _find_least_inertia(feedback, head)
    return feedback


def loop_lag_s(head: Boxed) -> float:
    return float(head["delay_s"][0] + head["period_s"][0]) + DRIVE_LAG_S


def scheduled(lag_s: float, schedule: tuple[tuple[float, ...], ...]) -> Floats:
    """The row of a schedule for this lag, interpolated on a logarithmic scale."""
    lags_ms, *columns = np.transpose(schedule)
    return np.array([np.interp(math.log(1e3 * lag_s), np.log(lags_ms), column) for column in columns])


def set_gains(feedback: Boxed, head: Boxed, gaze: Gaze, fallen_back: bool) -> None:
    """The gains are kept per unit of inertia."""
    T = loop_lag_s(head)
    kp, kd, ki, kv = scheduled(T, FALLBACK_SCHEDULE if fallen_back else SCHEDULES.get(gaze.law, PD_SCHEDULE))
    feedback["kp"] = gaze.kp_scale * kp / T**2
    feedback["kd"] = gaze.kd_scale * kd / T
    feedback["ki"] = gaze.ki_scale * ki / T**3
    feedback["kv"] = gaze.feedforward_scale * kv
    feedback["rate_filter_s"] = RATE_FILTER_SHARE * T


@kernel
def joint_inertia(law: Record, head: Record, j: int) -> float:
    """In the pose that `plain_feedback` last saw."""
    return head.inertia[j] + max(law.rigid.mass_matrix[j, j] - law.least_link_inertia[j], 0.0)


@kernel
def plain_feedback(feedbacks: Boxed, heads: Boxed, mounts: Boxed, ticks: Boxed, integral: int) -> None:
    """τ = gravity + holding + kp e + kd ė + kv v, with e the error when the newest sample was captured."""
    law, head = feedbacks[0], heads[0]
    at_rest = ZERO, ZERO, add(ZERO, vector(mounts[0].motion[UP]), GRAVITY_M_S2)
    newton_euler(law.rigid, head.optics, law.parameters[:], at_rest, vector(head.reference), ZERO, ZERO)
    for j in range(head.axes):
        gravity, e = 0.0, head.error[j]
        for p in range(RIGID):
            gravity += law.rigid.features[j, p] * law.parameters[p]
        if head.is_fresh[j]:
            change = e - law.last_error[j] + law.rate_filter_s * law.error_rate[j]
            law.error_rate[j] = change / (law.rate_filter_s + max(head.sample_gap_s[j], head.period_s / 2))
            law.last_error[j] = e
        J = joint_inertia(law, head, j)
        holding, share = law.holding[j], ROLL_SHARE if j == ROLL else 1.0
        if integral == Integral.INTEGRATES:
            holding += share * J * law.ki * e * head.period_s
        elif integral == Integral.SHADOWS:
            holding += (
                (ticks[0].effort[head.first + j] - gravity - holding) * head.period_s / HOLDING_MEMORY_S
            )
        law.gravity[j], law.holding[j] = gravity, clip(holding, HOLDING_LIMIT_SHARE * head.torque_limit[j])
        law.correction[j] = share * J * (law.kp * e + law.kd * law.error_rate[j])
        head.torque[j] = gravity + law.holding[j] + law.correction[j] + J * law.kv * head.reference_speed[j]
