"""Plain feedback on the late error, over gravity from the rig file and the torque that held the head.

Its main gains leave margins on a bare inertia. Small errors get a boost that only friction can steady, so
that boost is bounded by the friction, and a large swing always meets the main gains alone.

A long delay leaves those gains far weaker than friction, and a steady push would end in a lurch that is seen
too late. So a joint that is very late, or far off, is moved as it is unfolded: by the joint servo's estimates
of load and friction, and its dither.
"""

import math
from enum import IntEnum
from typing import Annotated

from ....config.gaze import Gaze
from ....config.mechanism import MAX_HEAD_AXES, Mechanism
from ...body.mount import UP, Mount
from ...compiler import Floats, kernel
from ...joints import servo
from ...joints.servo import FRICTION_SHARE, Servo, follow, least_drag_nm
from ...kinematics.chain import GRAVITY_M_S2
from ...kinematics.vectors import ZERO, Vector, add, clip, vector
from ...state import Box, State
from .head import Head, PerAxis, Slot
from .rigid import RIGID, Rigid, configured_parameters, newton_euler

# With T the loop's whole lag and J the inertia: kd T/J, kp T²/J and ki T³/J.
DAMPING, STIFFNESS, INTEGRAL = 0.5, 0.12, 0.016
BOOST_DAMPING, BOOST_STIFFNESS = 0.5, 0.9
DRIVE_AND_FLEX_S = 0.004
"""A drive lags, and above its resonance a motor no longer feels its link. Both count as this much lag."""
UNSTATED_SHARE, LONGEST_UNSTATED_S = 0.25, 0.015
FALLBACK_LAGS = 1.5
"""A wrong delay may be why a learner failed, so its fallback takes the lag to be this much longer."""
RATE_FILTER_SHARE = 0.15
"""The error's rate is smoothed over this share of the lag."""
POSES_PER_TURN = 12
FAR_RAD, SWING_RAD = 0.15, 0.1
"""The servo joins in from the first error. Its estimates slow down on a joint that gains the second on its
reference within the lag."""
LATE_S = 0.1
"""It replaces boost and drag from this delay, wholly at twice it."""
SPEED_FILTER_S = 0.01


class Feedback(State):
    rigid: Rigid
    parameters: Annotated[Floats, RIGID]
    lag_s: float
    kp_scale: float
    kd_scale: float
    ki_scale: float
    feedforward_scale: float
    least_link_kg_m2: PerAxis
    gravity_nm: PerAxis
    holding_nm: PerAxis
    last_error_rad: PerAxis
    error_rad_s: PerAxis
    servos: Annotated[Box[Servo], MAX_HEAD_AXES]
    """With no spring or damper of their own."""


class Integral(IntEnum):
    """What becomes of the holding torque."""

    FIXED = 0
    INTEGRATES = 1
    SHADOWS = 2
    """It is what a hold would start from, ready to take over from another law."""


