"""The controller of the wheels: a goal's source says how to move, and a law finds the voltages."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ...config.errors import Refusal
from ...config.rig import Rig
from ...config.wheel_laws import BUILT_IN, load_wheel_law
from ..compiler import Boxed, Floats, bind
from ..controller import Arrays, prefixed, under
from ..dock.docking import Docking
from ..goals import Dock, Drive, Follow, Goal
from ..laws.wheel.inverse_optimal import InverseOptimalLaw
from ..laws.wheel.law import WheelLaw
from ..laws.wheel.pi import FallbackLaw
from ..laws.wheel.situation import new_situation
from ..state import State
from ..tick import Mode, Part, Phase
from . import hold, motion
from .pursuit import Pursuit
from .sources import Cruise, Follower, Source, checked_waypoints

NOBODY = -1
FALLBACK = "Fallback"  # No law of the registry has a capital in its name.


class Duty(State):
    source: int  # That has the goal.
    law: int  # That drives the wheels. With NOBODY they are held.
    has_fallen_back: bool
    is_retuned: bool
    is_blocked: bool  # An obstacle has ended the goal.


class DriveController:
    def __init__(self, rig: Rig, ticks: Boxed) -> None:
        self.situation = situation = new_situation(rig)
        self._rig, self._ticks = rig, ticks
        self._motion, self._hold = motion.Motion.new(), hold.new_hold(rig, situation[0].period_s)
        # Of other packages' laws only the chosen one is loaded, so that no other can break the rover.
        names = dict.fromkeys([*BUILT_IN, rig.drive.law])
        self.laws: dict[str, WheelLaw] = {name: load_wheel_law(name)(situation) for name in names}
        self.laws[FALLBACK] = FallbackLaw(situation)
        self._learner = cast(InverseOptimalLaw, self.laws["inverse-optimal"])
        self._law_numbers = {name: number for number, name in enumerate(self.laws)}
        self._cruise, self._follower = Cruise(ticks), Follower(ticks, situation, self._track_pose)
        self._pursuit = Pursuit(ticks, situation)
        self._sources: list[Source] = [self._cruise, self._follower, self._pursuit]
        self.docking = Docking(rig, ticks) if rig.devices.camera else None
        self._docking_number = len(self._sources)
        if self.docking:
            self._sources.append(self.docking)
        self._duties = Duty.new()
        self._duty = self._duties[0]
        self._duty.source = self._duty.law = NOBODY
        self._mode, self._phase, self._fallback = (
            memoryview(ticks[name][0]) for name in ("mode", "phase", "fallback")
        )
        self._sense = bind(motion.sense, self._motion, situation, ticks)
        self._keep_still = bind(hold.hold, self._hold, ticks)
        self._apply(rig)

    def control(self) -> None:
        period_starts = self._sense()
        duty, mode = self._duty, self._mode[Part.DRIVE]
        if mode != Mode.RUN:
            if duty.law != NOBODY and motion.is_straining(self._motion, self.situation, self._ticks):
                # What a jammed or reversed wheel taught is wrong.
                self.laws[self._law_name()].forget()
            self._drop_goal()
            duty.has_fallen_back = duty.is_blocked = False
        if self.docking:
            self.docking.observe(duty.source == self._docking_number)
        if period_starts and duty.source != NOBODY:
            self._serve_goal()
        if duty.law == NOBODY:
            phase = self._keep_still(mode, period_starts)
            if mode == Mode.OFF:
                phase = Phase.OFF
            elif mode == Mode.RUN and duty.is_blocked:
                phase = Phase.BLOCKED
            elif mode == Mode.RUN and phase != Phase.BRAKING:
                phase = Phase.WAITING
            if duty.source == NOBODY:
                self._phase[Part.DRIVE] = phase
        self._fallback[Part.DRIVE] = int(duty.has_fallen_back)

    def learn(self) -> None:
        motion.note_effort(self.situation, self._ticks)

    def pursue(self, goal: Goal) -> None:
        match goal:
            case Drive():
                self._cruise.start(goal, self._rig)
                self._take_from(self._cruise)
            case Follow():
                waypoints = checked_waypoints(goal)
                source = self._pursuit if waypoints.shape[1] == 2 else self._follower
                source.start(waypoints, self._rig)
                self._take_from(source)
            case Dock(teach=True) if self.docking:
                self.docking.teach()
            case Dock() if self.docking:
                self.docking.start()
                self._take_from(self.docking)
            case _:
                raise Refusal("Docking needs a camera. Add [devices.camera] to the rig file.")

    def configure(self, rig: Rig) -> None:
        if rig.drive.law not in self.laws:
            raise Refusal("Another package's law is loaded at the start. Set drive.law, and start again.")
        if rig.drive != self._rig.drive:
            self._duty.is_retuned = True
        if rig.drive.law != self._rig.drive.law:
            self._duty.has_fallen_back = False
        self._apply(rig)

    def warm(self) -> None:
        boxes = (self._motion, self.situation, self._ticks)
        for kernel in (motion.set_off, motion.misbehaves, motion.is_straining):
            kernel(*boxes)
        motion.shape_reference(self._motion, self.situation, self._cruise.twist)
        motion.deliver(*boxes, False)
        hold.start_braking(self._hold, self._ticks)
        self.learn()
        for source in (self._follower, self._pursuit):
            source.step()
            source.remaining_m()
        if self.docking:
            self.docking.warm()
        for law in self.laws.values():
            law.engage()
            law.step()
            law.track_pose(np.zeros(3), np.zeros(2))
            law.forget()

    def arrays(self) -> Arrays:
        arrays: Arrays = {"duty": self._duties, "motion": self._motion, "hold": self._hold}
        arrays["situation"] = self.situation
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
        self._duty.source, self._duty.is_blocked = self._sources.index(source), False

    def _drop_goal(self) -> None:
        if self._duty.law != NOBODY:
            hold.start_braking(self._hold, self._ticks)
            self.situation["reference"] = self.situation["slope"] = 0.0
        self._duty.source = self._duty.law = NOBODY

    def _law_name(self) -> str:
        return FALLBACK if self._duty.has_fallen_back else self._rig.drive.law

    def _track_pose(self, pose: Floats, twist: Floats) -> None:
        self.laws[self._law_name()].track_pose(pose, twist)

    def _serve_goal(self) -> None:
        duty, boxes = self._duty, (self._motion, self.situation, self._ticks)
        source = self._sources[duty.source]
        phase, law_before = source.step(), duty.law
        if law_before == NOBODY:
            motion.set_off(*boxes)
        if duty.is_blocked or self._meets_obstacle(source):
            # The rover slows within its limits, and only then is it held.
            duty.is_blocked, source.twist[:] = True, 0.0
            slows = phase != Phase.BRAKING and law_before != NOBODY and self._motion[0].twist.any()
            phase = Phase.BLOCKED if slows else Phase.BRAKING
        self._phase[Part.DRIVE] = phase
        if phase == Phase.BRAKING:
            self._drop_goal()
            return
        motion.shape_reference(self._motion, self.situation, source.twist)
        law = self._step_law()
        hand_over = law_before != NOBODY and bool(duty.law != law_before or duty.is_retuned)
        duty.is_retuned = False
        if law.learns and motion.misbehaves(*boxes):
            law.forget()
            duty.has_fallen_back, hand_over = True, False
            self._step_law()
        motion.deliver(*boxes, hand_over)

    def _meets_obstacle(self, source: Source) -> bool:
        drive, docking = self._rig.drive, self.docking
        if not docking or source is docking or not drive.stop_for_obstacles or source.twist[0] <= 0:
            return False
        return docking.is_blocked(self._motion[0].twist[0], drive.acceleration_m_s2, source.remaining_m())

    def _step_law(self) -> WheelLaw:
        name = self._law_name()
        law, number = self.laws[name], self._law_numbers[name]
        if number != self._duty.law:
            self._duty.law = number
            law.engage()
        law.step()
        return law
