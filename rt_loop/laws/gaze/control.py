"""Runs whichever law the rig names, and falls back to plain feedback when a learner misbehaves."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....config.rig import Rig
from ...compiler import Boxed, bind, new_record
from ...controller import Arrays, prefixed, under
from ...tick import Part
from .feedback import Integral, new_feedback, plain_feedback, set_gains
from .fel import Fel
from .handover import HANDOVER, deliver, misbehaves, report_health
from .learner import Learner
from .predictive import Predictive

# A law that cannot predict lags a slew by about its speed times the delay.
BLIND_SLEW_RAD = 0.1
_FALLEN_BACK, _RESTART = range(2)


class HeadControl:
    """From the reference in `head` to the head's commands. One `start`, then `control` and `learn` a tick."""

    def __init__(self, rig: Rig, ticks: Boxed, head: Boxed, slots: Boxed, mount: Boxed) -> None:
        assert rig.mechanism
        self._ticks, self._axes, self._head = ticks, rig.mechanism.head, head
        self._feedback, self._handover = new_feedback(rig.mechanism, head), new_record(HANDOVER)
        self._progress, self._count = np.zeros(2, np.int64).data, rig.mechanism.head_axes
        self.learners: dict[str, Learner] = {
            "predictive": Predictive(rig.mechanism, head, slots),
            "fel": Fel(head, slots, self._feedback, by_momentum=False),
            "fel-momentum": Fel(head, slots, self._feedback, by_momentum=True),
        }
        self._plain_feedback = bind(plain_feedback, self._feedback, head, mount, ticks)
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
        feedback["last_error"] = feedback["error_rate"] = 0.0
        self._plain_feedback(Integral.FIXED)
        feedback["holding"][:count] = self._ticks["effort"][0, self._axes] - feedback["gravity"][:count]
        self._restart_law()

    def control(self) -> None:
        progress = self._progress
        fallen_back = progress[_FALLEN_BACK]
        self._plain_feedback(Integral.INTEGRATES if fallen_back else self._integral)
        if self._learner and not fallen_back:
            if progress[_RESTART]:
                progress[_RESTART] = 0
                self._learner.start()
            self._learner.control()
            if fallen_back := self._misbehaves():
                self._fall_back(self._learner)
        self._deliver(fallen_back)

    def learn(self) -> None:
        learner = self._learner
        if learner and self._gaze.learning and not self._progress[_FALLEN_BACK] and learner.learn():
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
        arrays = {"feedback": self._feedback, "handover": self._handover, "law": np.asarray(self._progress)}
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
        self._progress[_FALLEN_BACK], self._progress[_RESTART] = 0, 1
        self._handover["strain"] = self._handover["saturated_s"] = self._handover["age_s"] = 0.0
        for name in ("learner_r2", "learner_mse", "learner_variance"):
            self._ticks[name][0, Part.GAZE] = 0.0
        self._set_gains()

    def _set_gains(self) -> None:
        gaze, head, fallen_back = self._gaze, self._head, bool(self._progress[_FALLEN_BACK])
        set_gains(self._feedback, head, gaze, fallen_back)
        blind_s = 0.0 if gaze.law == "predictive" and not fallen_back else float(head["delay_s"][0])
        head["slew_speed"] = min(gaze.slew_speed_rad_s, BLIND_SLEW_RAD / blind_s if blind_s else math.inf)
        self._handover["blend_now"] = 1

    def _fall_back(self, learner: Learner) -> None:
        """Until the next start or change of law. What the learner knew is dropped, so it is never saved."""
        learner.forget()
        self._progress[_FALLEN_BACK] = 1
        self._set_gains()
        self._plain_feedback(Integral.INTEGRATES)
