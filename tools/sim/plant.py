"""What the emulators and the scores need of a mechanism's physics."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...rt_loop.compiler import Floats
from .mechanism_physics import Machine


class Plant(ABC):
    """Starts still, at the rest pose. Per-joint arrays are live views: write into them, never rebind them.

    The world frame is the body's until `move_body` carries the body about.
    """

    machine: Machine
    step_s: float
    time_s = 0.0
    position_rad: Floats
    """As the encoders see it, before rounding to counts."""
    speed_rad_s: Floats
    torque_nm: Floats
    """Input: what the motors are told to apply."""
    braking_nm_s_rad: Floats
    """Input: the damping of idle motors."""
    powered: Floats
    """Input: 1 where the drive is on."""
    push_nm: Floats
    """Input: torque from outside, such as a hand."""
    coulomb_nm: Floats
    """Raise it to jam a joint."""
    applied_nm: Floats
    """`torque_nm` after the drive's lag."""

    @abstractmethod
    def step(self) -> None: ...

    @abstractmethod
    def place(self, position_rad: ArrayLike) -> None:
        """Puts the joints somewhere, at rest."""

    @abstractmethod
    def move_body(self, position_m: ArrayLike, attitude_xyzw: Sequence[float] | Floats) -> None:
        """Where the body is to be after the next step. Before the first step it also starts there."""

    @abstractmethod
    def camera_pose(self) -> tuple[Floats, Floats]:
        """Position in the world, and the rotation from the camera's frame (x right, y down, z ahead)."""

    def truth(self) -> dict[str, Any]:
        """The camera's pose, for a trace."""
        position_m, rotation = self.camera_pose()
        return {"camera_position_m": position_m.tolist(), "camera_rotation": rotation.tolist()}

    def in_camera_frame(self, point_m: ArrayLike) -> Floats:
        position_m, rotation = self.camera_pose()
        return np.subtract(point_m, position_m) @ rotation

    def sight_error_rad(self, target_m: ArrayLike) -> float:
        """The angle between the optical axis and the line to the target."""
        x, y, z = self.in_camera_frame(target_m).tolist()
        return math.atan2(math.hypot(x, y), z)

    def image_point(self, target_m: ArrayLike) -> tuple[float, float]:
        """The target in the image as x/z, y/z; NaN if it is behind the camera."""
        x, y, z = self.in_camera_frame(target_m).tolist()
        return (x / z, y / z) if z > 0 else (math.nan, math.nan)
