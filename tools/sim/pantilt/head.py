"""A pan-tilt and an IMU, with their emulators, on a body that someone else moves."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....config.devices.dynamixel import DynamixelSection
from ....config.devices.odrive import OdriveSection
from ....config.devices.vn100 import Vn100Section
from ....config.errors import InputError
from ....config.rig import Rig
from ....drivers.motors import watchdog_s
from ....rt_loop.compiler import Floats
from ..mechanism import MechanismPlant
from ..mechanism_physics import JointPhysics, Scenario, as_scenario
from ..world import Emulator
from .dynamixel import DynamixelEmulator
from .imu import InertialSensor
from .odrive import AxisConfig, OdriveAxis, OdriveEmulator
from .servo import EmulatedServo
from .shaft import Shaft
from .vn100 import Vn100Emulator

IMU_CLOCK_ERROR = 20e-6
MIDDLE_COUNTS = 2048
LEVEL = np.zeros(3), np.array([0.0, 0.0, 0.0, 1.0])

_YOKE_KG_M2, _CRADLE_KG_M2 = (0.0015, 0.0015, 0.0015, 0, 0, 0), (0.0003, 0.0003, 0.0003, 0, 0, 0)
_PAN_STOPS_RAD, _TILT_STOPS_RAD = (-3.0, 3.0), (-1.2, 1.2)
_DIRECT: dict[str, Any] = {"rotor_inertia_kg_m2": 0.003, "coulomb_nm": 0.05, "viscous_nm_s_rad": 0.02}
_DIRECT |= {"ripple_nm": 0.01, "stiff_friction": (0.2, 0.08)}
# A 353:1 gear train: its friction and its rotor dwarf the camera.
_GEARED: dict[str, Any] = {"rotor_inertia_kg_m2": 0.016, "coulomb_nm": 0.25, "viscous_nm_s_rad": 0.15}
_GEARED |= {"ripple_nm": 0.02, "stiff_friction": (0.6, 0.4)}


def head_physics(is_geared: bool) -> list[JointPhysics]:
    drive = _GEARED if is_geared else _DIRECT
    return [
        JointPhysics(_YOKE_KG_M2, stops_rad=_PAN_STOPS_RAD, **drive),
        JointPhysics(_CRADLE_KG_M2, stops_rad=_TILT_STOPS_RAD, **drive),
    ]


class Head:
    """`link_delay_ms` (one value, or one for each joint) is the real delay, where the rig file is wrong."""

    def __init__(
        self,
        rig: Rig,
        scenario: str | Scenario,
        seed: int,
        *,
        link_delay_ms: Sequence[float] | None = None,
        imu_noise_scale: float = 1.0,
        start: tuple[Floats, Floats] = LEVEL,
    ) -> None:
        motors, imu, mechanism = rig.devices.joints, rig.devices.imu, rig.mechanism
        if not isinstance(motors, OdriveSection | DynamixelSection) or not mechanism or mechanism.joints != 2:
            raise InputError("a simulated pan-tilt has two joints, with the driver odrive or dynamixel.")
        if len(motors.ids) != mechanism.joints:
            raise InputError("devices.joints.ids needs one entry for each joint of [mechanism].")
        if imu is not None and not isinstance(imu, Vn100Section):
            raise InputError("only a vn100 can be simulated as devices.imu.")
        # A whole number of steps to a tick, so that every command acts when it is sent.
        step_s = rig.loop.period_s / math.ceil(rig.loop.period_s / as_scenario(scenario).step_s - 1e-9)
        physics = head_physics(is_geared=isinstance(motors, DynamixelSection))
        self.plant = MechanismPlant(mechanism, physics, scenario, seed, max_step_s=step_s, moving_base=True)
        self.plant.move_body(*start)
        delays_s = np.resize(np.divide(link_delay_ms or motors.link_delay_ms, 1e3), 2).tolist()
        shafts = [Shaft(self.plant, joint, ratio) for joint, ratio in enumerate(motors.motor_per_joint)]
        self.shafts = shafts
        self.emulators: dict[str, Emulator[Any]] = {
            "joints": _odrives(rig, motors, shafts, delays_s, self.plant.step_s)
            if isinstance(motors, OdriveSection)
            else _servos(motors, shafts, delays_s)
        }
        self.sensor = None
        if imu is not None:
            self.sensor = InertialSensor(imu, self.plant.step_s, seed, imu_noise_scale)
            self.sensor.move(0.0, *start)
            clock_error = (
                np.random.default_rng([seed, int.from_bytes(b"clock")]).uniform(-1, 1) * IMU_CLOCK_ERROR
            )
            delay_s = imu.link_delay_ms[0] / 1e3
            self.emulators["imu"] = Vn100Emulator(self.sensor, self.plant.step_s, clock_error, delay_s)

    def step(self, position_m: Floats, attitude_xyzw: Floats) -> None:
        """Moves on by `plant.step_s`, at the end of which the body has this pose."""
        self.plant.move_body(position_m, attitude_xyzw)
        self.plant.step()
        if self.sensor is not None:
            self.sensor.move(self.plant.time_s, position_m, attitude_xyzw)


def _odrives(
    rig: Rig, section: OdriveSection, shafts: list[Shaft], delays_s: list[float], step_s: float
) -> OdriveEmulator:
    """Boards that have been set up as docs/pantilt.md says."""
    assert rig.mechanism is not None
    axes = []
    for joint, shaft in enumerate(shafts):
        ratio, constant = section.gear_ratio[joint], section.torque_constant_nm_a[joint]
        config = AxisConfig(
            enable_watchdog=True,
            watchdog_timeout_s=watchdog_s(rig),
            encoder_rate_ms=max(1, int(1e3 / rig.loop.rate_hz)),
            torque_constant_nm_a=constant,
            current_limit_a=1.25 * rig.mechanism.torque_limit_nm[joint] / (ratio * constant),
            enable_torque_mode_vel_limit=False,
            vel_limit_turns_s=2 * rig.mechanism.speed_limit_rad_s[joint] * ratio / math.tau,
            counts_per_turn=section.counts_per_turn[joint],
        )
        axes.append(OdriveAxis(section.ids[joint], shaft, config, delays_s[joint]))
    return OdriveEmulator(axes, section.link.bitrate_bit_s, step_s)


def _servos(section: DynamixelSection, shafts: list[Shaft], delays_s: list[float]) -> DynamixelEmulator:
    zeros = section.zero_counts or [MIDDLE_COUNTS] * len(shafts)
    servos = list(map(EmulatedServo, section.ids, shafts, section.torque_constant_nm_a, zeros, delays_s))
    return DynamixelEmulator(servos, section.link.baud)
