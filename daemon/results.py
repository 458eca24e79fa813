"""Gives each goal an id, and follows it to its result."""

from collections import deque
from dataclasses import dataclass

from ..config.rig import Rig
from ..rt_loop.compiler import Record
from ..rt_loop.goals import ACTIVE, Goal, Result
from ..rt_loop.tick import Mode, Part
from .protocol import Document

KEPT_GOALS = 8
_REPLACED = Result("cancelled", "Another goal took over.")
_STOPPED = Result("cancelled", "A stop or a fault ended it. See `gazed status`.")


@dataclass
class Pursuit:
    id: int
    goal: Goal
    result: Result = ACTIVE
    started_s: float | None = None
    """When its controller first worked on it. A head's goal may wait for `arm`."""

    def describe(self) -> Document:
        return {"id": self.id, "name": type(self.goal).__name__.lower(), **self.result._asdict()}


class Results:
    def __init__(self, rig: Rig) -> None:
        # The wheels' controller first acts on a goal at the start of its next period.
        wheel_period_s = rig.drive.ticks_per_step(rig.loop) * rig.loop.period_s if rig.chassis else 0.0
        self._stale_for_s = {Part.GAZE: 0.0, Part.DRIVE: wheel_period_s}
        self._kept = {part: deque[Pursuit](maxlen=KEPT_GOALS) for part in Part}
        self._count = 0

    def newest(self, part: Part) -> Pursuit | None:
        return self._kept[part][-1] if self._kept[part] else None

    def add(self, goal: Goal) -> Pursuit:
        """Just before the tick in which the loop took it."""
        if (last := self.newest(goal.part)) and last.result == ACTIVE:
            last.result = _REPLACED
        self._count += 1
        self._kept[goal.part].append(pursuit := Pursuit(self._count, goal))
        return pursuit

    def judge(self, tick: Record) -> None:
        now_s = float(tick["time_s"])
        for part in Part:
            if not (pursuit := self.newest(part)) or pursuit.result != ACTIVE:
                continue
            if tick["mode"][part] == Mode.RUN:
                pursuit.started_s = now_s if pursuit.started_s is None else pursuit.started_s
                if now_s - pursuit.started_s >= self._stale_for_s[part]:
                    pursuit.result = pursuit.goal.judge(tick, now_s - pursuit.started_s)
            elif pursuit.started_s is not None or part == Part.DRIVE:
                pursuit.result = _STOPPED

    def describe(self) -> list[Document]:
        pursuits = [pursuit for kept in self._kept.values() for pursuit in kept]
        return [pursuit.describe() for pursuit in sorted(pursuits, key=lambda pursuit: pursuit.id)]
