"""Runs a daemon from start to finish."""

import asyncio
import contextlib
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import structlog

from ..config.errors import Refusal
from ..config.load import to_document
from ..config.rig import Rig
from ..rt_loop.faults import Cause
from ..rt_loop.realtime import lock_memory
from . import places
from .camera import CameraSupervisor
from .claims import Claims
from .commands import Commands
from .logs import logging_to
from .loop_handle import LoopHandle
from .marker import Marker, MarkerWriter, leave_last_words
from .messages import Briefing
from .monitor import Monitor
from .notify import Notifier
from .protocol import DEFAULT_LIFETIME_S, Document
from .requests import Enable, Estop, Plain
from .side_thread import SideThread
from .signals import warm_attitudes
from .storage import Storage

SUMMARY_KEYS = ("rate_hz", "ticks", "missed_ticks", "dropped_ticks", "grants")
SUMMARY_KEYS += ("wake_latency_us", "tick_cpu_us", "read_to_write_us")
# The writers' threads hand the interpreter back to the side thread well within a tick.
_SWITCH_INTERVAL_S = 0.0002
# Above every ordinary process, and below the loop.
_PRIORITY = 1
_DISK_PATIENCE_S = 10.0
_ARMING_POLL_S = 0.05

_log = structlog.get_logger()


@dataclass(frozen=True)
class Options:
    arm: bool = False
    duration_s: float | None = None
    """Parks and exits this long after the start is over."""
    record: Path | None = None
    simulator_fd: int | None = None
    """Keeps a simulator that was started for this run alive. The loop inherits it."""
    control_socket: Path = field(default_factory=places.control_socket)
    state_directory: Path = field(default_factory=places.state_directory)
    quiet: bool = False
    """Logs only warnings and errors."""
    on_status: Callable[[Document], None] | None = None
    """Gets a `Status` at the telemetry rate, on the side thread, so it must not wait."""
    urdf: str | None = None
    """For clients that ask for the robot's description."""


@dataclass(frozen=True)
class Outcome:
    summary: Document
    """The loop's timing, and every fault of the run."""
    exit_code: int


def run_daemon(rig: Rig, options: Options) -> Outcome:
    """Returns when the loop has gone. Raises GazedError if it never ran."""
    notifier = Notifier()
    directory = places.rig_directory(options.state_directory, rig.name, rig.simulated)

    def on_wait() -> None:
        notifier.still_starting("waiting for the last loop to park")
        _log.info("waiting", note="the loop of a dead daemon is still parking")

    # Signals stay caught until the recording and the weights are safe.
    with contextlib.ExitStack() as handlers, logging_to(quiet=options.quiet), Claims() as claims:
        claims.take_socket(options.control_socket, on_wait)
        claims.take_devices(rig)
        claims.take_directory(directory)
        _log.info(
            "starting", rig=rig.name, simulated=rig.simulated, note="a first start compiles for a while"
        )
        commands = _assemble(rig, options, directory, claims)
        side_thread = SideThread(commands, notifier, options.urdf)
        _stop_on_signals(side_thread, handlers)
        # While the loop starts, and not between two heartbeats.
        warm_attitudes(rig)
        claims.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        gc.freeze()
        asyncio.run(_serve(side_thread, commands, claims, options))
        return _conclude(side_thread, commands, options, notifier.under_systemd)


def _assemble(rig: Rig, options: Options, directory: Path, claims: Claims) -> Commands:
    monitor, marker = Monitor(rig), Marker(directory)
    storage = Storage(rig, directory, options.record)
    claims.callback(storage.close)
    monitor.sections["recording"] = storage.recorder.status
    camera = None
    if rig.devices.camera:
        camera = CameraSupervisor(rig, claims.listen_for_camera(options.control_socket))
        claims.callback(camera.close)
        monitor.sections["camera"] = lambda: camera.status() | monitor.calibration()
    loop = LoopHandle()
    claims.callback(loop.close)
    briefing = Briefing(
        rig=to_document(rig),
        directory=str(directory),
        control_socket=str(options.control_socket),
        inherited_faults=marker.inherited_faults(),
        daemon_pid=os.getpid(),
        link_fd=loop.link_fd,
        stop_fd=claims.stop_receiver.fileno(),
        listener_fd=claims.listener.fileno(),
        memory_fd=loop.memory_fd,
        camera_fd=camera.loop_end.fileno() if camera else None,
    )
    loop.start(briefing, [*claims.lock_fds, *filter(None, [options.simulator_fd])])
    # Only the loop reads it, and a sender must be able to tell when the loop has gone.
    claims.stop_receiver.close()
    monitor.report["loop_pid"] = loop.pid
    if camera:
        camera.start()
    arms_itself = options.arm or rig.daemon.arm_at_boot
    return Commands(loop, monitor, storage, MarkerWriter(marker), options.control_socket, arms_itself)


