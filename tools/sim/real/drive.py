"""One joint's drive: a motor with friction and cogging, which turns its link through play and a spring."""

import math
from enum import IntEnum
from typing import Annotated

from ....rt_loop.compiler import Floats, kernel
from ....rt_loop.kinematics.vectors import clip
from ....rt_loop.state import State

HARMONICS = 4
# The Maxwell-slip elements give way at these shares of the presliding distance.
SLIP_SHARES = (0.2, 0.55, 1.1, 2.15)
BREAKAWAY_SHARE = 0.6
"""An elasto-plastic contact is a pure spring up to this share of its deflection."""
BEARING_SPEED_RAD_S = 0.02


class Presliding(IntEnum):
    DAHL = 0
    LUGRE = 1
    MAXWELL_SLIP = 2
    ELASTO_PLASTIC = 3


class Encoder(IntEnum):
    MOTOR = 0
    BEYOND_PLAY = 1
    BEYOND_FLEX = 2


class Drive(State):
    """Everything is as seen at the joint."""

    rotor_kg_m2: float
    torque_gain: float
    lag_s: float
    second_lag_s: float

    # Sliding: warmth · (1 ± asymmetry) · (coulomb + (stiction + share · load) · curve(v)) + viscous v.
    drawn_coulomb_nm: float
    stiction_nm: float
    load_share: float
    stribeck_rad_s: float
    stribeck_power: float
    is_lorentzian: bool
    asymmetry: float
    viscous_nm_s_rad: float
    friction_lag_s: float
    warming_s: float
    warm_loss: float
    presliding: int
    presliding_rad: float
    bristle_nm_s_rad: float

    cogging_nm: Annotated[Floats, HARMONICS]
    cogging_cycles: Annotated[Floats, HARMONICS]
    cogging_phase_rad: Annotated[Floats, HARMONICS]

    stiffness_nm_rad: float
    stiffening_per_nm: float
    damping_nm_s_rad: float
    play_rad: float
    """To each side."""
    bearing_nm: float
    cable_nm_rad: float
    cable_rest_rad: float
    low_stop_rad: float
    high_stop_rad: float
    cradle_nm: float
    rest_rad: float

    encoder: int
    encoder_cycles: float
    encoder_error_rad: Annotated[Floats, 2]
    encoder_phase_rad: Annotated[Floats, 2]

    # What `Plant` shows.
    torque_nm: float
    braking_nm_s_rad: float
    push_nm: float
    coulomb_nm: float
    applied_nm: float
    position_rad: float
    speed_rad_s: float

    motor_rad: float
    motor_rad_s: float
    current_nm: float
    deflection: Annotated[Floats, len(SLIP_SHARES)]
    level_nm: float
    ripple_nm: float
    grip_nm: float
    carried_nm: float
    """What the motor passes to the link."""
    link_nm: float


@kernel
def prepare(drive: Drive, time_s: float, step_s: float, is_cradled: bool) -> None:
    """What changes little within a step, taken at its middle."""
    speed = drive.motor_rad_s
    x = abs(speed) / drive.stribeck_rad_s
    curve = 1 / (1 + x * x) if drive.is_lorentzian else math.exp(-(x**drive.stribeck_power))
    level_nm = drive.drawn_coulomb_nm + (drive.stiction_nm + drive.load_share * abs(drive.carried_nm)) * curve
    level_nm *= 1 + drive.warm_loss * math.expm1(-time_s / drive.warming_s)
    drive.level_nm += (level_nm - drive.level_nm) * step_s / (step_s + drive.friction_lag_s)
    drive.ripple_nm, angle_rad = 0.0, drive.motor_rad + speed * step_s / 2
    for k in range(HARMONICS):
        phase_rad = drive.cogging_cycles[k] * angle_rad + drive.cogging_phase_rad[k]
        drive.ripple_nm += drive.cogging_nm[k] * math.sin(phase_rad)
    drive.grip_nm = max(drive.coulomb_nm - drive.drawn_coulomb_nm, 0.0) + is_cradled * drive.cradle_nm


