"""A simulated pan-tilt rig."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ....config.rig import Rig
from ....rt_loop.compiler import Floats
from ..mechanism_physics import JointPhysics, Scenario
from ..mechanism_world import MechanismWorld
from .head import LEVEL, Head
from .motion import BodyMotion, GeneratedMotion, RecordedMotion
from .motion_file import read_motion

STEPS_PER_BLOCK = 100


class PantiltWorld(MechanismWorld):
    """The body stands still until the motors first pull, so the head is at its rest pose for `home`.

    `motion` is a CSV file or a BodyMotion; by default it is generated, or none if the rig has no IMU.
    """

    def __init__(
        self,
        rig: Rig,
        scenario: str | Scenario = "rough",
        seed: int = 0,
        motion: str | Path | BodyMotion | None = None,
        *,
        link_delay_ms: Sequence[float] | None = None,
        imu_noise_scale: float = 1.0,
        physics: Sequence[JointPhysics] | None = None,
    ) -> None:
        if isinstance(motion, str | Path):
            motion = RecordedMotion(read_motion(motion))
        elif motion is None and rig.devices.imu:
            motion = GeneratedMotion(seed)
        self.head = Head(
            rig, scenario, seed, link_delay_ms=link_delay_ms, imu_noise_scale=imu_noise_scale, physics=physics
        )
        super().__init__(rig, self.head.plant, self.head.emulators, scenario, seed)
        if link_delay_ms is not None:
            self.delay_error = None
        self._poses = self._follow(motion)
        self._pose = LEVEL

    def step(self) -> None:
        self._pose = next(self._poses)
        self.head.step(*self._pose)

    def set_link_delay(self, link_delay_ms: Sequence[float]) -> None:
        self.head.set_link_delay(link_delay_ms)

    def sensed_body(self) -> tuple[Floats, Floats]:
        sensor = self.head.sensor
        return self._pose[1], sensor.attitude_error_rad.copy() if sensor else np.zeros(3)

    def _follow(self, motion: BodyMotion | None) -> Iterator[tuple[Floats, Floats]]:
        while motion is None or not self.plant.torque_nm.any():
            yield LEVEL
        for first in itertools.count(1, STEPS_PER_BLOCK):
            yield from zip(
                *motion.poses(self.step_s * np.arange(first, first + STEPS_PER_BLOCK, dtype=np.float64)),
                strict=True,
            )
