"""Holds and moves joints that take speeds. Their servos bear the load, so only the angle is closed here."""

from typing import Annotated

from ...config.base import MAX_AXES
from ...config.rig import Rig
from ..compiler import Boxed, Floats, kernel
from ..kinematics.vectors import clip
from ..state import Box, State
from ..tick import Phase
from .motion import Motion
from .servo import YIELD_RAD

CLOSING_LAGS = 2.5
"""An error closes over this many lags of link and servo, which leaves 65° of phase margin."""
HOLD_SLACK_RAD = 0.01
"""Within this a hold asks for no speed. However little, it would wind up a servo whose encoder had frozen."""
YIELD_SHARE = 0.8
"""Of its sustained torque: a joint that should stand still gives way to more."""


class Speeds(State):
    closing_per_s: Annotated[Floats, MAX_AXES]
    yield_nm: Annotated[Floats, MAX_AXES]


def new_speeds(rig: Rig, motion: Motion) -> Box[Speeds]:
    assert rig.mechanism
    speeds, mechanism = Speeds.new(), rig.mechanism
    for j, lag_s in enumerate(mechanism.servo_lags_s):
        servo = motion.joint[j].servo
        speeds[0].closing_per_s[j] = 1 / (CLOSING_LAGS * (servo.lag_s + lag_s))
        speeds[0].yield_nm[j] = YIELD_SHARE * min(
            mechanism.sustained_torque_nm[j] or servo.limit_nm, servo.limit_nm
        )
    return speeds


@kernel
def command_speeds(box: Box[Speeds], motions: Box[Motion], ticks: Boxed) -> None:
    """After `move_joints`: replaces its torques by the speeds that follow the same references."""
    speeds, motion, tick = box[0], motions[0], ticks[0]
    if motion.phase == Phase.OFF:
        return
    is_held = motion.phase not in (Phase.UNFOLDING.value, Phase.PARKING.value, Phase.TRACKING.value)
    for j in range(motion.carrier_joints if motion.phase == Phase.TRACKING else motion.path.joints):
        servo, yield_nm = motion.joint[j].servo, speeds.yield_nm[j]
        error_rad = servo.error_rad - clip(servo.error_rad, is_held * HOLD_SLACK_RAD)
        excess_nm = tick.load_nm[j] - clip(tick.load_nm[j], yield_nm)
        if excess_nm != 0 and servo.reference_rad_s == 0:
            # A servo winds up against whatever stops it, and only a speed the other way unwinds it.
            error_rad = error_rad * (error_rad * excess_nm < 0) - YIELD_RAD * excess_nm / yield_nm
        tick.command[j] = servo.reference_rad_s + speeds.closing_per_s[j] * error_rad
