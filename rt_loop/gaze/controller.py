"""Joins the controller of the whole mechanism's joints to the tracker that aims its head."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ...config.errors import Refusal
from ...config.rig import Rig
from ..compiler import Boxed
from ..controller import Arrays, prefixed
from ..goals import Goal
from ..joints.controller import JointController
from ..tick import Phase
from .tracker import Tracker

_TRACKING = Phase.TRACKING.value


class GazeController:
    def __init__(self, rig: Rig, ticks: Boxed) -> None:
        assert rig.mechanism
        self.joints = JointController(rig, ticks)
        self.tracker = Tracker(rig, ticks) if rig.mechanism.head_axes else None

    def control(self) -> None:
        was_tracking = self.joints.has_arrived
        is_tracking = self.joints.control() == _TRACKING
        if tracker := self.tracker:
            tracker.observe()
            if is_tracking:
                if not was_tracking:
                    tracker.start()
                tracker.control()

    def learn(self) -> None:
        if self.tracker and self.joints.has_arrived:
            self.tracker.laws.learn()

    def pursue(self, goal: Goal) -> None:
        if not self.tracker:
            raise Refusal("This rig has no head to aim.")
        self.tracker.pursue(goal)

    def configure(self, rig: Rig) -> None:
        self.joints.configure(rig)
        if self.tracker:
            self.tracker.configure(rig)

    def warm(self) -> None:
        self.joints.control()
        if self.tracker:
            self.tracker.warm()

    def arrays(self) -> Arrays:
        head = prefixed("head", self.tracker.arrays()) if self.tracker else {}
        return {"joints": self.joints.state} | head

    def learned(self) -> Arrays:
        return self.tracker.laws.learned() if self.tracker else {}

    def adopt(self, learned: Mapping[str, NDArray[Any]]) -> None:
        if self.tracker:
            self.tracker.laws.adopt(learned)
