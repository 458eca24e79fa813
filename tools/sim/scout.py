"""A rover that carries a pan-tilt over uneven ground."""

import math
from typing import Any

import numpy as np

from ...config.rig import Rig
from ...rt_loop.compiler import Floats, kernel
from .camera.camera import SimulatedCamera, room_for
from .camera.room import Start
from .pantilt.head import Head
from .rover.plant import STEP_S
from .rover.world import SETUPS, wire_rover
from .world import World

WAVES, WAVELENGTHS_M = 12, (0.3, 1.5)
SLOPE_RMS_RAD = math.radians(2)
HEAD_SCENARIOS = {"none": "rough", "real": "real", "unseen": "real-unseen"}


class ScoutWorld(World):
    """The ground rolls, pitches and lifts the body. The wheels do not feel its slopes."""

    def __init__(
        self,
        rig: Rig,
        seed: int = 0,
        start: Start | None = None,
        with_camera: bool = True,
        scenario: str = "real",
    ) -> None:
        self.plant, self.roboclaw = wire_rover(rig, SETUPS[scenario], seed)
        self._waves = _draw_ground(seed)
        self.head = Head(rig, HEAD_SCENARIOS[SETUPS[scenario].flaws], seed, start=self._body_pose())
        super().__init__(self.head.plant.step_s, self.head.emulators | {"wheels": self.roboclaw})
        self._wheel_steps = 0
        if with_camera and rig.devices.camera:
            self.camera = SimulatedCamera(rig, room_for(rig, seed, start), seed, self._camera_pose)

    def step(self) -> None:
        due = round((self.time_s + self.step_s) / STEP_S)
        for step in range(self._wheel_steps, due):
            if step > self._wheel_steps:
                # The board keeps the wheels' time, not the head's.
                self.roboclaw.advance(step * STEP_S)
            self.plant.step()
        self._wheel_steps = due
        self.head.step(*self._body_pose())

    def effort(self) -> list[float]:
        return self.head.plant.applied_nm.tolist() + self.plant["voltage_v"].tolist()

    def position_rad(self) -> list[float]:
        return self.head.plant.position_rad.tolist() + self.plant["wheel_rad"].tolist()

    def truth(self) -> dict[str, Any]:
        return self.head.plant.truth() | {"pose": self.plant.pose.tolist()}

    def _body_pose(self) -> tuple[Floats, Floats]:
        pose = np.empty(7)
        _on_ground(self._waves, self.plant.pose, pose)
        return pose[:3], pose[3:]

    def _camera_pose(self) -> Floats:
        position_m, rotation = self.head.plant.camera_pose()
        return np.column_stack([rotation, position_m])


def _draw_ground(seed: int) -> Floats:
    """A row for each wave: its wave vector, phase and height."""
    random = np.random.default_rng([seed, *b"ground"])
    number = math.tau / random.uniform(*WAVELENGTHS_M, WAVES)
    direction, phase = random.uniform(0, math.tau, (2, WAVES))
    height_m = 2 * SLOPE_RMS_RAD / math.sqrt(WAVES) / number
    return np.column_stack([number * np.cos(direction), number * np.sin(direction), phase, height_m])


@kernel
def _on_ground(waves: Floats, planar: Floats, pose: Floats) -> None:
    """Fills `pose` with the position, then the attitude as x, y, z, w."""
    x, y, yaw = planar[0], planar[1], planar[2]
    z = pitch = roll = 0.0
    for k_x, k_y, phase, height in waves:
        z += height * math.sin(k_x * x + k_y * y + phase)
        rise = height * math.cos(k_x * x + k_y * y + phase)
        pitch -= rise * (k_x * math.cos(yaw) + k_y * math.sin(yaw))
        roll += rise * (k_y * math.cos(yaw) - k_x * math.sin(yaw))
    cr, cp, cy = math.cos(roll / 2), math.cos(pitch / 2), math.cos(yaw / 2)
    sr, sp, sy = math.sin(roll / 2), math.sin(pitch / 2), math.sin(yaw / 2)
    pose[0], pose[1], pose[2] = x, y, z
    pose[3], pose[4] = sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy
    pose[5], pose[6] = cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy
