"""Builds a head's emulators from its rig file. The seed draws what differs between real devices."""

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....config.devices.dynamixel import DynamixelSection
from ....config.devices.odrive import OdriveSection
from ....config.devices.plugin import IdealOptions, ImuPluginSection, PluginSection
from ....config.devices.vn100 import Vn100Section
from ....config.rig import Rig
from ....drivers.motors import watchdog_s
from ..world import Emulator
from . import servo as table
from .dynamixel import DynamixelEmulator
from .ideal import IdealAxis, IdealImuEmulator, IdealJointsEmulator
from .imu import InertialSensor
from .odrive import INDEX_SEARCH, OFFSET_CALIBRATION, AxisConfig, OdriveAxis, OdriveEmulator
from .servo import EmulatedServo
from .shaft import Shaft
from .speed_loop import SpeedLoop, speed_loop
from .vn100 import FACTORY_BAUD, Saved, Vn100Emulator

IMU_CLOCK_ERROR = 20e-6
MIDDLE_COUNTS = 2048
BOOT_CALIBRATIONS = {"absolute": None, "index": INDEX_SEARCH, "incremental": OFFSET_CALIBRATION}


def emulate_motors(
    rig: Rig, shafts: Sequence[Shaft], delays_s: Sequence[float], step_s: float, seed: int
) -> Emulator[Any]:
    """The devices of `devices.joints`, with one shaft and one true link delay for each joint."""
    section, draw = rig.devices.joints, random.Random(f"motors {seed}")
    if isinstance(section, PluginSection):
        counts_rad = np.resize(IdealOptions(**section.options).resolution_rad, len(shafts)).tolist()
        axes = map(IdealAxis, shafts, counts_rad, delays_s, _speed_loops(rig))
        return IdealJointsEmulator(list(axes), watchdog_s(rig))
    if isinstance(section, OdriveSection):
        axes = map(OdriveAxis, section.ids, shafts, _odrive_configs(rig, section, draw), delays_s)
        return OdriveEmulator(list(axes), section.link.bitrate_bit_s, step_s)
    assert isinstance(section, DynamixelSection)
    zeros = section.zero_counts or [MIDDLE_COUNTS] * len(shafts)
    constants, loops = section.torque_constant_nm_a, _speed_loops(rig)
    servos = list(map(EmulatedServo, section.ids, shafts, constants, zeros, delays_s, loops))
    for servo in servos:
        # What an earlier owner's program may have left in EEPROM.
        servo[table.MODEL] = draw.choice([table.XM430_W350, table.XD430_T350])
        servo[table.DRIVE_MODE] = draw.choice([0, table.TORQUE_ON_BY_GOAL]) | draw.choice(
            [0, table.TIME_PROFILE]
        )
        if rig.takes_speeds:
            servo[table.MODEL], servo[table.MODE] = (
                table.XL430,
                draw.choice([table.POSITION_MODE, table.VELOCITY_MODE]),
            )
            servo[table.PROFILE_ACCELERATION] = draw.choice([0, 10])
    return DynamixelEmulator(servos, section.link.baud)


def _speed_loops(rig: Rig) -> Sequence[SpeedLoop | None]:
    mechanism, section = rig.mechanism, rig.devices.joints
    assert mechanism
    joints = range(mechanism.joints)
    if not rig.takes_speeds:
        return [None for _ in joints]
    if isinstance(section, DynamixelSection) and section.stall_torque_nm:
        ratios, stalls_nm = section.gear_ratio, section.stall_torque_nm
        return [speed_loop(mechanism, j, ratios[j], stalls_nm[j], table.XL430_NO_LOAD_RAD_S) for j in joints]
    return [
        speed_loop(mechanism, j, 1.0, mechanism.torque_limit_nm[j], mechanism.speed_limit_rad_s[j])
        for j in joints
    ]


def emulate_imu(
    section: Vn100Section | ImuPluginSection, sensor: InertialSensor, step_s: float, seed: int
) -> Emulator[bytes]:
    if isinstance(section, ImuPluginSection):
        return IdealImuEmulator(sensor, section.link_delay_ms[0] / 1e3)
    draw = random.Random(f"imu {seed}")
    clock_error = draw.uniform(-1, 1) * IMU_CLOCK_ERROR
    saved = Saved(draw.choice([FACTORY_BAUD, section.link.baud]), replies_with_crc=draw.choice([False, True]))
    return Vn100Emulator(sensor, step_s, clock_error, section.link_delay_ms[0] / 1e3, saved)


def _odrive_configs(rig: Rig, section: OdriveSection, draw: random.Random) -> list[AxisConfig]:
    """Boards that have been set up as docs/pantilt.md says."""
    mechanism = rig.mechanism
    assert mechanism is not None
    firmware = draw.choice(["0.5.6", "0.6"])
    return [
        AxisConfig(
            firmware=firmware,
            direction=draw.choice([1, -1]),
            boot_calibration=BOOT_CALIBRATIONS[section.encoders[joint]],
            enable_watchdog=True,
            watchdog_timeout_s=watchdog_s(rig),
            encoder_rate_ms=max(1, int(1e3 / rig.loop.rate_hz)),
            torque_constant_nm_a=constant,
            current_limit_a=1.25 * mechanism.torque_limit_nm[joint] / (ratio * constant),
            enable_torque_mode_vel_limit=False,
            vel_limit_turns_s=2 * mechanism.speed_limit_rad_s[joint] * ratio / math.tau,
            counts_per_turn=section.counts_per_turn[joint],
        )
        for joint, (ratio, constant) in enumerate(
            zip(section.gear_ratio, section.torque_constant_nm_a, strict=True)
        )
    ]
