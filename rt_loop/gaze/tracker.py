"""Keeps the head's camera on the target: it makes the reference, which a law then follows."""

from collections.abc import Sequence

import numpy as np

from ...config.errors import Refusal
from ...config.gaze import FARTHEST_TARGET_M
from ...config.rig import Rig
from ..body.mount import locate_mount, new_mount
from ..compiler import Boxed, bind
from ..controller import Arrays
from ..goals import Look
from ..laws.gaze.control import HeadControl
from ..laws.gaze.head import grid_time, new_head, remember
from ..tick import Part
from .reference import aim, follow


class Tracker:
    """`observe` runs on every tick. Tracking is one `start`, then `control` and `laws.learn` on each tick."""

    def __init__(self, rig: Rig, ticks: Boxed) -> None:
        assert rig.mechanism
        self._ticks, self._axes = ticks, rig.mechanism.head
        self._mount = new_mount(rig)
        self._head, self._slots = head, slots = new_head(rig)
        self.laws = HeadControl(rig, ticks, head, slots, self._mount)
        self._now, self._followed_to = head["now"].data, np.zeros(1, np.int64).data
        self._error = ticks["error"][0, Part.GAZE :].data
        self._count = rig.mechanism.head_axes
        self._grid_time = bind(grid_time, head, ticks)
        self._locate_mount = bind(locate_mount, self._mount, ticks)
        self._remember = bind(remember, head, slots, self._mount, ticks)
        self._aim, self._follow = bind(aim, head, self._mount), bind(follow, head, slots)
        self.aim_rad = head["aim"][0, : self._count]
        """The look-at angles: unwrapped, within the limits and continuous."""
        self._gaze = rig.gaze
        self._set_target(rig.gaze.target_m, rig.gaze.target_is_direction)

    def observe(self) -> None:
        self._locate_mount(self._grid_time())
        self._remember()
        self._aim()

    def start(self) -> None:
        """Begins from rest, at the present angles and effort."""
        head = self._head[0]
        head["reference"][: self._count] = self._ticks["position_rad"][0, self._axes]
        for name in ("reference_speed", "reference_acceleration", "catching_up", "error"):
            head[name] = 0.0
        self._followed_to[0] = self._now[0] - 1
        self.laws.start()

    def control(self) -> None:
        self._error[0] = self._follow(self._followed_to[0])
        self._followed_to[0] = self._now[0]
        self.laws.control()

    def look(self, goal: Look) -> None:
        if not all(abs(x) <= FARTHEST_TARGET_M for x in goal.target_m):
            raise Refusal(f"A target's coordinates must be numbers within ±{FARTHEST_TARGET_M:g} m.")
        if goal.is_direction and not any(goal.target_m):
            raise Refusal("0 0 0 is not a direction. Give one such as 1 0 0, which is straight ahead.")
        self._set_target(goal.target_m, goal.is_direction)

    def configure(self, rig: Rig) -> None:
        old, self._gaze = self._gaze, rig.gaze
        new = rig.gaze
        if (new.target_m, new.target_is_direction) != (old.target_m, old.target_is_direction):
            self._set_target(new.target_m, new.target_is_direction)
        self.laws.configure(rig)

    def warm(self) -> None:
        self.observe()
        self.start()
        self.control()
        self.laws.warm()

    def arrays(self) -> Arrays:
        arrays = {"mount": self._mount, "head": self._head, "slots": self._slots}
        return arrays | {"followed_to": np.asarray(self._followed_to)} | self.laws.arrays()

    def _set_target(self, target_m: Sequence[float], is_direction: bool) -> None:
        # A direction is a point so far away that the camera's offset does not count.
        largest = max(map(abs, target_m))
        scaled = [x / largest * FARTHEST_TARGET_M for x in target_m] if is_direction else target_m
        self._ticks["target_m"] = scaled
        self._mount["target_is_point"] = not is_direction
