"""`--plant MODULE:NAME`: a user's own physics behind the emulators."""

import importlib
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...config.errors import InputError
from ...config.mechanism import Mechanism
from ...rt_loop.compiler import Floats
from .mechanism_physics import JointPhysics, Machine
from .plant import Plant

MEMBERS = ("step", "position_rad", "speed_rad_s", "camera_pose")
SEE_DOCS = "docs/simulator.md has an example."


def load_factory(name: str) -> Any:
    """The module may lie in the working directory, which comes last so that it hides no package."""
    module_name, _, attribute = name.partition(":")
    if not (attribute.isidentifier() and all(part.isidentifier() for part in module_name.split("."))):
        raise InputError(f"--plant {name!r} is not MODULE:NAME, such as my_plant:Head for my_plant.py.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module_name), attribute)
    except Exception as error:
        raise InputError(
            f"--plant {name} could not be loaded: {error!r}. The module must be in the working directory, "
            "installed or on PYTHONPATH."
        ) from error


class UserPlant(Plant):
    def __init__(
        self, name: str, mechanism: Mechanism, physics: Sequence[JointPhysics], seed: int, step_s: float
    ) -> None:
        self._name, self.step_s, self._steps = name, step_s, 0
        self.machine = Machine(tuple(physics), mechanism.payload_kg)
        self._plant = self._call(load_factory(name), step_s, seed)
        if missing := [member for member in MEMBERS if not hasattr(self._plant, member)]:
            raise InputError(f"--plant {name} has no {', '.join(missing)}. {SEE_DOCS}")
        self.position_rad, self.speed_rad_s, self.torque_nm, self.powered = np.zeros((4, mechanism.joints))
        self.braking_nm_s_rad, self.push_nm, self.coulomb_nm = np.zeros((3, mechanism.joints))
        self.applied_nm = self.torque_nm
        self._body = np.zeros(3), np.array([0.0, 0.0, 0.0, 1.0])
        self._read()
        self.camera_pose()

    def step(self) -> None:
        self._call(self._plant.step, self.torque_nm.copy(), self.powered > 0, *map(np.array, self._body))
        self._steps += 1
        self.time_s = self._steps * self.step_s
        self._read()

    def place(self, position_rad: ArrayLike) -> None:
        """A user's plant cannot be moved by hand, so it stays where it is."""

    def move_body(self, position_m: ArrayLike, attitude_xyzw: Sequence[float] | Floats) -> None:
        self._body = np.asarray(position_m, float), np.asarray(attitude_xyzw, float)

    def camera_pose(self) -> tuple[Floats, Floats]:
        pose = self._call(self._plant.camera_pose)
        try:
            position_m, rotation = pose
            matrix = rotation.as_matrix() if hasattr(rotation, "as_matrix") else rotation
            return np.array(position_m, float).reshape(3), np.array(matrix, float).reshape(3, 3)
        except (TypeError, ValueError):
            raise InputError(
                f"--plant {self._name}: camera_pose() must give a position and a 3×3 rotation. {SEE_DOCS}"
            ) from None

    def _read(self) -> None:
        for member, ours in (("position_rad", self.position_rad), ("speed_rad_s", self.speed_rad_s)):
            theirs = getattr(self._plant, member)
            if np.shape(theirs) != ours.shape:
                raise InputError(f"--plant {self._name}: {member} needs {len(ours)} entries, one a joint.")
            ours[:] = theirs
            if not math.isfinite(ours.sum()):
                raise InputError(
                    f"--plant {self._name}: {member} is not finite at {self.time_s:.3f} s. "
                    "Its integration may need smaller steps inside step()."
                )

    def _call(self, function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise InputError(f"--plant {self._name} raised {error!r} at {self.time_s:.3f} s.") from error
