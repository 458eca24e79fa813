"""A head and an IMU, with their emulators, on a body that someone else moves."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....config.devices.client_imu import ClientImuSection
from ....config.devices.dynamixel import DynamixelSection
from ....config.devices.motors import MotorsSection
from ....config.devices.plugin import PluginSection
from ....config.errors import InputError
from ....config.rig import Rig
from ....rt_loop.compiler import Floats
from ..mechanism_physics import JointPhysics, Scenario, as_scenario
from ..plants import new_plant
from ..world import Emulator
from .devices import emulate_imu, emulate_motors
from .imu import InertialSensor
from .physics import head_physics
from .shaft import Shaft

LEVEL = np.zeros(3), np.array([0.0, 0.0, 0.0, 1.0])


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
        physics: Sequence[JointPhysics] | None = None,
    ) -> None:
        motors, imu, mechanism = rig.devices.joints, rig.devices.imu, rig.mechanism
        if not isinstance(motors, MotorsSection | PluginSection) or not mechanism:
            raise InputError("a simulated head has the driver odrive or dynamixel, or a plugin's.")
        if isinstance(imu, ClientImuSection):
            raise InputError(
                "a client's IMU cannot be simulated. Give [devices.imu] the driver vn100 for this run."
            )
        ratios = motors.motor_per_joint if isinstance(motors, MotorsSection) else [1.0] * mechanism.joints
        if len(ratios) != mechanism.joints:
            raise InputError("devices.joints.ids needs one entry for each joint of [mechanism].")
        physics = physics or head_physics(mechanism, isinstance(motors, DynamixelSection), ratios)
        self.plant = plant = new_plant(
            mechanism, physics, scenario, seed, rig.loop.period_s, moving_base=True
        )
        plant.move_body(*start)
        delays_s = np.resize(np.divide(link_delay_ms or motors.link_delay_ms, 1e3), mechanism.joints).tolist()
        self.shafts = [Shaft(plant, joint, ratio) for joint, ratio in enumerate(ratios)]
        self.emulators: dict[str, Emulator[Any]] = {
            "joints": emulate_motors(rig, self.shafts, delays_s, plant.step_s, seed)
        }
        self.sensor = None
        if imu is not None:
            is_real = as_scenario(scenario).forms is not None
            noise_scale = 0.0 if isinstance(imu, PluginSection) else imu_noise_scale
            self.sensor = InertialSensor(imu, plant.step_s, seed, noise_scale, is_real)
            self.sensor.move(0.0, *start)
            self.emulators["imu"] = emulate_imu(imu, self.sensor, plant.step_s, seed)

    def set_link_delay(self, link_delay_ms: Sequence[float]) -> None:
        bus: Any = self.emulators["joints"]
        motors = bus.axes if hasattr(bus, "axes") else bus.servos
        for motor, delay_ms in zip(motors, itertools.cycle(link_delay_ms)):
            motor.delay_s = delay_ms / 1e3

    def step(self, position_m: Floats, attitude_xyzw: Floats) -> None:
        """Moves on by `plant.step_s`, at the end of which the body has this pose."""
        self.plant.move_body(position_m, attitude_xyzw)
        self.plant.step()
        if self.sensor is not None:
            self.sensor.move(self.plant.time_s, position_m, attitude_xyzw)
