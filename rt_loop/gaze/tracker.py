"""Keeps the head's camera on the target, with whichever law the rig names."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...config.errors import Refusal
from ...config.gaze import FARTHEST_TARGET_M
from ...config.rig import Rig
from ..compiler import Boxed, bind, new_record
from ..controller import Arrays, prefixed, under
from ..goals import Look
from ..laws.gaze.feedback import Integral, new_feedback, plain_feedback, set_gains
from ..laws.gaze.fel import Fel
from ..laws.gaze.learner import Learner
from ..laws.gaze.predictive import Predictive
from ..tick import Part
from .handover import HANDOVER, deliver, misbehaves, report_health
from .head import grid_time, new_head, remember
from .mount import locate_mount, new_mount
from .reference import aim, follow

# A law that cannot predict lags a slew by about its speed times the delay.
BLIND_SLEW_RAD = 0.1
_FOLLOWED_TO, _FALLEN_BACK, _RESTART = range(3)


class Tracker:
    """`observe` runs on every tick. Tracking is one `start`, then `control` and `learn` on each tick."""

    def __init__(self, rig: Rig, ticks: Boxed) -> None:
        assert rig.mechanism
        self._ticks, self._axes = ticks, rig.mechanism.head
        self._mount = new_mount(rig)
        self._head, self._slots = head, slots = new_head(rig)
        self._feedback, self._handover = new_feedback(rig.mechanism, head), new_record(HANDOVER)
        self._now, self._progress = head["now"].data, np.zeros(3, np.int64).data
        self._count = rig.mechanism.head_axes
        self.learners: dict[str, Learner] = {
            "predictive": Predictive(rig.mechanism, head, slots),
            "fel": Fel(head, slots, self._feedback, by_momentum=False),
            "fel-momentum": Fel(head, slots, self._feedback, by_momentum=True),
        }
        self._grid_time = bind(grid_time, head, ticks)
        self._locate_mount = bind(locate_mount, self._mount, ticks)
        self._remember = bind(remember, head, slots, self._mount, ticks)
        self._aim, self._follow = bind(aim, head, self._mount), bind(follow, head, slots)
        self._plain_feedback = bind(plain_feedback, self._feedback, head, self._mount, ticks)
        self._misbehaves = bind(misbehaves, self._handover, head)
        self._deliver = bind(deliver, self._handover, head, ticks)
        self._report_health = {
            law: bind(report_health, ticks, law.score[: self._count], law.covariance, law.ceiling)
            for law in self.learners.values()
        }
        self.aim_rad = head["aim"][0, : self._count]
        """The look-at angles: unwrapped, within the limits and continuous."""
        self._gaze = rig.gaze
        self._set_target(rig.gaze.target_m, rig.gaze.target_is_direction)
        self.configure(rig)

    def observe(self) -> None:
        self._locate_mount(self._grid_time())
        self._remember()
        self._aim()

    def start(self) -> None:
        """Begins from rest, at the present angles and effort."""
        head, feedback, count = self._head[0], self._feedback[0], self._count
        head["reference"][:count] = self._ticks["position_rad"][0, self._axes]
        for name in ("reference_speed", "reference_acceleration", "catching_up", "error"):
            head[name] = 0.0
        feedback["last_error"] = feedback["error_rate"] = 0.0
        self._plain_feedback(Integral.FIXED)
        feedback["holding"][:count] = self._ticks["effort"][0, self._axes] - feedback["gravity"][:count]
        self._progress[_FOLLOWED_TO] = self._now[0] - 1
        self._restart_law()

    def control(self) -> None:
        progress = self._progress
        error_rad = self._follow(progress[_FOLLOWED_TO])
        progress[_FOLLOWED_TO] = self._now[0]
        fallen_back = progress[_FALLEN_BACK]
        self._plain_feedback(Integral.INTEGRATES if fallen_back else self._integral)
        if self._learner and not fallen_back:
            if progress[_RESTART]:
                progress[_RESTART] = 0
                self._learner.start()
            self._learner.control()
            if fallen_back := self._misbehaves():
                self._fall_back(self._learner)
        self._deliver(error_rad, fallen_back)

    def learn(self) -> None:
        learner = self._learner
        if learner and self._gaze.learning and not self._progress[_FALLEN_BACK] and learner.learn():
            self._report_health[learner]()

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
        self._learner = self.learners.get(new.law)
        self._integral = int({"pid": Integral.INTEGRATES, "predictive": Integral.SHADOWS}.get(new.law, 0))
        for learner in self.learners.values():
            learner.configure(new)
        if new.law != old.law:
            self._restart_law()
        self._set_gains()

    def warm(self) -> None:
        self.observe()
        self.start()
        self.control()
        for learner in self.learners.values():
            learner.start()
            learner.control()
            learner.warm()

    def arrays(self) -> Arrays:
        arrays = {"mount": self._mount, "head": self._head, "slots": self._slots, "feedback": self._feedback}
        arrays |= {"handover": self._handover, "progress": np.asarray(self._progress)}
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

    def _set_target(self, target_m: Sequence[float], is_direction: bool) -> None:
        # A direction is a point so far away that the camera's offset does not count.
        largest = max(map(abs, target_m))
        scaled = [x / largest * FARTHEST_TARGET_M for x in target_m] if is_direction else target_m
        self._ticks["target_m"] = scaled
        self._mount["target_is_point"] = not is_direction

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
