"""Brakes the wheels and keeps them where they stopped, on plain feedback from the newest samples.

Zero volts brakes through the windings, but lets a rover roll down a slope. So a wheel that strays from its
place meets a spring and a damper, whose gains are the fallback's, and a slow integral brings it back.
"""

import math
from typing import Annotated

from ...config.rig import Rig
from ..compiler import Boxed, Record, kernel
from ..kinematics.vectors import clip
from ..laws.wheel.pi import FALLBACK_KI_V_RAD, fallback_gains
from ..state import Box, State
from ..tick import Part, Phase

DRIVE = Part.DRIVE.value
# This adds to the windings' braking, too briefly to go unstable.
BRAKE_V_S_RAD, BRAKE_S = 0.3, 0.06
# A wheel that is not stopped after as far as it went in this time is going downhill, and meets the spring.
STOPPING_S = 0.1
AT_REST_RAD_S = 0.2
# Within this of its place a wheel is left alone, so that it does not hunt against its own friction.
PLAY_RAD = 0.03
INTEGRAL_S = 1.0
# Wheels that stay within a count for this long without voltage would not roll if they were cut.
RESTED_S = 0.2


class HeldWheel(State):
    place_rad: float
    way: float  # 1 or -1 while it brakes, then 0.
    integral_v: float
    still_rad: float


class Hold(State):
    axis: int
    period_s: float
    delay_s: float
    limit_v: float
    stiffness_v_rad: float
    damping_v_s_rad: float
    integral_s: float
    brake_until_s: float
    still_since_s: float
    wheels: Annotated[Box[HeldWheel], 2]


def new_hold(rig: Rig, period_s: float) -> Box[Hold]:
    assert rig.chassis is not None
    boxed = Hold.new()
    h = boxed[0]
    h.axis, h.period_s, h.limit_v = rig.wheel_axes.start, period_s, rig.chassis.voltage_limit_v
    h.delay_s = max(rig.link_delays_s()[rig.wheel_axes])
    gains = fallback_gains(h.delay_s, period_s)
    h.stiffness_v_rad, h.damping_v_s_rad = gains.ki_v_rad, gains.kp_v_s_rad
    h.integral_s = INTEGRAL_S * FALLBACK_KI_V_RAD / gains.ki_v_rad
    return boxed


@kernel
def start_braking(boxed: Box[Hold], ticks: Boxed) -> None:
    """When a law stops driving the wheels."""
    h, tick = boxed[0], ticks[0]
    h.brake_until_s, h.still_since_s = tick.time_s + BRAKE_S, tick.time_s
    for j in range(2):
        wheel, speed_rad_s = h.wheels[j], tick.speed_rad_s[h.axis + j]
        wheel.place_rad = tick.position_rad[h.axis + j] + (h.delay_s + STOPPING_S) * speed_rad_s
        wheel.way, wheel.integral_v = math.copysign(1.0, speed_rad_s), 0.0


@kernel
def hold(boxed: Box[Hold], ticks: Boxed, powered: bool, period_starts: bool) -> int:
    """Writes the commands, and returns BRAKING, HOLDING or RESTING."""
    h, tick = boxed[0], ticks[0]
    for j in range(2):
        wheel, i = h.wheels[j], h.axis + j
        if not powered or (wheel.way and wheel.way * tick.speed_rad_s[i] < AT_REST_RAD_S):
            wheel.place_rad, wheel.way, wheel.integral_v = tick.position_rad[i], 0.0, 0.0
        tick.command[i], tick.reference[i] = _voltage_v(h, wheel, tick, i, period_starts), 0.0
        if tick.command[i] or abs(tick.position_rad[i] - wheel.still_rad) > 1.5 * tick.resolution_rad[i]:
            wheel.still_rad, h.still_since_s = tick.position_rad[i], tick.time_s
    tick.error[DRIVE] = 0.0
    if h.wheels[0].way or h.wheels[1].way:
        return Phase.BRAKING.value
    # By the samples' own clock, since one that does not come shows no motion either.
    rested = tick.captured_s[h.axis] - h.still_since_s >= RESTED_S
    return Phase.RESTING.value if rested else Phase.HOLDING.value


@kernel
def _voltage_v(h: Hold, wheel: HeldWheel, tick: Record, i: int, period_starts: bool) -> float:
    off_rad, speed_rad_s = tick.position_rad[i] - wheel.place_rad, tick.speed_rad_s[i]
    strayed_rad = off_rad - clip(off_rad, PLAY_RAD)
    if wheel.way and wheel.way * strayed_rad <= 0:
        return -BRAKE_V_S_RAD * speed_rad_s if tick.time_s < h.brake_until_s else 0.0
    if period_starts:
        gain_v_rad = h.stiffness_v_rad * h.period_s / h.integral_s
        # In its place, a wheel is slowly let go: that is how to find out whether it needs holding.
        change_v = gain_v_rad * off_rad if strayed_rad else clip(wheel.integral_v, gain_v_rad * PLAY_RAD)
        wheel.integral_v = clip(wheel.integral_v - change_v, h.limit_v)
    damping_v = h.damping_v_s_rad * speed_rad_s if strayed_rad else 0.0
    return wheel.integral_v - h.stiffness_v_rad * strayed_rad - damping_v
