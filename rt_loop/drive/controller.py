"""The controller of the wheels: a goal's source says how to move, and a law finds the voltages."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ...config.errors import Refusal
from ...config.rig import Rig
from ..compiler import Boxed, Floats, new_record
from ..controller import Arrays, prefixed, under
from ..dock.docking import Docking
from ..goals import Dock, Drive, Follow, Goal
from ..laws.wheel.inverse_optimal import InverseOptimalLaw
from ..laws.wheel.law import WheelLaw
from ..laws.wheel.pi import FallbackLaw, PiFfLaw, PiLaw
from ..laws.wheel.rhonn import RhonnLaw
from ..laws.wheel.situation import new_situation
from ..tick import Mode, Part, Phase
from . import motion
from .sources import Cruise, Follower, Source

SHIPPED_LAWS = {"inverse-optimal": InverseOptimalLaw, "rhonn": RhonnLaw, "pi": PiLaw, "pi-ff": PiFfLaw}
NOBODY = -1
FALLBACK = "fallback"
# Entries of the state: the source with the goal, the law that was last stepped, and two flags.
_SOURCE, _LAW, _FALLEN_BACK, _RETUNED = range(4)


class DriveController:
    def __init__(self, rig: Rig, ticks: Boxed) -> None:
        self.situation = situation = new_situation(rig)
        self._rig, self._ticks = rig, ticks
        self._motion = new_record(motion.MOTION)
        delay_s = max(rig.link_delays_s()[rig.wheel_axes]) + rig.loop.inject_delay_ms / 1e3
        self.laws: dict[str, WheelLaw] = {name: build(situation) for name, build in SHIPPED_LAWS.items()}
        """An experiment may put its own law, built on `situation`, in the place of one."""
        self.laws[FALLBACK] = FallbackLaw(situation, delay_s)
        self._learner = cast(InverseOptimalLaw, self.laws["inverse-optimal"])
        self._law_numbers = {name: number for number, name in enumerate(self.laws)}
        self._cruise, self._follower = Cruise(ticks), Follower(ticks, situation, self._track_pose)
        self._sources: list[Source] = [self._cruise, self._follower]
        self.docking = Docking(rig, ticks) if rig.devices.camera else None
        self._docking_number = len(self._sources)
        if self.docking:
            self._sources.append(self.docking)
        self._state_array = np.array([NOBODY, NOBODY, False, False], dtype=np.int64)
        self._state = self._state_array.data
        self._mode, self._phase, self._fallback = (
            memoryview(ticks[name][0]) for name in ("mode", "phase", "fallback")
        )
        self._apply(rig)

    def control(self) -> None:
        period_starts = motion.sense(self._motion, self.situation, self._ticks)
        state, mode = self._state, self._mode[Part.DRIVE]
        if mode != Mode.RUN:
            self._drop_goal()
            state[_FALLEN_BACK] = False
        if self.docking:
            self.docking.observe(state[_SOURCE] == self._docking_number)
        if state[_SOURCE] != NOBODY and period_starts:
            self._serve_goal()
        if state[_SOURCE] == NOBODY:
            braking = motion.brake(self._motion, self.situation, self._ticks, mode != Mode.OFF)
            self._phase[Part.DRIVE] = Phase.BRAKING if braking else _IDLE_PHASES[mode]
        self._fallback[Part.DRIVE] = state[_FALLEN_BACK]

    def learn(self) -> None:
        motion.note_effort(self.situation, self._ticks)

    def pursue(self, goal: Goal) -> None:
        match goal:
            case Drive():
                self._cruise.start(goal, self._rig)
                self._take_from(self._cruise)
            case Follow():
                self._follower.start(goal, self._rig)
                self._take_from(self._follower)
            case Dock(teach=True) if self.docking:
                self.docking.teach()
            case Dock() if self.docking:
                self.docking.start()
                self._take_from(self.docking)
            case _:
                raise Refusal("Docking needs a camera. Add [devices.camera] to the rig file.")

    def configure(self, rig: Rig) -> None:
        if rig.drive != self._rig.drive:
            self._state[_RETUNED] = True
        if rig.drive.law != self._rig.drive.law:
            self._state[_FALLEN_BACK] = False
        self._apply(rig)

    def warm(self) -> None:
        boxes = (self._motion, self.situation, self._ticks)
        for kernel in (motion.sense, motion.set_off, motion.misbehaves):
            kernel(*boxes)
        motion.shape_reference(self._motion, self.situation, self._cruise.twist)
        motion.deliver(*boxes, False)
        motion.start_braking(self._motion, self._ticks)
        motion.brake(*boxes, False)
        self.learn()
        self._follower.step()
        if self.docking:
            self.docking.warm()
        for law in self.laws.values():
            law.engage()
            law.step()
            law.track_pose(np.zeros(3), np.zeros(2))
            law.forget()

    def arrays(self) -> Arrays:
        arrays: Arrays = {"state": self._state_array, "motion": self._motion, "situation": self.situation}
        for name, law in self.laws.items():
            arrays |= prefixed(name, law.arrays())
        for source in self._sources:
            arrays |= prefixed(type(source).__name__.lower(), source.arrays())
        return arrays

    def learned(self) -> Arrays:
        return {"wheels": self._learner.weights} | prefixed(
            "dock", self.docking.learned() if self.docking else {}
        )

    def adopt(self, learned: Mapping[str, NDArray[Any]]) -> None:
        if self.docking:
            self.docking.adopt(under("dock", learned))
        self._learner.adopt(learned["wheels"])

    def _apply(self, rig: Rig) -> None:
        self._rig = rig
        motion.configure_motion(self._motion, rig)
        for law in self.laws.values():
            law.configure(rig.drive)
        if self.docking:
            self.docking.configure(rig)

    def _take_from(self, source: Source) -> None:
        self._state[_SOURCE] = self._sources.index(source)

    def _drop_goal(self) -> None:
        if self._state[_LAW] != NOBODY:
            motion.start_braking(self._motion, self._ticks)
        self._state[_SOURCE] = self._state[_LAW] = NOBODY

    def _law_name(self) -> str:
        return FALLBACK if self._state[_FALLEN_BACK] else self._rig.drive.law

    def _track_pose(self, pose: Floats, twist: Floats) -> None:
        self.laws[self._law_name()].track_pose(pose, twist)

    def _serve_goal(self) -> None:
        state, boxes = self._state, (self._motion, self.situation, self._ticks)
        source = self._sources[state[_SOURCE]]
        phase = self._phase[Part.DRIVE] = source.step()
        if phase == Phase.BRAKING:
            self._drop_goal()
            return
        law_before = state[_LAW]
        if law_before == NOBODY:
            motion.set_off(*boxes)
        motion.shape_reference(self._motion, self.situation, source.twist)
        law = self._step_law()
        hand_over = law_before != NOBODY and (state[_LAW] != law_before or state[_RETUNED] != 0)
        state[_RETUNED] = False
        if law.learns and motion.misbehaves(*boxes):
            law.forget()
            state[_FALLEN_BACK], hand_over = True, False
            self._step_law()
        if motion.deliver(*boxes, hand_over):
            # What was learned from a stall is wrong, and braking would drive a reversed wheel on.
            law.forget()
            state[_SOURCE] = state[_LAW] = NOBODY

    def _step_law(self) -> WheelLaw:
        name = self._law_name()
        law, number = self.laws[name], self._law_numbers[name]
        if number != self._state[_LAW]:
            self._state[_LAW] = number
            law.engage()
        law.step()
        return law


_IDLE_PHASES = (Phase.OFF, Phase.WAITING, Phase.RESTING, Phase.RESTING)  # By mode.
