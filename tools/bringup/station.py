"""Opens a rig for a bring-up tool: the real loop, limits and drivers, ticking in the tool's own process.

    with open_station(rig, Terminal(arguments.yes), Setting() if arguments.sim else None) as station:
        station.get_consent("The arm unfolds and visits 12 poses.")
        station.arm()
        station.run_for(2.0, each_tick=collect)

However the block ends, the robot is parked and unpowered after it. While it is powered the loop ticks only
inside the station's methods, so anything slow belongs after `disarm`.
"""

import contextlib
import gc
import logging
import os
import signal
import socket
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import structlog

from ...config.errors import Refusal
from ...config.rig import Rig
from ...daemon import protocol
from ...daemon.camera import CameraSupervisor
from ...daemon.claims import Claims
from ...daemon.places import control_socket
from ...daemon.wiring import build_loop
from ...drivers.ports import Ports, SystemPorts
from ...rt_loop.clock import Clock, MonotonicClock
from ...rt_loop.device import Link
from ...rt_loop.faults import Cause
from ...rt_loop.realtime import NO_PRIORITY, Grants, enter_realtime
from ...rt_loop.safety.causes import CAUSES, Fault
from ...rt_loop.safety.transitions import HOLDING, LOCKED
from ...rt_loop.tick import State
from ..sim.launch import patient, simulated
from ..sim.lockstep import Lockstep
from ..sim.rigs import Setting
from ..sim.world import World
from .operator import Operator

WrapPorts: TypeAlias = Callable[[Ports, Clock], Ports]
CONNECT_WITHIN_S = 10.0
# Ctrl-Z too: a suspended loop would drop what it holds.
_INTERRUPTIONS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


