"""Plain feedback for joints that take speeds: a PID on the late error, over the reference's own speed."""

from ....body.mount import Mount
from ....compiler import kernel
from ....kinematics.vectors import clip
from ....state import Box
from ..feedback import Feedback, Integral
from ..head import Head, Slot

# With T the lag of the link and S that of the servo: kp (T + S/4), ki (T + S)²,  and kd (T + S/4) / S.
STIFFNESS, INTEGRAL, DAMPING = 0.35, 0.05, 0.2
RATE_FILTER_SHARE = 0.2
"""The error's rate is smoothed over this share of the whole lag."""
HOLDING_SHARE = 0.1
"""Of the top speed: the most that the integral adds."""


@kernel
def speed_feedback(
    feedbacks: Box[Feedback], heads: Box[Head], slots: Box[Slot], mounts: Box[Mount], integral: int
) -> None:
    """u = v + kp e + ki ∫e + kd ė. The record's holding torque is here the integral, in rad/s."""
    law, head = feedbacks[0], heads[0]
    for j in range(head.axes):
        e, servo_s = head.error[j], head.servo_lag_s[j]
        quick_s, whole_s = law.lag_s + servo_s / 4, law.lag_s + servo_s
        if head.is_fresh[j]:
            smoothing_s = RATE_FILTER_SHARE * whole_s
            change = e - law.last_error_rad[j] + smoothing_s * law.error_rad_s[j]
            law.error_rad_s[j] = change / (smoothing_s + max(head.sample_gap_s[j], head.period_s / 2))
            law.last_error_rad[j] = e
        if integral == Integral.INTEGRATES:
            held = law.holding_nm[j] + law.ki_scale * INTEGRAL * e / (quick_s * whole_s) * head.period_s
            law.holding_nm[j] = clip(held, HOLDING_SHARE * head.top_speed[j])
        else:
            law.holding_nm[j] = 0.0
        damping = law.kd_scale * DAMPING * servo_s * law.error_rad_s[j]
        head.correction_nm[j] = (law.kp_scale * STIFFNESS * e + damping) / quick_s
        carried = law.feedforward_scale * head.reference_speed[j]
        head.torque_nm[j] = carried + law.holding_nm[j] + head.correction_nm[j]
