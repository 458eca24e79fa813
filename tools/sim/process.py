"""The simulator as a process: emulators in real time, a rig file that reaches them, and a trace."""

import contextlib
import gc
import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...config.errors import InputError
from ...config.load import change, to_toml
from ...config.loop import LoopSection
from ...config.rig import Rig
from ...rt_loop.realtime import pin
from .ideal import with_ideal_drivers
from .rigs import Setting, build_world, with_simulated_camera
from .server import WorldClock, open_endpoint, serve
from .world import World

TRACE_PERIOD_S = 0.01
# A rig that tolerates a stall this long is meant for a busy machine, not for a test of its deadlines.
PATIENT_FROM_MS = 300.0
GRACE_S, GRACE_TICKS = 0.008, 2.5
HEADER = "# Written by `gazed sim`. It and its links exist only while that simulator runs.\n"


def run_simulator(
    rig: Rig, setting: Setting, rig_file: Path, trace_file: Path | None, keepalive_fd: int | None = None
) -> None:
    """Serves until a signal comes or, given `keepalive_fd`, until that pipe's last writer has gone."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN if keepalive_fd else lambda *_: stop.set())
    if keepalive_fd:
        threading.Thread(target=lambda: (os.read(keepalive_fd, 1), stop.set()), daemon=True).start()
    rig = with_ideal_drivers(rig)
    world = build_world(rig.model_copy(update={"simulated": True}), setting)
    # The first step compiles the plant, which must not count as time gone by.
    world.advance_to(world.step_s)
    with contextlib.ExitStack() as stack:
        changes: dict[str, object] = {"simulated": True}
        endpoints = []
        for role, link in rig.devices.links().items():
            endpoints.append(open_endpoint(link, world.emulators[role]))
            stack.callback(endpoints[-1].close)
            changes[f"devices.{role}.link"] = endpoints[-1].link.model_dump()
        camera = None
        if world.camera:
            from .camera.server import CameraServer

            camera = stack.enter_context(contextlib.closing(CameraServer(world.camera)))
            rig, changes["devices.camera.socket"] = with_simulated_camera(rig), camera.path
        trace = _start_trace(stack, world, trace_file) if trace_file else None
        gc.collect()
        gc.freeze()
        _write_atomically(rig_file, HEADER + to_toml(change(rig, changes)))
        # Its ports and ptys will pass to other programs.
        stack.callback(rig_file.unlink, missing_ok=True)
        _hurry(rig.loop)
        clock = _clock_for(rig, world)

        def keep_going() -> bool:
            if camera:
                camera.pump(clock.epoch_s)
            if trace:
                trace(clock.epoch_s)
            return not stop.is_set()

        serve(world, endpoints, clock, keep_going)


def _clock_for(rig: Rig, world: World) -> WorldClock:
    if rig.loop.overrun_after_ms < PATIENT_FROM_MS:
        return WorldClock(world)
    return WorldClock(world, max(GRACE_S, GRACE_TICKS * rig.loop.period_s), rig.loop.overrun_after_ms / 1e3)


def _write_atomically(path: Path, text: str) -> None:
    try:
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False, encoding="utf-8") as file:
            file.write(text)
        os.chmod(file.name, 0o644)
        os.replace(file.name, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another place.") from None


def _hurry(loop: LoopSection) -> None:
    """Hardware answers on time however busy the host is, so the emulators try to."""
    with contextlib.suppress(OSError):
        policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
        os.sched_setscheduler(0, policy, os.sched_param(max(loop.priority - 1, 1)))
        if loop.overrun_after_ms >= PATIENT_FROM_MS:
            # A virtual machine stalls one core at a time. On the loop's, the two stall together.
            pin(loop.cpu)


def _start_trace(stack: contextlib.ExitStack, world: World, path: Path) -> Callable[[float], None]:
    try:
        with path.open("wb") as file:
            # Another process writes, so that neither the disk nor a thread's lock can stall the emulators.
            writer = subprocess.Popen(
                ["cat"], stdin=subprocess.PIPE, stdout=file, bufsize=0, start_new_session=True
            )
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another place.") from None
    lines = stack.enter_context(writer).stdin
    assert lines
    due_s = 0.0

    def trace(epoch_s: float) -> None:
        nonlocal due_s
        if world.time_s >= due_s:
            due_s = max(due_s + TRACE_PERIOD_S, world.time_s)
            lines.write(json.dumps(trace_row(world, epoch_s)).encode() + b"\n")

    return trace


def trace_row(world: World, epoch_s: float) -> dict[str, Any]:
    return {
        "t": epoch_s + world.time_s,
        "effort": world.effort(),
        "position": world.position_rad(),
    } | world.truth()
