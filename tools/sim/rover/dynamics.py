"""Equations of motion of the two simulated rovers. Pairs hold the right wheel, then the left."""

import math
from typing import Annotated

from ....rt_loop.compiler import Floats, kernel
from ....rt_loop.state import Box, State
from .gearmotor import Gearmotor, cogging_nm, friction_nm, mesh_nm

STEP_S = 0.0005
GRAVITY_M_S2 = 9.81
GRIP_OVER_WEIGHT = 0.28
PEAK_SLIP = 0.1
CREEP_M_S = 0.3
SAG_PER_W = 0.25 / 576
MOTOR_SHARE_OF_INERTIA = 0.5

Pair = Annotated[Floats, 2]


class Rover(State):
    """Motor constants are those seen at the wheel."""

    mass_kg: float
    yaw_inertia_kg_m2: float
    centre_ahead_m: float
    half_track_m: float
    wheel_inertia_kg_m2: float
    viscous_nm_s: float
    coulomb_nm: float
    backlash_rad: float  # To either side.
    slope_rad: float
    load_nm: float
    open_circuit_v: float
    sag_per_w: float
    has_tyres: bool
    has_real_gears: bool
    gearmotors: Annotated[Box[Gearmotor], 2]
    radius_m: Pair
    kt_nm_a: Pair
    ke_v_s: Pair
    resistance_ohm: Pair
    inductance_h: Pair
    jammed: Pair
    duty: Pair
    battery_v: float
    voltage_v: Pair
    current_a: Pair
    motor_rad: Pair
    motor_rad_s: Pair
    wheel_rad: Pair
    wheel_rad_s: Pair
    speed_m_s: float
    turn_rad_s: float
    pose: Annotated[Floats, 3]


@kernel
def step_rolling(p: Rover, dt: float, steps: int) -> None:
    """Wheels that never slip: M w' + C w + viscous w = Kt i."""
    r, b = p.radius_m[0], p.half_track_m
    along, around = p.mass_kg * r**2 / 4, p.yaw_inertia_kg_m2 * r**2 / (4 * b**2)
    m11, m12 = along + around + p.wheel_inertia_kg_m2, along - around
    w = p.wheel_rad_s
    for _ in range(steps):
        _step_currents(p, dt)
        coriolis = r**2 * p.mass_kg * p.centre_ahead_m * p.turn_rad_s / (2 * b)
        right = p.kt_nm_a[0] * p.current_a[0] - p.viscous_nm_s * w[0] - p.load_nm - coriolis * w[1]
        left = p.kt_nm_a[1] * p.current_a[1] - p.viscous_nm_s * w[1] - p.load_nm + coriolis * w[0]
        for j in range(2):
            own, other = (right, left) if j == 0 else (left, right)
            change = dt * (m11 * own - m12 * other) / (m11**2 - m12**2)
            p.wheel_rad[j] += dt * (w[j] + change / 2)
            w[j] += change
            p.motor_rad[j], p.motor_rad_s[j] = p.wheel_rad[j], w[j]
        _move(p, r * (w[0] + w[1]) / 2, r * (w[0] - w[1]) / (2 * b), dt)


@kernel
def step_slipping(p: Rover, dt: float, steps: int) -> None:
    """Tyres that slip, gears that stick, and a slope that rises along the world's x."""
    m, e, b = p.mass_kg, p.centre_ahead_m, p.half_track_m
    downhill_n = m * GRAVITY_M_S2 * math.sin(p.slope_rad)
    for _ in range(steps):
        _step_currents(p, dt)
        v, turn, heading = p.speed_m_s, p.turn_rad_s, p.pose[2]
        right, left = _step_wheel(p, 0, v + b * turn, dt), _step_wheel(p, 1, v - b * turn, dt)
        force = right + left + m * e * turn**2 - downhill_n * math.cos(heading)
        torque = b * (right - left) - m * e * v * turn + downhill_n * e * math.sin(heading)
        _move(p, v + dt * force / m, turn + dt * torque / p.yaw_inertia_kg_m2, dt)


