"""The real loop and drivers, in lockstep with a simulated world."""

from collections.abc import Callable
from typing import Any

from ...config.rig import Rig
from ...daemon.wiring import build_loop
from ...rt_loop.tick import Part, Phase, State
from ..sim.lockstep import Lockstep
from ..sim.world import World

ARMING_TIMEOUT_S = 15.0


class Run:
    """`rig` is what the controller is told; `world` is what is true."""

    def __init__(self, rig: Rig, world: World) -> None:
        self.rig, self.world = rig, world
        self.lockstep = Lockstep(rig, world)
        self.loop = build_loop(rig, self.lockstep, self.lockstep)
        self.loop.warm()
        self.supervisor, self.ticks = self.loop.supervisor, self.loop.ticks

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        self.loop.close()

    @property
    def now_s(self) -> float:
        return self.lockstep.now()

    def phase(self, part: Part = Part.GAZE) -> Phase:
        return Phase(self.ticks["phase"][0, part])

    def faults(self) -> list[dict[str, Any]]:
        return [fault.describe() for fault in self.supervisor.faults]

    def run_for(self, duration_s: float, each_tick: Callable[[], object] | None = None) -> None:
        end_s = self.now_s + duration_s - self.rig.loop.period_s / 2
        while self.lockstep.now() < end_s:
            self.loop.step()
            if each_tick:
                each_tick()

    def run_until(self, condition: Callable[[], object], timeout_s: float) -> bool:
        end_s = self.now_s + timeout_s
        while not condition():
            if self.lockstep.now() >= end_s:
                return False
            self.loop.step()
        return True

    def arm(self) -> bool:
        """Connects, gives a zero where one is needed, and arms. Says whether that worked."""
        joints = self.loop.devices.get("joints")
        if joints and self.run_until(lambda: joints.link, ARMING_TIMEOUT_S) and not joints.zeroed:
            self.supervisor.home()
        self.supervisor.arm(when_ready=True)
        self.run_until(lambda: self.supervisor.state in (State.ARMED, State.FAULT), ARMING_TIMEOUT_S)
        return self.supervisor.state == State.ARMED

    def start_tracking(self, timeout_s: float = 120.0) -> bool:
        """Arms and unfolds."""
        if self.arm():
            self.run_until(lambda: self.phase() == Phase.TRACKING or self.supervisor.faults, timeout_s)
        return self.phase() == Phase.TRACKING