@kernel
def _find_least_inertia(feedbacks: Box[Feedback], heads: Box[Head]) -> None:
    law, head = feedbacks[0], heads[0]
    for k in range(POSES_PER_TURN**2):
        q = 0.0, math.tau * (k // POSES_PER_TURN) / POSES_PER_TURN, math.tau * k / POSES_PER_TURN
        newton_euler(law.rigid, head, law.parameters[:], (ZERO, ZERO, ZERO), q, ZERO, ZERO)
        for j in range(head.axes):
            inertia = law.rigid.mass_matrix[j, j]
            law.least_link_kg_m2[j] = min(law.least_link_kg_m2[j], inertia) if k else inertia


def new_feedback(mechanism: Mechanism, heads: Box[Head]) -> Box[Feedback]:
    feedbacks = Feedback.new()
    feedbacks[0].parameters[:] = configured_parameters(mechanism)
    _find_least_inertia(feedbacks, heads)
    head, servos = heads[0], feedbacks[0].servos
    servos["delay_s"], servos["inertia_kg_m2"] = head.delay_s, head.inertia_kg_m2
    servos["lag_s"] = loop_lag_s(head)
    servos["adaptation_s"] = servo.ADAPTATION_LAGS * loop_lag_s(head) + servo.ADAPTATION_S
    servos["limit_nm"] = servo.FEEDBACK_SHARE * head.torque_limit_nm
    servos["least_friction_nm"] = servo.LEAST_FRICTION_SHARE * head.torque_limit_nm
    return feedbacks


def start_feedback(law: Feedback, hold_nm: Floats) -> None:
    """Starts from what a hold would send. The last effort of a move would carry the joints on."""
    law.holding_nm[: len(hold_nm)] = hold_nm - law.gravity_nm[: len(hold_nm)]
    for name in ("friction_nm", "speed_rad_s", "mean_rad_s", "ahead_rad_s", "behind_rad_s"):
        law.servos[name] = 0.0


def loop_lag_s(head: Head) -> float:
    unstated_s = min(UNSTATED_SHARE * head.delay_s, LONGEST_UNSTATED_S)
    return float(head.delay_s + unstated_s + head.period_s + DRIVE_AND_FLEX_S)


def set_gains(law: Feedback, head: Head, gaze: Gaze, is_fallback: bool, is_pid: bool) -> None:
    law.lag_s = loop_lag_s(head) * (FALLBACK_LAGS if is_fallback else 1.0)
    law.kp_scale, law.kd_scale = gaze.kp_scale, gaze.kd_scale
    law.ki_scale, law.feedforward_scale = is_pid * gaze.ki_scale, is_pid * gaze.feedforward_scale


@kernel
def joint_inertia(law: Feedback, head: Head, j: int) -> float:
    """In the pose that `plain_feedback` last saw."""
    return head.inertia_kg_m2[j] + max(law.rigid.mass_matrix[j, j] - law.least_link_kg_m2[j], 0.0)


@kernel
def _gravity_nm(law: Feedback, head: Head, up: Vector, q: Vector) -> Vector:
    newton_euler(law.rigid, head, law.parameters[:], (ZERO, ZERO, add(ZERO, up, GRAVITY_M_S2)), q, ZERO, ZERO)
    total, features = ZERO, law.rigid.features
    for p in range(RIGID):
        total = add(total, (features[0, p], features[1, p], features[2, p]), law.parameters[p])
    return total


@kernel
def onset(ratio: float) -> float:
    """From 0 at a ratio of 1, to 1 at 2."""
    return min(max(ratio - 1, 0.0), 1.0)


@kernel
def _servo_nm(law: Feedback, head: Head, j: int, share: float) -> float:
    """Its push and dither. Its load is the holding torque."""
    joint, e = law.servos[j], head.error[j]
    if head.is_fresh[j]:
        joint.speed_rad_s += (head.sample_speed[j] - joint.speed_rad_s) * min(
            head.sample_gap_s[j] / SPEED_FILTER_S, 1.0
        )
    joint.reference_rad_s, joint.load_nm = share * head.reference_speed[j], law.holding_nm[j]
    joint.reference_rad = share * e + joint.reference_rad_s * joint.delay_s
    dither = math.sin(math.tau * servo.DITHER_HZ * head.period_s * head.now)
    # The estimates are for a joint that friction rules. On one that swings, they would act as a late spring.
    swing = (joint.speed_rad_s - head.reference_speed[j]) * law.lag_s / SWING_RAD
    pace = share / (1 + swing**2)
    torque_nm = follow(joint, pace * head.period_s, dither, 0.0)
    law.holding_nm[j] = joint.load_nm
    return torque_nm - joint.load_nm


@kernel
def plain_feedback(
    feedbacks: Box[Feedback], heads: Box[Head], slots: Box[Slot], mounts: Box[Mount], integral: int
) -> None:
    """τ = gravity + drag + holding + kp e + kd ė + boost, with e the error at the newest sample's capture."""
    law, head = feedbacks[0], heads[0]
    up, wanted = vector(mounts[0].motion[UP]), vector(head.reference)
    here_nm = _gravity_nm(law, head, up, add(wanted, vector(head.error), -1.0))
    wanted_nm = _gravity_nm(law, head, up, wanted)
    for j in range(head.axes):
        # Gravity may help to close an error. Where it would pull that wider, it is met where the joint is.
        e = head.error[j]
        gravity_nm = here_nm[j] if (here_nm[j] - wanted_nm[j]) * e > 0 else wanted_nm[j]
        J, holding_nm = joint_inertia(law, head, j), law.holding_nm[j]
        # A coarse encoder is late too, by the time that a firm torque takes to turn it two counts.
        T = law.lag_s + 2 * math.sqrt(J * head.resolution[j] / head.sustained_nm[j])
        if head.is_fresh[j]:
            change = e - law.last_error_rad[j] + RATE_FILTER_SHARE * T * law.error_rad_s[j]
            law.error_rad_s[j] = change / (
                RATE_FILTER_SHARE * T + max(head.sample_gap_s[j], head.period_s / 2)
            )
            law.last_error_rad[j] = e
        if integral == Integral.INTEGRATES:
            holding_nm += law.ki_scale * INTEGRAL * J * e / T**3 * head.period_s
        elif integral == Integral.SHADOWS:
            holding_nm = head.hold_nm[j] - gravity_nm
        law.gravity_nm[j], law.holding_nm[j] = gravity_nm, clip(holding_nm, head.sustained_nm[j])
        friction_nm, v = FRICTION_SHARE * head.torque_limit_nm[j], head.reference_speed[j]
        p, d = law.kp_scale * J * e / T**2, law.kd_scale * J * law.error_rad_s[j] / T
        lateness = onset(head.delay_s / LATE_S)
        boost_nm = clip(BOOST_STIFFNESS * p + BOOST_DAMPING * d, friction_nm)
        head.correction_nm[j] = STIFFNESS * p + DAMPING * d + (1 - lateness) * boost_nm
        drag_nm = law.feedforward_scale * least_drag_nm(J, head.torque_limit_nm[j], v)
        push_nm, share = (1 - lateness) * drag_nm, max(lateness, onset(abs(e) / FAR_RAD))
        if share > 0 and integral != Integral.SHADOWS:
            push_nm += _servo_nm(law, head, j, share)
        head.torque_nm[j] = gravity_nm + push_nm + law.holding_nm[j] + head.correction_nm[j]
