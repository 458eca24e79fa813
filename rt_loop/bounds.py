"""The rig file's limits as numbers for each axis, and how its motors turn its joints."""

import math
from typing import Annotated

import numpy as np

from ..config.base import MAX_AXES
from ..config.devices.ratings import hottest_c
from ..config.rig import Rig
from .compiler import Floats, kernel
from .state import Box, State
from .tick import Part

# A move may leave a joint stuck this long, and this many delays, while its push grows.
LAGGING_S, LAGGING_DELAYS = 1.0, 24.0


class Bounds(State):
    """Effort is in N·m for a joint and in V for a wheel. Load is in N·m or A, and error in rad or rad/s."""

    part: int
    is_head: bool
    period_s: float
    delay_s: float
    law_delay_s: float
    """Also what `loop.inject_delay_ms` keeps from a head's law."""
    stale_after_s: float
    range_rad: Annotated[Floats, 2]
    rest_rad: float
    speed_rad_s: float
    effort: float
    takes_speeds: bool
    """Its servo is sent rad/s, and the checks go by the torque that it reports."""
    command: float
    effort_step: float
    breakaway_effort: float
    """This much surely turns it."""
    stall_after_s: float
    lagging_s: float
    sustained_load: float
    sustained_for_s: float
    temperature_c: float
    supply_v: Annotated[Floats, 2]
    error: float
    error_for_s: float
    # Of the motor with this index, which may turn several joints.
    motor_per_joint_rad: Annotated[Floats, MAX_AXES]
    motor_per_joint_nm: Annotated[Floats, MAX_AXES]
    motor_breakaway_nm: float
    gearing: float
    """Its angle for a radian of all its joints."""
    turns_head_only: bool


@kernel
def _weighted(weights: Floats, values: Floats) -> float:
    total = 0.0
    for j in range(len(values)):
        total += weights[j] * values[j] if weights[j] else 0.0  # Another axis's value may be NaN.
    return total


@kernel
def motor_angle(bounds: Bounds, joints_rad: Floats) -> float:
    return _weighted(bounds.motor_per_joint_rad, joints_rad)


@kernel
def motor_torque(bounds: Bounds, joints_nm: Floats) -> float:
    return _weighted(bounds.motor_per_joint_nm, joints_nm)


@kernel
def take_out_motor(bounds: Bounds, joints_nm: Floats) -> None:
    """Leaves the joints' torques that the other motors give."""
    torque_nm = motor_torque(bounds, joints_nm)
    for j in range(len(joints_nm)):
        joints_nm[j] -= bounds.motor_per_joint_rad[j] * torque_nm


def temperature_limits_c(rig: Rig) -> Floats:
    limits_c = np.full(rig.axes, rig.daemon.temperature_limit_c)
    if rig.devices.joints:
        limits_c[rig.joint_axes] = min(rig.daemon.temperature_limit_c, hottest_c(rig.devices.joints))
    return limits_c


def bounds_of(rig: Rig, coupling: Floats | None) -> Box[Bounds]:
    """`coupling` is that of the joints' `Device`."""
    axes, daemon, period_s = Bounds.new(rig.axes), rig.daemon, rig.loop.period_s
    axes["period_s"], axes["temperature_c"] = period_s, temperature_limits_c(rig)
    axes["sustained_for_s"], axes["error_for_s"] = daemon.sustained_for_s, daemon.error_for_s
    axes["delay_s"] = axes["law_delay_s"] = rig.link_delays_s()
    axes["lagging_s"], axes["gearing"] = LAGGING_S + LAGGING_DELAYS * axes["delay_s"], 1.0
    for role, section in rig.devices.present():
        axes["stale_after_s"][rig.axes_of(role)] = section.stale_after_ms / 1e3
    if mechanism := rig.mechanism:
        joints, count = axes[rig.joint_axes], mechanism.joints
        joints["part"], joints["is_head"][mechanism.head] = Part.GAZE, True
        joints["law_delay_s"][mechanism.head] += rig.loop.inject_delay_ms / 1e3
        joints["range_rad"] = np.transpose([mechanism.position_min_rad, mechanism.position_max_rad])
        joints["rest_rad"], joints["speed_rad_s"] = mechanism.rest_rad, mechanism.speed_limit_rad_s
        joints["effort"] = mechanism.torque_limit_nm
        joints["effort_step"] = np.multiply(rig.joint_effort_rate_limits, period_s)
        joints["takes_speeds"], joints["command"] = rig.takes_speeds, rig.joint_effort_limits
        joints["breakaway_effort"] = mechanism.breakaway_nm or mechanism.torque_limit_nm
        joints["sustained_load"] = [nm or math.inf for nm in mechanism.sustained_torque_nm]
        joints["supply_v"], joints["error"] = daemon.joints_supply_v, daemon.joint_error_limit_rad
        coupling = np.eye(count) if coupling is None else coupling
        joints["motor_per_joint_rad"][:, :count] = coupling
        joints["motor_per_joint_nm"][:, :count] = nm_per_nm = np.linalg.inv(coupling).T
        # What surely turns one joint of a differential turns both of its motors.
        joints["motor_breakaway_nm"] = (abs(nm_per_nm) * joints["breakaway_effort"]).max(axis=1)
        joints["gearing"] = abs(coupling).sum(axis=1)
        # Only a cut lets go of a servo that takes speeds.
        joints["turns_head_only"] = ~coupling[:, mechanism.carrier_axes].any(axis=1) & (not rig.takes_speeds)
    if chassis := rig.chassis:
        wheels = axes[rig.wheel_axes]
        wheels["part"], wheels["range_rad"] = Part.DRIVE, (-math.inf, math.inf)
        wheels["speed_rad_s"], wheels["effort"] = chassis.speed_limit_rad_s, chassis.voltage_limit_v
        wheels["command"] = chassis.voltage_limit_v
        wheels["effort_step"] = chassis.voltage_rate_limit_v_s * period_s
        wheels["sustained_load"] = chassis.sustained_current_a
        wheels["supply_v"], wheels["error"] = daemon.wheels_supply_v, daemon.wheel_error_limit_rad_s
        set_live_bounds(axes, rig)
    return axes


def set_live_bounds(axes: Box[Bounds], rig: Rig) -> None:
    wheels = axes[rig.wheel_axes]
    wheels["breakaway_effort"] = rig.drive.stall_voltage_share * wheels["effort"]
    wheels["stall_after_s"] = rig.drive.stall_after_ms / 1e3
