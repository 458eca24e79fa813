"""How voltages move a rover, as the default wheel law sees it. `weights` names the entries of x.

On each side a motor drives the body through a gap and a tyre. With voltage u, the motor's speed ω, the body's
speed v there, and n the torque that passes between them:

    lag·e' = u − drag·ω − e        ω' = rotor·(strength·e − friction·sign ω − load − n)
    n = (ω − v) / slip while the teeth touch, and 0 while the motor crosses the gap

The sum of the two n drives the body straight, and their difference turns it.
"""

import math

from ...compiler import Floats, kernel
from ...kinematics.vectors import clip
from .situation import Situation, shown
from .weights import (
    ANGLE,
    BACKLASH,
    BEYOND_GEARS,
    BODY_SPEED,
    CENTRE,
    DRAG,
    ENCODER,
    FRICTION,
    GAP,
    LOAD,
    LOG_LAG,
    LOG_ROTOR,
    LOG_SLIP,
    LOG_STRAIGHT,
    LOG_STRENGTH,
    LOG_TURNING,
    SLOPE,
    SPEED,
    WINDING,
)

SUBSTEPS = 4
# A tyre slips in proportion to its speed, but never less than at this one.
CREEP_RAD_S = 3.0


@kernel
def slip_rad_s_v(x: Floats, s: Situation, speed_rad_s: float) -> float:
    return math.exp(x[LOG_SLIP] + x[LOG_STRAIGHT]) * s.radius_m * math.sqrt(speed_rad_s**2 + CREEP_RAD_S**2)


@kernel
def strength(x: Floats, j: int) -> float:
    return math.exp(x[LOG_STRENGTH] if j == 0 else -x[LOG_STRENGTH])


@kernel
def coasting_rad_s2(x: Floats, s: Situation, right: float, left: float) -> tuple[float, float]:
    """The common and the differential acceleration of a body at these speeds that its wheels do not push."""
    common, difference = (right + left) / 2, (right - left) / 2
    cos, sin = math.cos(shown(s).pose[2]), math.sin(shown(s).pose[2])
    along, across = x[SLOPE] * cos + x[SLOPE + 1] * sin, x[SLOPE + 1] * cos - x[SLOPE] * sin
    lever, turn_rad_s = x[CENTRE] / s.half_track_m, difference * s.radius_m / s.half_track_m
    agility = math.exp(x[LOG_TURNING] - x[LOG_STRAIGHT])
    return along + lever * turn_rad_s * difference, agility * lever * (across - turn_rad_s * common)


@kernel
def advance(x: Floats, s: Situation, voltages: Floats, span_s: float) -> None:
    """Moves the motion in x on, under a row of voltages for each substep.

    The steps are implicit, so they are stable for any weights. A motor's speed is its mean over a substep.
    """
    dt = span_s / SUBSTEPS
    straight, turning, rotor = math.exp(x[LOG_STRAIGHT]), math.exp(x[LOG_TURNING]), math.exp(x[LOG_ROTOR])
    own, other = dt * (straight + turning) / 2, dt * (straight - turning) / 2
    lags = dt / math.exp(x[LOG_LAG])
    # Of a change in voltage, the share that the current has caught up with after a substep, and on average.
    settled = -math.expm1(-lags)
    prompt = 1 - settled / lags
    strengths = (strength(x, 0), strength(x, 1))
    gives = (slip_rad_s_v(x, s, x[BODY_SPEED]) + own / 2, slip_rad_s_v(x, s, x[BODY_SPEED + 1]) + own / 2)
    common, difference = coasting_rad_s2(x, s, x[BODY_SPEED], x[BODY_SPEED + 1])
    coasts = (dt * (common + difference), dt * (common - difference))
    for step in range(SUBSTEPS):
        bodies = (x[BODY_SPEED] + coasts[0] / 2, x[BODY_SPEED + 1] + coasts[1] / 2)
        for j in range(2):
            speed, gap, drag = x[SPEED + j], x[GAP + j], x[DRAG + j]
            rise_v = voltages[step, j] - drag * speed - x[WINDING + j]
            push_v = strengths[j] * (x[WINDING + j] + prompt * rise_v) - x[LOAD + j]
            yields = dt * rotor / (1 + dt * rotor * strengths[j] * prompt * drag)
            free = speed + yields * push_v
            # Friction stops the motor if it can, even against what the body then passes back.
            free -= clip(
                free - yields * _passed_v(x, gap, -bodies[j], gives[j], dt), yields * x[FRICTION + j]
            )
            passed_v = _passed_v(x, gap, free - bodies[j], gives[j] + yields, dt)
            x[GAP + j] = clip(gap + dt * (free - bodies[j]), x[BACKLASH])
            x[SPEED + j] = free - yields * passed_v
            x[ANGLE + j] += dt * x[SPEED + j]
            x[WINDING + j] += settled * (rise_v - drag * (x[SPEED + j] - speed))
            x[BODY_SPEED + j] += coasts[j] + own * passed_v
            x[BODY_SPEED + 1 - j] += other * passed_v


@kernel
def _passed_v(x: Floats, gap_rad: float, closing_rad_s: float, give_rad_s_v: float, dt: float) -> float:
    """The torque that takes away the speed that would overshoot the gap."""
    reach_rad = gap_rad + dt * closing_rad_s
    return (reach_rad - clip(reach_rad, x[BACKLASH])) / (dt * give_rad_s_v)


@kernel
def reading_rad(x: Floats, j: int, near_rad: float, gradient: Floats) -> float:
    """What the encoder shows when it is near that angle, and how this depends on x."""
    gradient[ANGLE + j], gradient[GAP + j], gradient[BEYOND_GEARS] = 1.0, -x[BEYOND_GEARS], -x[GAP + j]
    reading = x[ANGLE + j] - x[BEYOND_GEARS] * x[GAP + j]
    for k in range(4):
        entry, phase_rad = ENCODER + 4 * j + k, (1 + k // 2) * near_rad
        gradient[entry] = math.sin(phase_rad) if k % 2 else math.cos(phase_rad)
        reading += x[entry] * gradient[entry]
    return reading