def _stop_on_signals(side_thread: SideThread, handlers: contextlib.ExitStack) -> None:
    if threading.current_thread() is threading.main_thread():
        # Under nohup a hang-up stays ignored.
        hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
        for number in (signal.SIGTERM, signal.SIGINT, *hang_up):
            handlers.callback(signal.signal, number, signal.signal(number, lambda *_: side_thread.stop()))


async def _serve(side_thread: SideThread, commands: Commands, claims: Claims, options: Options) -> None:
    events = asyncio.get_running_loop()

    async def routine() -> None:
        _outrank_other_work()
        if options.duration_s is not None:
            events.call_later(options.duration_s, side_thread.stop)
            if options.simulator_fd:
                claims.callback(events.create_task(end_experiment()).cancel)
        joints = commands.monitor.report["devices"].get("joints")
        # A simulator of the run's own starts in the rest pose.
        if options.simulator_fd and joints and joints["link"] == "ready" and not joints["zeroed"]:
            await commands.carry_out(Enable(command="home", expires_s=time.monotonic() + DEFAULT_LIFETIME_S))
        if commands.stays_marked:
            await _arm_at_start(commands)

    async def end_experiment() -> None:
        # No operator will come to release an emulator that only this run can reach.
        while not (commands.monitor.report["exiting"] and commands.monitor.report["release"]):
            await asyncio.sleep(_ARMING_POLL_S)
        await commands.carry_out(Estop(command="estop", cut=True))

    await side_thread.run(claims.listener, routine, options.on_status)


def _outrank_other_work() -> None:
    """The robot holds while its daemon is late. Every thread needs priority: they share one lock."""
    lock_memory()
    for thread in threading.enumerate():
        with contextlib.suppress(OSError):
            policy = os.SCHED_RR | os.SCHED_RESET_ON_FORK
            os.sched_setscheduler(thread.native_id or 0, policy, os.sched_param(_PRIORITY))


async def _arm_at_start(commands: Commands) -> None:
    await commands.arm(when_ready=True)
    monitor = commands.monitor
    for _ in range(round(monitor.rig.loop.arming_timeout_s / _ARMING_POLL_S)):
        if monitor.report["state"] != "disarmed":
            return
        await asyncio.sleep(_ARMING_POLL_S)
    # A robot that arms whenever someone happens to plug it in is a trap.
    await commands.carry_out(Plain(command="disarm"))
    raise Refusal("The devices were not ready within loop.arming_timeout_s. See `gazed status`, then arm.")


def _conclude(side_thread: SideThread, commands: Commands, options: Options, under_systemd: bool) -> Outcome:
    report = commands.monitor.report
    if "grants" not in report:
        if under_systemd:
            raise SystemExit
        raise Refusal("Stopped before the loop had started.")
    faults = report["faults"]
    lost = not side_thread.loop_finished or Cause.DAEMON_LOST.name.lower() in [f["cause"] for f in faults]
    # The fault of a timed run on its own simulator ends with that simulator.
    is_experiment = options.simulator_fd is not None and options.duration_s is not None
    with contextlib.suppress(OSError):
        commands.marker.want(faults if faults and (lost or not is_experiment) else None).result(
            _DISK_PATIENCE_S
        )
    if faults:
        with contextlib.suppress(OSError):
            leave_last_words(options.control_socket, faults)
    status = commands.monitor.status()
    summary = {key: status[key] for key in SUMMARY_KEYS} | {"faults": list(side_thread.faults)}
    never_armed = options.arm and not side_thread.has_armed
    is_service = under_systemd and options.duration_s is None
    # systemd would answer a failure with a restart, which whoever asked for the stop does not want.
    failed = lost or (not is_service and (bool(faults) or never_armed))
    _log.info("stopped", ticks=summary["ticks"], missed_ticks=summary["missed_ticks"])
    return Outcome(summary, int(failed))