class Stopped(Refusal):
    """The loop has latched a fault."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(f"Stopped by {fault.cause.name.lower()}: {fault.detail}. {CAUSES[fault.cause][1]}.")
        self.fault = fault


class Station:
    """Every method that lets time pass raises Stopped on a fault, and KeyboardInterrupt on a signal."""

    grants: Grants | None = None
    """None in lockstep."""
    camera: CameraSupervisor | None = None
    world: World | None = None

    def __init__(self, rig: Rig, ports: Ports, clock: Clock, operator: Operator) -> None:
        self.rig, self.ports, self.clock, self.operator = rig, ports, clock, operator
        self.loop = build_loop(rig, ports, clock)
        self.loop.warm()
        self.supervisor, self.ticks = self.loop.supervisor, self.loop.ticks
        self.interrupted, self.last_signal = False, signal.SIGINT
        self.stop_receiver: socket.socket | None = None
        self._has_consent = self._awaits_answer = self._has_tried_parking = False

    @property
    def now_s(self) -> float:
        return self.clock.now()

    def interrupt(self, number: int, _frame: object = None) -> None:
        self.interrupted, self.last_signal = True, number

    def step(self) -> None:
        self._tick()
        if self.interrupted:
            self.interrupted = False
            raise KeyboardInterrupt
        if self.supervisor.faults:
            raise Stopped(self.supervisor.faults[0])

    def run_for(self, duration_s: float, each_tick: Callable[[], object] | None = None) -> None:
        for _ in range(round(duration_s * self.rig.loop.rate_hz)):
            self.step()
            if each_tick:
                each_tick()

    def run_until(self, condition: Callable[[], object], timeout_s: float) -> bool:
        end_s = self.now_s + timeout_s
        while not (met := condition()) and self.now_s < end_s:
            self.step()
        return bool(met)

    def ask(self, question: str, *form: Any) -> Any:
        """As `Operator.ask`: by default yes or no. None if nobody answers. The loop goes on meanwhile."""
        self.operator.ask(question, *form)
        self._awaits_answer = True
        while self._awaits_answer:
            self.step()
        return self.operator.answer

    def prompt_rehearsal(self, text: str) -> None:
        """Tells an operator who rehearses on emulators what they would have seen."""
        if self.rig.simulated and not self.operator.consents:
            self.operator.say(f"(Rehearsal: {text})")

    def get_consent(self, motion: str) -> None:
        """`motion` says what will move, and how far. Emulators also move if nobody is there to answer."""
        self.operator.say(motion)
        question = "Is the robot clear and in its rest pose, with the emergency stop in your hand?"
        answer = self.operator.consents or self.ask(question)
        if not (self.rig.simulated if answer is None else answer):
            raise Refusal("Nothing was moved. Answer yes, or pass --yes, to allow the motion.")
        self._has_consent = True

    def connect(self) -> bool:
        """Waits until every device but the camera is ready, and says whether they are."""
        devices = [device for role, device in self.loop.devices.items() if role != "camera"]
        return self.run_until(lambda: all(d.link != Link.CONNECTING for d in devices), CONNECT_WITHIN_S)

    def zero(self) -> None:
        """Joints that have no zero get one: with the consent, the operator vouched for the rest pose."""
        if not self._has_consent:
            raise Refusal("The operator has not consented to any motion.")
        joints = self.loop.devices.get("joints")
        if self.connect() and joints and not joints.zeroed:
            self.supervisor.home()
            self.step()
            self.run_until(lambda: not self.supervisor.obstacle(), CONNECT_WITHIN_S)

    def arm(self) -> None:
        self.zero()
        self.supervisor.arm()
        if self.rig.devices.joints and self.rig.devices.joints.driver == "wam":
            self.operator.say("Press Shift-Activate on the WAM's pendant.")
        while self.supervisor.state != State.ARMED:
            self.step()

    def disarm(self) -> None:
        """Parks and cuts the power. `arm` may follow."""
        self.supervisor.disarm()
        while self.supervisor.state == State.STOPPING:
            self.step()

    def finish(self) -> None:
        """Stops as the daemon would. What cannot park by itself is held until the operator says more."""
        self.supervisor.shut_down()
        while not self.supervisor.finished:
            if self.supervisor.activity in (LOCKED, HOLDING):
                self._await_release()
            self._tick()

    def close(self) -> None:
        try:
            self.finish()
        finally:
            self.loop.close()

    def _await_release(self) -> None:
        supervisor = self.supervisor
        causes = [fault.cause for fault in supervisor.faults]
        # Nobody stands by an emulator.
        is_attended = Cause.ESTOP in causes or not (self.rig.simulated or self.world)
        if is_attended:
            self.operator.say("Stopped. Ctrl-C parks what is held, and `gazed estop --cut` drops it.")
            self.interrupted = False
            # Only Ctrl-C is the operator's word: a closed terminal or a SIGTERM must move nothing.
            while supervisor.powered and not (self.interrupted and self.last_signal == signal.SIGINT):
                self._tick()
        elif supervisor.activity == HOLDING or self._has_tried_parking:
            supervisor.estop(cut=True)
        self._has_tried_parking = True
        if Cause.HEAD_MOTOR_STUCK in causes:
            supervisor.estop(cut=True)
        if supervisor.powered:
            supervisor.reset()
            supervisor.disarm()
        supervisor.shut_down()

    def _tick(self) -> None:
        self.loop.step(self._take_stops)
        self._awaits_answer = self.operator.poll()

    def _take_stops(self) -> None:
        if self.stop_receiver:
            with contextlib.suppress(BlockingIOError):
                word = self.stop_receiver.recv(len(protocol.HOLD), socket.MSG_DONTWAIT)
                self.supervisor.estop(word == protocol.CUT)


def _as_they_are(ports: Ports, clock: Clock) -> Ports:
    return ports


@contextlib.contextmanager
def lockstep_station(
    rig: Rig, world: World, operator: Operator, *, wrap_ports: WrapPorts = _as_they_are
) -> Iterator[Station]:
    """`rig` is what the tool is told; `world` is what is true."""
    lockstep = Lockstep(rig, world)
    with contextlib.closing(Station(rig, wrap_ports(lockstep, lockstep), lockstep, operator)) as station:
        station.world = world
        yield station


@contextlib.contextmanager
def open_station(
    rig: Rig,
    operator: Operator,
    simulate: Setting | None = None,
    *,
    with_camera: bool = True,
    wrap_ports: WrapPorts = _as_they_are,
) -> Iterator[Station]:
    """In real time, on the rig's devices or, with `simulate`, on emulators. Refuses what a daemon holds."""
    with contextlib.ExitStack() as stack:
        if simulate:
            emulated = simulated(patient(rig), simulate.scenario, simulate.seed, simulate.motion)
            rig = stack.enter_context(emulated).rig
        claims = stack.enter_context(Claims())
        claims.take_devices(rig)
        camera = None
        if rig.devices.camera and with_camera:
            # What the supervisor would log is in its status too, and stdout is kept for the result.
            structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
            camera = stack.enter_context(contextlib.closing(CameraSupervisor(rig)))
            camera.start()
        clock = MonotonicClock(rig.loop.spin_us / 1e6)
        ports = wrap_ports(SystemPorts(camera.loop_end.fileno() if camera else None), clock)
        station = Station(rig, ports, clock, operator)
        station.camera = camera
        if not simulate:
            # No daemon answers here, but `gazed estop` reaches the loop as it always does.
            claims.take_socket(control_socket(), on_wait=lambda: None)
            claims.listener.close()
            station.stop_receiver = claims.stop_receiver
        for number in _INTERRUPTIONS:
            before = signal.signal(number, station.interrupt)
            stack.callback(signal.signal, number, before)
        station.grants = stack.enter_context(_real_time(rig))
        if not (station.grants.priority or rig.simulated):
            station.supervisor.arming_ban = NO_PRIORITY
        yield stack.enter_context(contextlib.closing(station))


@contextlib.contextmanager
def _real_time(rig: Rig) -> Iterator[Grants]:
    cores = os.sched_getaffinity(0)
    # Libraries must not write to a terminal from inside a tick.
    logging.disable()
    try:
        yield enter_realtime(rig.loop.priority, rig.loop.cpu)
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER | os.SCHED_RESET_ON_FORK, os.sched_param(0))
        os.sched_setaffinity(0, cores)
        gc.enable()
        logging.disable(logging.NOTSET)
