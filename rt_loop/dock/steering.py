"""The docking laws. Each gives a speed and a turn rate.

D is the range from the axle to the aim point, which lies straight ahead of the docked rover at the standoff;
α is its bearing, and φ the line of sight less the docked heading. Driving with a constant α follows a spiral,
dφ = tan α · d(-ln D). So with the view limited, only a cone of starts can dock without going back.
"""

import math

import numpy as np

from ..compiler import Record, kernel
from ..kinematics.look_at import wrapped
from .scene import in_body_frame

# The plan uses this share of the cone, and leaves the last of the approach (in ln D) to straighten out.
CONE_SHARE, STRAIGHT_END = 0.7, 0.05
APPROACH_GAIN, FADE_WITHIN = 2.5, 0.02
REVERSE_GAIN, REVERSE_M_S, REVERSE_CREEP_M_S, REVERSE_M_S_PER_RAD = 20.0, 0.3, 0.1, 3.0
RANGE_GAIN_HZ, BEARING_GAIN_HZ, CREEP_M_S = 1.5, 4.0, 0.01
BRAKING_M_S2, BRAKING_RAD_S2 = 0.4, 1.5
TURN_FIRST_RAD = 0.35
STAGING_NEAREST, STAGING_FARTHEST_M, STAGING_CHOICES = 0.4, 3.8, 16
IMAGE_GAIN_HZ = 0.8
SINGULAR_WITHIN_M = 0.05

VIEW = np.dtype(
    [
        # The goal: where the target is when docked, and how far the surface is then turned from square.
        ("standoff_m", "f8"),
        ("offset_m", "f8"),
        ("skew_rad", "f8"),
        ("limit_rad", "f8"),
        ("aim_m", "f8", (2,)),
        ("heading_rad", "f8"),
        ("range_m", "f8"),
        ("alpha", "f8"),
        ("phi", "f8"),
        ("bearing_rad", "f8"),  # Of the circle itself.
    ]
)


@kernel
def clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel
def update_view(view: Record, scene: Record, from_any_side: bool) -> None:
    ahead_m, left_m = in_body_frame(scene, scene.target.position_m[0], scene.target.position_m[1])
    view.bearing_rad = math.atan2(left_m, ahead_m)
    if from_any_side:
        view.heading_rad = scene.pose[2] + view.bearing_rad - math.atan2(view.offset_m, view.standoff_m)
    else:
        view.heading_rad = scene.facing_rad - view.skew_rad
    view.aim_m[0] = scene.target.position_m[0] + view.offset_m * math.sin(view.heading_rad)
    view.aim_m[1] = scene.target.position_m[1] - view.offset_m * math.cos(view.heading_rad)
    ahead_m, left_m = in_body_frame(scene, view.aim_m[0], view.aim_m[1])
    view.range_m = max(math.hypot(ahead_m, left_m), 1e-3)
    view.alpha = math.atan2(left_m, ahead_m)
    view.phi = wrapped(scene.pose[2] + view.alpha - view.heading_rad)


@kernel
def _slope(view: Record) -> float:
    """tan α at the view limit. A goal that is off to one side leaves less of the view for steering."""
    return math.tan(view.limit_rad - abs(math.atan2(view.offset_m, view.standoff_m)) / 2)


@kernel
def outside_cone_rad(view: Record, share: float) -> float:
    """Negative where a forward approach arrives."""
    spare = math.log(view.range_m / view.standoff_m) - STRAIGHT_END
    return abs(view.phi) - share * _slope(view) * spare


@kernel
def reversing_needed_m(view: Record) -> float:
    growth = outside_cone_rad(view, CONE_SHARE) / ((1 + CONE_SHARE) * _slope(view))
    least_m = view.standoff_m * math.exp(STRAIGHT_END)
    return (max(view.range_m * math.exp(growth), least_m) - view.range_m) / math.cos(view.limit_rad)


