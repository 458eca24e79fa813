"""The side thread: it listens to the loop and serves the control socket.

It runs an event loop and never touches a disk, so nothing holds up a heartbeat or an emergency stop.
"""

import asyncio
import contextlib
import math
import socket
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import numpy as np
import structlog

from ..config.errors import NoDaemon, Refusal
from ..rt_loop.faults import Cause
from ..rt_loop.safety.causes import Fault
from ..rt_loop.tick import TICK
from . import protocol
from .commands import Commands
from .downlink import Downlink
from .history import History
from .messages import TICKS_TAG, unpack
from .narrator import Narrator
from .notify import Notifier
from .protocol import Document
from .requests import Describe, Frames, Request, Stream, Subscribe
from .server import ControlServer
from .snapshot import SnapshotReader

PASS_S = 0.01
TELL_EVERY_S = 0.1
_STARTING_PASS_S = 0.2
# Lets the last answers and the last sample go out.
_FAREWELL_PASSES = 5
# A start is over when every device has connected, or has had this long to.
CONNECT_GRACE_S = 5.0
_HEARTBEATS_PER_SILENCE = 8
_SILENCE_PER_LATENESS = 3
_MAX_REMEMBERED_FAULTS = 1000

_log = structlog.get_logger()


class SideThread:
    def __init__(self, commands: Commands, notifier: Notifier, urdf: str | None = None) -> None:
        self._commands, self._notifier = commands, notifier
        self._loop, self._monitor, self._storage = commands.loop, commands.monitor, commands.storage
        rig = self._monitor.rig
        self._narrator = Narrator(notifier)
        self._downlink = Downlink(rig.daemon.telemetry_backlog)
        self._history = History(rig, urdf)
        self._ready, self._started, self._ended = asyncio.Event(), asyncio.Event(), asyncio.Event()
        # A loop that is only late must get to report its own overrun.
        late_s = max(rig.loop.overrun_after_ms / 1e3, rig.loop.period_s)
        self._silent_after_s = max(rig.daemon.loop_silent_after_ms / 1e3, _SILENCE_PER_LATENESS * late_s)
        self._silent_passes, self._stop_wanted = 0, False
        self._failure: Document = {}
        self.faults: deque[Document] = deque(maxlen=_MAX_REMEMBERED_FAULTS)
        """Every fault of this run, also those that were reset."""
        self.has_armed = False
        self.loop_finished = False
        """The loop ended in good order, with nothing driven."""

    async def run(
        self,
        listener: socket.socket,
        routine: Callable[[], Awaitable[None]],
        on_status: Callable[[Document], None] | None,
    ) -> None:
        """Returns when the loop has gone. `routine` runs once the start is over."""
        events = asyncio.get_running_loop()
        events.set_exception_handler(_log_bug)
        async with asyncio.TaskGroup() as group:
            server = group.create_task(ControlServer(listener, self._answer, self._follow).serve())
            duties = [
                group.create_task(d)
                for d in (self._listen(), self._keep_watch(on_status), self._start(routine))
            ]
            await self._ended.wait()
            events.remove_reader(self._loop.link)
            for duty in duties:
                duty.cancel()
            await self._see_clients_off()
            server.cancel()
        protocol.raise_if_error(self._failure)

    def stop(self) -> None:
        """Parks and ends; a locked hold waits for its operator. A signal handler may call it."""
        self._stop_wanted = True

    async def _see_clients_off(self) -> None:
        self._downlink.sample_early()
        for _ in range(_FAREWELL_PASSES):
            self._advance_downlink()
            await asyncio.sleep(PASS_S)

    def _follow(self, request: Stream | Subscribe) -> AsyncIterator[bytes]:
        if isinstance(request, Stream):
            return self._history.follow(request.every, request.backlog_s)
        return self._downlink.follow(request.after)

    async def _answer(self, request: Request) -> Document:
        is_stop = request.command == "stop"
        if is_stop and not self._ready.is_set():
            self.stop()
        elif not (self._started.is_set() or is_stop or (request.command == "estop" and self._ready.is_set())):
            raise NoDaemon("The daemon is still starting. Try again in a moment.")
        elif isinstance(request, Describe):
            return {"robot": self._history.robot}
        elif isinstance(request, Frames):
            return await self._history.frames(request.unix_s)
        elif request.command != "status":
            return {"status": await self._commands.carry_out(request)}
        return {"status": self._monitor.status()}

    async def _start(self, routine: Callable[[], Awaitable[None]]) -> None:
        while not self._ready.is_set():
            self._notifier.still_starting("compiling and loading the controllers")
            if self._stop_wanted:
                # It has driven nothing yet.
                self._loop.kill()
                self._ended.set()
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._ready.wait(), _STARTING_PASS_S)
        deadline_s = time.monotonic() + CONNECT_GRACE_S
        while not self._monitor.devices_ready and time.monotonic() < deadline_s:
            await asyncio.sleep(PASS_S)
        self._started.set()
        self._notifier.ready()
        _log.info("ready", socket=str(self._commands.control_socket))
        try:
            await routine()
        except Refusal as refusal:
            _log.error("refused", reason=str(refusal))

    async def _listen(self) -> None:
        readable = asyncio.Event()
        asyncio.get_running_loop().add_reader(self._loop.link, readable.set)
        while True:
            await readable.wait()
            readable.clear()
            self._silent_passes = 0
            for packet in self._loop.packets():
                if not packet:
                    return self._lose_loop(f"the loop process {self._loop.death()}")
                if packet.startswith(TICKS_TAG):
                    self._take_ticks(packet[len(TICKS_TAG) :])
                else:
                    self._take_message(unpack(packet))
                if self._ended.is_set():
                    return None

    async def _keep_watch(self, on_status: Callable[[Document], None] | None) -> None:
        await self._ready.wait()
        beat_every_s = self._monitor.rig.loop.daemon_silent_after_ms / 1e3 / _HEARTBEATS_PER_SILENCE
        beat_s = told_s = -math.inf
        # Silence is counted in passes, so a pause of the whole machine is not blamed on the loop.
        while self._silent_passes * PASS_S < self._silent_after_s:
            self._silent_passes += 1
            now_s = time.monotonic()
            if now_s + PASS_S - beat_s >= beat_every_s:
                beat_s = now_s
                self._loop.beat()
            if self._stop_wanted:
                self._stop_wanted = False
                self._loop.ask({"command": "shut_down"})
            self._commands.brake_if_lapsed(now_s)
            self._storage.ask_if_due(self._loop, now_s)
            self._advance_downlink()
            if self._started.is_set() and now_s - told_s >= TELL_EVERY_S:
                told_s, status = now_s, self._monitor.status()
                self._narrator.tell_status(status)
                if on_status:
                    on_status(status)
            await asyncio.sleep(PASS_S)
        # Woken later, it would act on a world that has moved on.
        self._loop.kill()
        self._lose_loop(f"the loop sent nothing for {self._silent_after_s:g} s, and was killed")

    def _advance_downlink(self) -> None:
        if self._started.is_set():
            self._downlink.advance(time.monotonic(), self._monitor.rig.daemon, self._monitor.status)

    def _take_ticks(self, packet: bytes) -> None:
        records = np.frombuffer(packet, TICK)
        self._monitor.tick = records[-1]
        self._monitor.results.judge(records[-1])
        self._commands.confirm()
        self._notifier.feed_watchdog()
        self._storage.add_ticks(packet)
        self._history.add(records)

    def _take_message(self, message: Document) -> None:
        match message["kind"]:
            case "reply":
                self._loop.take_reply(message)
            case "report":
                self._take_report(message["report"])
            case "fault":
                self._take_fault(message["fault"])
            case "snapshot":
                self._storage.take_snapshot(time.monotonic(), message["is_last"])
            case "ready":
                self._storage.attach(SnapshotReader(self._loop.memory_fd, message["arrays"]))
                self._monitor.report["grants"] = message["grants"]
                self._monitor.notes += filter(None, [message["arming_ban"]])
                _log.info("loop running", pid=self._loop.pid, **message["grants"])
                _log.info("weights", note=message["weights"])
            case "finished":
                self.loop_finished = True
                self._ended.set()
            case _:
                self._failure = message
                self._ended.set()

    def _take_report(self, report: Document) -> None:
        if self._monitor.report["powered"] and not report["powered"]:
            self._storage.save_weights_soon()
        self._monitor.report |= report
        self.has_armed |= report["state"] == "armed"
        self._ready.set()
        self._commands.update_marker()
        self._narrator.tell_report(self._monitor.report)

    def _take_fault(self, fault: Document) -> None:
        self.faults.append(fault)
        self._storage.recorder.add_fault(fault)
        _log.error("fault", cause=fault["cause"], detail=fault["detail"], remedy=fault["remedy"])

    def _lose_loop(self, detail: str) -> None:
        if self._ready.is_set():
            fault = Fault(Cause.LOOP_LOST, detail, time.monotonic()).describe()
            self._take_fault(fault)
            self._monitor.report |= {"state": "fault", "faults": [*self._monitor.report["faults"], fault]}
        elif not self._ended.is_set():
            self._failure = protocol.error_reply(Refusal(f"While starting, {detail}. Read the log above."))
        self._ended.set()


def _log_bug(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # asyncio's own handler would write to stderr from this thread.
    _log.error("unexpected", note=context["message"], exc_info=context.get("exception"))