@kernel
def _engagement(drive: Drive, moved_rad: float) -> float:
    """Moves the contact on, and returns the share of its sliding friction that it bears."""
    z, x = drive.deflection, moved_rad / drive.presliding_rad
    if drive.presliding == Presliding.MAXWELL_SLIP:
        share = 0.0
        for k in range(len(SLIP_SHARES)):
            z[k] = clip(z[k] + x / SLIP_SHARES[k], 1.0)
            share += z[k] / len(SLIP_SHARES)
    elif drive.presliding == Presliding.LUGRE:
        # Its stiffness is fixed, so it is the deflection that follows the Stribeck curve.
        sliding = drive.level_nm / drive.drawn_coulomb_nm
        z[0] = (z[0] + 2 * x) / (1 + 2 * abs(x) / sliding)
        share = z[0] / sliding
    else:
        plastic = 1.0
        if drive.presliding == Presliding.ELASTO_PLASTIC:
            plastic = max(math.copysign(1.0, x) * z[0] - BREAKAWAY_SHARE, 0.0) / (1 - BREAKAWAY_SHARE)
        share = z[0] = (z[0] + 2 * x) / (1 + 2 * abs(x) * plastic)
    return share


@kernel
def turn_motor(drive: Drive, link_rad: float, link_rad_s: float, dt: float) -> None:
    """One short step. Leaves the torque on the link in `link_nm`."""
    drive.current_nm += (drive.torque_nm - drive.current_nm) * dt / (dt + drive.second_lag_s)
    drive.applied_nm += (drive.current_nm - drive.applied_nm) * dt / (dt + drive.lag_s)
    speed, twist_rad = drive.motor_rad_s, drive.motor_rad - link_rad
    spring_nm = drive.stiffness_nm_rad * (twist_rad - clip(twist_rad, drive.play_rad))
    spring_nm *= 1 + min(drive.stiffening_per_nm * abs(spring_nm), 1.0)
    is_engaged = abs(twist_rad) >= drive.play_rad
    drive.carried_nm = spring_nm + is_engaged * drive.damping_nm_s_rad * (speed - link_rad_s)
    drive.link_nm = drive.carried_nm + drive.push_nm - drive.cable_nm_rad * (link_rad - drive.cable_rest_rad)
    drive.link_nm -= drive.bearing_nm * link_rad_s / (abs(link_rad_s) + BEARING_SPEED_RAD_S)

    share = _engagement(drive, speed * dt)
    friction_nm = drive.level_nm * (share + drive.asymmetry * abs(share))
    torque_nm = drive.torque_gain * drive.applied_nm + drive.ripple_nm - friction_nm - drive.carried_nm
    sticking = max(1 - abs(share), 0.0) if speed * share > 0 else 1.0
    damping = drive.viscous_nm_s_rad + drive.braking_nm_s_rad + sticking * drive.bristle_nm_s_rad
    speed = (speed * drive.rotor_kg_m2 + dt * torque_nm) / (drive.rotor_kg_m2 + dt * damping)
    speed -= clip(speed, dt * drive.grip_nm / drive.rotor_kg_m2)
    wanted_rad = drive.motor_rad + dt * speed
    drive.motor_rad = min(max(wanted_rad, drive.low_stop_rad), drive.high_stop_rad)
    drive.motor_rad_s = speed if drive.motor_rad == wanted_rad else 0.0


@kernel
def read_encoder(drive: Drive, link_rad: float, link_rad_s: float) -> None:
    angle_rad, speed = drive.motor_rad, drive.motor_rad_s
    if drive.encoder == Encoder.BEYOND_FLEX or (
        drive.encoder == Encoder.BEYOND_PLAY and abs(link_rad - angle_rad) < drive.play_rad
    ):
        angle_rad, speed = link_rad, link_rad_s
    elif drive.encoder == Encoder.BEYOND_PLAY:
        angle_rad += math.copysign(drive.play_rad, link_rad - angle_rad)
    drive.position_rad, drive.speed_rad_s = angle_rad, speed
    for k in range(2):
        phase_rad, cycles = drive.encoder_phase_rad[k], (k + 1) * drive.encoder_cycles
        # The zero is taken at the rest pose, whatever the error is there.
        error = math.sin(cycles * (angle_rad - drive.rest_rad) + phase_rad) - math.sin(phase_rad)
        drive.position_rad += drive.encoder_error_rad[k] * error