@kernel
def staging_point(view: Record, scene: Record) -> tuple[float, float]:
    """The point well inside the cone that makes the shortest way."""
    farthest = max(math.log(STAGING_FARTHEST_M / view.standoff_m), STAGING_NEAREST)
    best_m, best_x, best_y = math.inf, 0.0, 0.0
    for choice in range(STAGING_CHOICES):
        spare = STAGING_NEAREST + (farthest - STAGING_NEAREST) * choice / (STAGING_CHOICES - 1)
        widest = CONE_SHARE / 2 * _slope(view) * spare
        sight = view.heading_rad + clipped(view.phi, -widest, widest)
        range_m = view.standoff_m * math.exp(spare)
        x_m, y_m = view.aim_m[0] - range_m * math.cos(sight), view.aim_m[1] - range_m * math.sin(sight)
        way_m = math.hypot(x_m - scene.pose[0], y_m - scene.pose[1]) + range_m / 2
        if way_m < best_m:
            best_m, best_x, best_y = way_m, x_m, y_m
    return best_x, best_y


@kernel
def arriving_m_s(distance_m: float) -> float:
    distance_m = max(distance_m, 0.0)
    return min(RANGE_GAIN_HZ * distance_m, math.sqrt(2 * BRAKING_M_S2 * distance_m)) + CREEP_M_S


@kernel
def turning_rad_s(angle_rad: float) -> float:
    size = min(BEARING_GAIN_HZ * abs(angle_rad), math.sqrt(2 * BRAKING_RAD_S2 * abs(angle_rad)))
    return math.copysign(size, angle_rad)


@kernel
def _hold_bearing(view: Record, speed_m_s: float, tan_alpha: float) -> tuple[float, float]:
    beside = view.bearing_rad - view.alpha
    error = view.alpha - clipped(math.atan(tan_alpha), -view.limit_rad - beside, view.limit_rad - beside)
    speed_m_s *= max(0.0, 1 - (error / TURN_FIRST_RAD) ** 2)
    return speed_m_s, turning_rad_s(error) + speed_m_s * math.sin(view.alpha) / view.range_m


@kernel
def approach(view: Record, top_m_s: float) -> tuple[float, float]:
    spare = math.log(view.range_m / view.standoff_m)
    tan_alpha = clipped(-APPROACH_GAIN * view.phi / max(spare, STRAIGHT_END), -1.0, 1.0)
    speed_m_s = min(top_m_s, arriving_m_s(view.range_m - view.standoff_m))
    return _hold_bearing(view, speed_m_s, tan_alpha * clipped(spare / FADE_WITHIN, 0.0, 1.0))


@kernel
def reverse(view: Record) -> tuple[float, float]:
    speed_m_s = REVERSE_CREEP_M_S + REVERSE_M_S_PER_RAD * outside_cone_rad(view, CONE_SHARE)
    return _hold_bearing(view, -min(REVERSE_M_S, speed_m_s), REVERSE_GAIN * view.phi)


@kernel
def image_servo(view: Record, scene: Record) -> tuple[float, float]:
    """(v, Ω) = -λ L⁻¹ (s - s*) for the image point s = (x, y) of a level camera `a` ahead of the axle.

    det L = -y (Z + a) / Z², so with the target near the camera's height ln Z stands in for y.
    """
    a, below_m = scene.mount[0, 3], scene.mount[2, 3] - scene.target.position_m[2]
    ahead_m, left_m = in_body_frame(scene, scene.target.position_m[0], scene.target.position_m[1])
    Z, goal_Z = ahead_m - a, view.standoff_m - a
    if abs(left_m) > Z:
        return 0.0, turning_rad_s(view.bearing_rad)
    x, y = -left_m / Z, below_m / Z
    e1, L11, L12 = x + view.offset_m / goal_Z, x / Z, 1 + x * x + a / Z
    if abs(below_m) > SINGULAR_WITHIN_M:
        e2, L21, L22 = y - below_m / goal_Z, y / Z, x * y
    else:
        e2, L21, L22 = math.log(Z / goal_Z), -1 / Z, -x
    gain = -IMAGE_GAIN_HZ / (L11 * L22 - L12 * L21)
    return gain * (L22 * e1 - L12 * e2), gain * (L11 * e2 - L21 * e1)
