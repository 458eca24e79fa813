"""The rig file's limits, as numbers for each axis."""

import math
from typing import Annotated

import numpy as np

from ..config.base import MAX_AXES
from ..config.devices.ratings import hottest_c
from ..config.rig import Rig
from .compiler import Floats
from .state import Box, State
from .tick import Part

UNYIELDING_SHARE = 0.25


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
    motor_unyielding_nm: float
    """Takes the place of the last once the joint with this index is stuck."""
    turns_head_only: bool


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
        # In a differential, a stuck joint does not tell which motor is at fault.
        share = np.where(np.count_nonzero(coupling, axis=1) == 1, UNYIELDING_SHARE, 1.0)
        joints["motor_unyielding_nm"] = share * joints["motor_breakaway_nm"]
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
