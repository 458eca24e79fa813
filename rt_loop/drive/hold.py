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
from ..tick import Mode, Part, Phase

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
    still_since_s: float
    was_tried: bool  # In this parking it has been let go, to see whether it rolls.


class Hold(State):
    axis: int
    period_s: float
    limit_v: float
    stiffness_v_rad: float
    damping_v_s_rad: float
    integral_s: float
    braked_at_s: float
    driven_at_s: float
    wheels: Annotated[Box[HeldWheel], 2]


def new_hold(rig: Rig, period_s: float) -> Box[Hold]:
    assert rig.chassis is not None
    boxed = Hold.new()
    h = boxed[0]
    h.axis, h.period_s, h.limit_v = rig.wheel_axes.start, period_s, rig.chassis.voltage_limit_v
    delay_s = max(rig.link_delays_s()[rig.wheel_axes])
    h.damping_v_s_rad, h.stiffness_v_rad = fallback_gains(delay_s, period_s)
    h.integral_s = INTEGRAL_S * FALLBACK_KI_V_RAD / h.stiffness_v_rad
    return boxed


@kernel
def start_braking(boxed: Box[Hold], ticks: Boxed) -> None:
    """When a law stops driving the wheels."""
    h, tick = boxed[0], ticks[0]
    h.braked_at_s = h.driven_at_s = tick.time_s
    for j in range(2):
        _expect_stop(h, h.wheels[j], tick, h.axis + j)


@kernel
def _expect_stop(h: Hold, wheel: HeldWheel, tick: Record, i: int) -> None:
    speed_rad_s, unseen_s = tick.speed_rad_s[i], max(h.braked_at_s - tick.captured_s[i], 0.0)
    wheel.place_rad = tick.position_rad[i] + (unseen_s + STOPPING_S) * speed_rad_s
    wheel.way, wheel.integral_v = math.copysign(1.0, speed_rad_s), 0.0


@kernel
def _let_go(wheel: HeldWheel, position_rad: float) -> None:
    wheel.place_rad, wheel.way, wheel.integral_v = position_rad, 0.0, 0.0


@kernel
def hold(boxed: Box[Hold], ticks: Boxed, mode: int, period_starts: bool) -> int:
    """Writes the commands, and returns BRAKING, HOLDING or RESTING."""
    h, tick, rested_s = boxed[0], ticks[0], math.inf
    for j in range(2):
        wheel, i = h.wheels[j], h.axis + j
        # Times go by the samples' own clock, since one that does not come shows no motion either.
        position_rad, captured_s = tick.position_rad[i], tick.captured_s[i]
        if abs(position_rad - wheel.still_rad) > 1.5 * tick.resolution_rad[i]:
            wheel.still_rad, wheel.still_since_s = position_rad, captured_s
        wheel.was_tried &= mode == Mode.PARK
        # A tyre that unwinds after the first try leaves a voltage too small to be holding anything.
        may_try = not wheel.was_tried or abs(tick.command[i]) < h.stiffness_v_rad * PLAY_RAD
        if mode == Mode.OFF:
            _let_go(wheel, position_rad)
        elif captured_s < h.braked_at_s:  # The law's last voltages are still to be seen.
            _expect_stop(h, wheel, tick, i)
        elif wheel.way and wheel.way * tick.speed_rad_s[i] < AT_REST_RAD_S:
            _let_go(wheel, position_rad)
        elif mode == Mode.PARK and may_try and captured_s - wheel.still_since_s > RESTED_S / 2:
            # It may be pushing against nothing but its own friction.
            wheel.was_tried = True
            _let_go(wheel, position_rad)
        tick.command[i], tick.reference[i] = _voltage_v(h, wheel, tick, i, period_starts), 0.0
        if tick.command[i]:
            h.driven_at_s = tick.time_s
        rested_s = min(rested_s, captured_s - max(wheel.still_since_s, h.driven_at_s))
    tick.error[DRIVE] = 0.0
    if h.wheels[0].way or h.wheels[1].way:
        return Phase.BRAKING.value
    return Phase.RESTING.value if rested_s >= RESTED_S else Phase.HOLDING.value


@kernel
def _voltage_v(h: Hold, wheel: HeldWheel, tick: Record, i: int, period_starts: bool) -> float:
    off_rad, speed_rad_s = tick.position_rad[i] - wheel.place_rad, tick.speed_rad_s[i]
    strayed_rad = off_rad - clip(off_rad, PLAY_RAD)
    if wheel.way and wheel.way * strayed_rad <= 0:
        return -BRAKE_V_S_RAD * speed_rad_s if tick.time_s < h.braked_at_s + BRAKE_S else 0.0
    if period_starts:
        gain_v_rad = h.stiffness_v_rad * h.period_s / h.integral_s
        # In its place, a wheel is slowly let go: that is how to find out whether it needs holding.
        change_v = gain_v_rad * off_rad if strayed_rad else clip(wheel.integral_v, gain_v_rad * PLAY_RAD)
        wheel.integral_v = clip(wheel.integral_v - change_v, h.limit_v)
    damping_v = h.damping_v_s_rad * speed_rad_s if strayed_rad else 0.0
    return wheel.integral_v - h.stiffness_v_rad * strayed_rad - damping_v