@kernel
def _step_currents(p: Rover, dt: float) -> None:
    power_w = p.voltage_v[0] * p.current_a[0] + p.voltage_v[1] * p.current_a[1]
    p.battery_v = p.open_circuit_v * (1 - p.sag_per_w * power_w)
    for j in range(2):
        p.voltage_v[j] = p.duty[j] * p.battery_v
        settled_a = (p.voltage_v[j] - p.ke_v_s[j] * p.motor_rad_s[j]) / p.resistance_ohm[j]
        decay = math.exp(-dt * p.resistance_ohm[j] / p.inductance_h[j])
        p.current_a[j] = settled_a + decay * (p.current_a[j] - settled_a)


@kernel
def _step_wheel(p: Rover, j: int, ground_m_s: float, dt: float) -> float:
    """Returns the tyre's force on the body."""
    slip = (p.radius_m[j] * p.wheel_rad_s[j] - ground_m_s) / max(abs(ground_m_s), CREEP_M_S)
    force = GRIP_OVER_WEIGHT * p.mass_kg * GRAVITY_M_S2 * math.tanh(slip / PEAK_SLIP)
    drive = p.kt_nm_a[j] * p.current_a[j] - p.viscous_nm_s * p.motor_rad_s[j] - p.load_nm
    load, inertia, share = p.radius_m[j] * force, p.wheel_inertia_kg_m2, MOTOR_SHARE_OF_INERTIA
    if p.has_real_gears:
        gears, motor, wheel = p.gearmotors[j], p.motor_rad_s[j], p.wheel_rad_s[j]
        mesh = mesh_nm(gears, p.motor_rad[j] - p.wheel_rad[j], motor - wheel, p.backlash_rad)
        drive += cogging_nm(gears, p.coulomb_nm, p.motor_rad[j])
        drive -= friction_nm(gears, p.coulomb_nm, motor, mesh, dt)
        motor += dt * (drive - mesh) / (share * inertia)
        wheel += dt * (mesh - load) / ((1 - share) * inertia)
    elif p.backlash_rad == 0:
        motor = wheel = _rub(p.motor_rad_s[j] + dt * (drive - load) / inertia, dt * p.coulomb_nm / inertia)
    else:
        motor = _rub(p.motor_rad_s[j] + dt * drive / (share * inertia), dt * p.coulomb_nm / (share * inertia))
        wheel = p.wheel_rad_s[j] - dt * load / ((1 - share) * inertia)
        # The teeth meet without a bounce: an impulse takes away the speed that would overshoot the gap.
        gap = p.motor_rad[j] - p.wheel_rad[j] + dt * (motor - wheel)
        excess = (gap - min(max(gap, -p.backlash_rad), p.backlash_rad)) / dt
        motor, wheel = motor - (1 - share) * excess, wheel + share * excess
    if p.jammed[j]:
        motor = wheel = 0.0
    p.motor_rad_s[j], p.wheel_rad_s[j] = motor, wheel
    p.motor_rad[j] += dt * motor
    p.wheel_rad[j] += dt * wheel
    return force


@kernel
def _rub(speed: float, loss: float) -> float:
    """Dry friction stops a shaft, but never reverses it."""
    return math.copysign(max(abs(speed) - loss, 0.0), speed)


@kernel
def _move(p: Rover, speed_m_s: float, turn_rad_s: float, dt: float) -> None:
    distance, angle = dt * (p.speed_m_s + speed_m_s) / 2, dt * (p.turn_rad_s + turn_rad_s) / 2
    p.pose[0] += distance * math.cos(p.pose[2] + angle / 2)
    p.pose[1] += distance * math.sin(p.pose[2] + angle / 2)
    p.pose[2] += angle
    p.speed_m_s, p.turn_rad_s = speed_m_s, turn_rad_s
