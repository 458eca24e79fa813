"""A rig's controllers as one. This is all that a replay runs."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..config.errors import Refusal
from ..config.rig import Rig
from .compiler import Boxed
from .controller import Arrays, Controller, prefixed, under
from .goals import Dock, Goal, Look
from .tick import Part


class Pilot:
    on_error: Callable[[Part, Exception], None] | None = None
    """Takes what a controller raises, so that the other one still runs."""

    def __init__(self, rig: Rig, ticks: Boxed) -> None:
        self.rig, self.ticks = rig, ticks
        self.controllers: dict[Part, Controller] = {}
        # Imported here so that a rig loads only its own kernels. The wheels go first: gaze needs odometry.
        if rig.chassis:
            from .drive.controller import DriveController

            self.controllers[Part.DRIVE] = DriveController(rig, ticks)
        if rig.mechanism:
            from .gaze.controller import GazeController

            self.controllers[Part.GAZE] = GazeController(rig, ticks)

    def control(self) -> None:
        for part, controller in self.controllers.items():
            try:
                controller.control()
            except Exception as error:
                if not self.on_error:
                    raise
                self.on_error(part, error)

    def learn(self) -> None:
        for controller in self.controllers.values():
            controller.learn()

    def pursue(self, goal: Goal) -> None:
        part = goal.part
        if part not in self.controllers:
            raise Refusal("This rig has no " + ("head to aim." if part == Part.GAZE else "wheels."))
        self.controllers[part].pursue(goal)
        if goal == Dock() and Part.GAZE in self.controllers:
            # Docking moves the head's target from here on, and that is a point even if this was a direction.
            self.controllers[Part.GAZE].pursue(Look(tuple(self.ticks["target_m"][0].tolist())))

    def configure(self, rig: Rig) -> None:
        """`rig` is validated, and differs from the last in live settings only."""
        self.rig = rig
        for controller in self.controllers.values():
            controller.configure(rig)

    def warm(self) -> None:
        before = self.checkpoint()
        for controller in self.controllers.values():
            controller.warm()
        self.restore(before)

    def arrays(self) -> Arrays:
        """All state, live. The tick record is part of it, since outputs stand from tick to tick."""
        arrays: Arrays = {"tick": self.ticks}
        for part, controller in self.controllers.items():
            arrays |= prefixed(part.name.lower(), controller.arrays())
        return arrays

    def checkpoint(self) -> Arrays:
        return {name: array.copy() for name, array in self.arrays().items()}

    def restore(self, checkpoint: Mapping[str, NDArray[Any]]) -> None:
        for name, array in self.arrays().items():
            np.copyto(array, checkpoint[name])

    def learned(self) -> Arrays:
        arrays: Arrays = {}
        for part, controller in self.controllers.items():
            arrays |= prefixed(part.name.lower(), controller.learned())
        return arrays

    def adopt(self, learned: Mapping[str, NDArray[Any]]) -> None:
        """Takes all of `learned` or, raising ValueError, none of it."""
        shapes = {name: array.shape for name, array in self.learned().items()}
        if shapes != {name: array.shape for name, array in learned.items()}:
            raise ValueError("they belong to another model")
        if not all(np.isfinite(array).all() for array in learned.values()):
            raise ValueError("they are not all finite")
        before = self.checkpoint()
        try:
            for part, controller in self.controllers.items():
                controller.adopt(under(part.name.lower(), learned))
        except ValueError:
            self.restore(before)
            raise
