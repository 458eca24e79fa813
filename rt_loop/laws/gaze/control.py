"""Runs whichever law the rig names, and falls back to plain feedback when a learner misbehaves."""

import math
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ....config.rig import Rig
from ...body.mount import Mount
from ...compiler import Boxed, bind
from ...controller import Arrays, prefixed, under
from ...state import Box
from ...tick import Part
from .feedback import Integral, new_feedback, plain_feedback, set_gains
from .fel import Fel
from .handover import Handover, deliver, misbehaves, report_health
from .head import Head, Slot
from .learner import Learner
from .predictive import Predictive

# A law that cannot predict lags a slew by about its speed times the delay.
BLIND_SLEW_RAD = 0.1


class HeadControl:
    """From the reference in `head` to the head's commands. One `start`, then `control` and `learn` a tick."""

    def __init__(self, rig: Rig, ticks: Boxed, head: Box[Head], slots: Box[Slot], mount: Box[Mount]) -> None:
        assert rig.mechanism
        self._ticks, self._axes, self._head = ticks, rig.mechanism.head, head
        self._feedback, self._handover = new_feedback(rig.mechanism, head), Handover.new()
        self._count = rig.mechanism.head_axes
        self._has_fallen_back, self._must_start = (
            self._handover[n].data for n in ("has_fallen_back", "must_start")
        )
        self.learners: dict[str, Learner] = {
            "predictive": Predictive(rig.mechanism, head, slots, ticks),
            "fel": Fel(head, slots, self._feedback, by_momentum=False),
            "fel-momentum": Fel(head, slots, self._feedback, by_momentum=True),
        }
        self._plain_feedback = bind(plain_feedback, self._feedback, head, slots, mount)
        self._misbehaves = bind(misbehaves, self._handover, head)
        self._deliver = bind(deliver, self._handover, head, ticks)
        self._report_health = {
            law: bind(report_health, ticks, law.score[: self._count], law.covariance, law.ceiling)
            for law in self.learners.values()
        }
        self._gaze = rig.gaze
        self.configure(rig)

    def start(self) -> None:
        """Begins from the present effort."""
        feedback, count = self._feedback[0], self._count
        feedback.last_error_rad[:] = feedback.error_rad_s[:] = 0.0
        self._plain_feedback(Integral.FIXED)
        feedback.holding_nm[:count] = self._ticks["effort"][0, self._axes] - feedback.gravity_nm[:count]
        self._restart_law()

    def control(self) -> None:
        fallen_back = self._has_fallen_back[0]
        self._plain_feedback(Integral.INTEGRATES if fallen_back else self._integral)
        if self._learner and not fallen_back:
            if self._must_start[0]:
                self._must_start[0] = False
                self._learner.start()
            self._learner.control()
            if self._misbehaves():
                self._fall_back(self._learner)
        self._deliver()

    def learn(self) -> None:
        learner = self._learner
        if learner and not self._has_fallen_back[0] and learner.learn():
            self._report_health[learner]()

    def configure(self, rig: Rig) -> None:
        old, new = self._gaze, rig.gaze
        self._gaze = new
        self._learner = self.learners.get(new.law)
        self._integral = int({"pid": Integral.INTEGRATES, "predictive": Integral.SHADOWS}.get(new.law, 0))
        for learner in self.learners.values():
            learner.configure(new)
        if new.law != old.law:
            self._restart_law()
        self._set_gains()

    def warm(self) -> None:
        for learner in self.learners.values():
            learner.start()
            learner.control()
            learner.warm()

    def arrays(self) -> Arrays:
        arrays = {"feedback": self._feedback, "handover": self._handover}
        for name, learner in self.learners.items():
            arrays |= prefixed(name, learner.arrays())
        return arrays

    def learned(self) -> Arrays:
        return {k: v for name, law in self.learners.items() for k, v in prefixed(name, law.learned()).items()}

    def adopt(self, learned: Mapping[str, NDArray[Any]]) -> None:
        for name, learner in self.learners.items():
            learner.check(under(name, learned))
        for name, array in self.learned().items():
            array[...] = learned[name]

    def _restart_law(self) -> None:
        handover = self._handover[0]
        handover.has_fallen_back, handover.must_start, handover.strain = False, True, 0.0
        for name in ("learner_r2", "learner_mse", "learner_variance"):
            self._ticks[name][0, Part.GAZE] = 0.0
        self._set_gains()

    def _set_gains(self) -> None:
        gaze, head, handover = self._gaze, self._head[0], self._handover[0]
        set_gains(self._feedback[0], head, gaze, handover.has_fallen_back)
        predicts = gaze.law == "predictive" and not handover.has_fallen_back
        head.slew_speed = math.inf if predicts or not head.delay_s else BLIND_SLEW_RAD / head.delay_s
        handover.must_blend, self._ticks["head_delay_s"] = True, 0.0

    def _fall_back(self, learner: Learner) -> None:
        """Until the next start or change of law. What the learner knew is dropped, so it is never saved."""
        learner.forget()
        self._handover[0].has_fallen_back = True
        self._set_gains()
        self._plain_feedback(Integral.INTEGRATES)
