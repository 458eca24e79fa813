"""Runs whichever law the rig names, and falls back to plain feedback when it misbehaves."""

import math
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ....config.errors import InputError, Refusal
from ....config.gaze_laws import BUILT_IN, BUILT_IN_FOR_SPEEDS, GAZE_LAWS
from ....config.rig import Rig
from ...body.mount import Mount
from ...compiler import Boxed, bind
from ...controller import Arrays, prefixed, under
from ...state import Box
from ...tick import Part
from .feedback import Integral, new_feedback, plain_feedback, set_gains, start_feedback
from .handover import Handover, deliver, misbehaves
from .head import Head, Slot
from .law import GazeLaw, Situation
from .learner import Learner
from .speed.feedback import speed_feedback

# A law that cannot predict lags a slew by about its speed times the delay.
BLIND_SLEW_RAD = 0.1
KINDS = {False: ("torque", BUILT_IN, plain_feedback), True: ("speed", BUILT_IN_FOR_SPEEDS, speed_feedback)}


def _build(name: str, situation: Situation, built_in: Mapping[str, str], command: str) -> GazeLaw:
    make = GAZE_LAWS.load(name, built_in)
    try:
        law = make(situation)
    except Exception as error:
        raise InputError(
            f"gaze.law: {name} could not be built: {error!r}. Mend it, or name another."
        ) from error
    if not isinstance(law, GazeLaw):
        raise InputError(
            f"gaze.law: {name} is not a GazeLaw. Derive it from that class, as docs/laws.md shows."
        )
    if command not in law.commands:
        raise InputError(f"gaze.law: these joints take a {command}, which {name} cannot give. Name another.")
    return law


class HeadControl:
    """From the reference in `head` to the head's commands. One `start`, then `control` and `learn` a tick."""

    def __init__(self, rig: Rig, ticks: Boxed, head: Box[Head], slots: Box[Slot], mount: Box[Mount]) -> None:
        assert rig.mechanism
        self._ticks, self._axes, self._head = ticks, rig.mechanism.head, head
        self._feedback, self._handover = new_feedback(rig.mechanism, head), Handover.new()
        self._has_fallen_back, self._must_start = (
            self._handover[n].data for n in ("has_fallen_back", "must_start")
        )
        situation = Situation(rig.mechanism, head, slots, self._feedback, ticks)
        # Of other packages' laws only the chosen one is loaded, so that no other can break the head.
        command, built_in, feedback = KINDS[rig.takes_speeds]
        names = dict.fromkeys([*built_in, rig.gaze.law])
        self.laws = {name: _build(name, situation, built_in, command) for name in names}
        self.learners = {name: law for name in built_in if isinstance(law := self.laws[name], Learner)}
        """Those whose weights are saved. A file of them must not depend on which packages are installed."""
        self._plain_feedback = bind(feedback, self._feedback, head, slots, mount)
        self._misbehaves = bind(misbehaves, self._handover, head)
        self._deliver = bind(deliver, self._handover, head, ticks)
        self._gaze = rig.gaze
        self.configure(rig)

    def start(self) -> None:
        """Begins from the command that would hold the head."""
        feedback = self._feedback[0]
        feedback.last_error_rad[:] = feedback.error_rad_s[:] = 0.0
        self._plain_feedback(Integral.FIXED)
        start_feedback(feedback, self._ticks["command"][0, self._axes])
        self._restart_law()

    def control(self) -> None:
        law, fallen_back = self._law, self._has_fallen_back[0]
        self._plain_feedback(Integral.INTEGRATES if fallen_back else self._integral)
        if not fallen_back:
            if self._must_start[0]:
                self._must_start[0] = False
                law.start()
            law.control()
            if law.is_watched and self._misbehaves():
                self._fall_back()
        self._deliver()

    def learn(self) -> None:
        if not self._has_fallen_back[0] and self._law.learn():
            self._law.report()

    def configure(self, rig: Rig) -> None:
        old, new = self._gaze, rig.gaze
        if new.law not in self.laws:
            raise Refusal("Another package's law is loaded at the start. Set gaze.law, and start again.")
        self._gaze, self._law = new, self.laws[new.law]
        self._integral = int(self._law.integral)
        for law in self.laws.values():
            law.configure(new)
        if new.law != old.law:
            self._restart_law()
        self._set_gains()

    def warm(self) -> None:
        for law in self.laws.values():
            law.start()
            law.control()
            law.warm()

    def arrays(self) -> Arrays:
        arrays = {"feedback": self._feedback, "handover": self._handover}
        for name, law in self.laws.items():
            arrays |= prefixed(name, law.arrays())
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
        is_pid = handover.has_fallen_back or self._law.integral == Integral.INTEGRATES
        set_gains(self._feedback[0], head, gaze, handover.has_fallen_back, is_pid)
        predicts = self._law.predicts and not handover.has_fallen_back
        head.slew_speed = math.inf if predicts or not head.delay_s else BLIND_SLEW_RAD / head.delay_s
        handover.must_blend, self._ticks["head_delay_s"] = True, 0.0

    def _fall_back(self) -> None:
        """Until the next start or change of law. What it had learned is dropped, so it is never saved."""
        self._law.forget()
        self._handover[0].has_fallen_back = True
        self._set_gains()
        self._plain_feedback(Integral.INTEGRATES)
