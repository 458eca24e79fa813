"""Joins the journey of the whole mechanism to the tracker that aims its head."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ...config.errors import Refusal
from ...config.rig import Rig
from ..compiler import Boxed, bind
from ..controller import Arrays, prefixed
from ..goals import Goal, Look
from ..joints.motion import CARRIERS, new_journey, travel
from ..tick import Phase
from .tracker import Tracker

_TRACKING = Phase.TRACKING.value


class GazeController:
    def __init__(self, rig: Rig, ticks: Boxed) -> None:
        assert rig.mechanism
        self._journey = new_journey(rig)
        self._journey["carrier"] = CARRIERS.index(rig.mechanism.carrier)
        self._travel = bind(travel, self._journey, ticks)
        self._phase = self._journey["phase"].data
        self.tracker = Tracker(rig, ticks) if rig.mechanism.head_axes else None

    def control(self) -> None:
        was_tracking = self._phase[0] == _TRACKING
        is_tracking = self._travel() == _TRACKING
        if tracker := self.tracker:
            tracker.observe()
            if is_tracking:
                if not was_tracking:
                    tracker.start()
                tracker.control()

    def learn(self) -> None:
        if self.tracker and self._phase[0] == _TRACKING:
            self.tracker.laws.learn()

    def pursue(self, goal: Goal) -> None:
        if not (self.tracker and isinstance(goal, Look)):
            raise Refusal("This rig has no head to aim.")
        self.tracker.look(goal)

    def configure(self, rig: Rig) -> None:
        assert rig.mechanism
        self._journey["carrier"] = CARRIERS.index(rig.mechanism.carrier)
        if self.tracker:
            self.tracker.configure(rig)

    def warm(self) -> None:
        self._travel()
        if self.tracker:
            self.tracker.warm()

    def arrays(self) -> Arrays:
        return {"journey": self._journey} | (prefixed("head", self.tracker.arrays()) if self.tracker else {})

    def learned(self) -> Arrays:
        return self.tracker.laws.learned() if self.tracker else {}

    def adopt(self, learned: Mapping[str, NDArray[Any]]) -> None:
        if self.tracker:
            self.tracker.laws.adopt(learned)
