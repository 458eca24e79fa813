"""Takes commands before each tick and publishes after it, inside the loop process."""

import contextlib
import math
import os
import select
import socket
import time

from ..config.errors import GazedError, Refusal
from ..drivers.client_imu import ClientImu
from ..rt_loop.controller import prefixed
from ..rt_loop.faults import Cause
from ..rt_loop.goals import GOALS
from ..rt_loop.loop import Loop
from ..rt_loop.safety.transitions import HOLDING, LOCKED, WORKING
from ..rt_loop.tick import Part, Phase
from . import protocol
from .loop_outbox import Outbox
from .messages import HEARTBEAT, LEARNED, MAX_PACKET_BYTES, STATE, to_goal, unpack, with_values
from .monitor import Monitor
from .orphan import OrphanServer
from .protocol import Document
from .snapshot import SnapshotWriter

REPORT_EVERY_S = 0.2
STATISTICS_EVERY_S = 1.0
_MAX_PACKETS_PER_TICK = 32
_ORPHAN_SERVES_EVERY_S = 0.01


class LoopServer:
    def __init__(
        self,
        loop: Loop,
        link: socket.socket,
        stop_receiver: socket.socket,
        memory_fd: int,
        listener: socket.socket,
    ) -> None:
        self._loop, self._supervisor, settings = loop, loop.supervisor, loop.pilot.rig.loop
        self._link, self._stop_receiver = link, stop_receiver
        self._poll = select.poll()
        for source in (stop_receiver, link):
            source.setblocking(False)
            self._poll.register(source, select.POLLIN)
        self._packet = memoryview(bytearray(MAX_PACKET_BYTES))
        self._outbox = Outbox(link, loop.ticks, settings.rate_hz)
        arrays = prefixed(STATE[:-1], loop.pilot.arrays()) | prefixed(LEARNED[:-1], loop.pilot.learned())
        self._snapshot = SnapshotWriter(memory_fd, arrays)
        # Silence is counted in ticks that ran, so a pause of the whole machine is not blamed on the daemon.
        self._max_silent_ticks = max(2, math.ceil(settings.daemon_silent_after_ms / 1e3 * settings.rate_hz))
        self._report_every = max(1, round(REPORT_EVERY_S * settings.rate_hz))
        self._silent_ticks = self._ticks_to_report = self._pauses = 0
        self._statistics_s = self._served_s = -math.inf
        self._orphan_server, self._facts = OrphanServer(listener, self._answer_client), {}
        self._reported: object = None
        self._reply: Document | None = None
        self._wants_snapshot = False
        self.signalled = False
        """Set by a signal handler: park and exit."""
        self.orphaned = False

    def report_ready(self, **facts: object) -> None:
        self._facts = facts
        self._outbox.tell({"kind": "ready", "arrays": self._snapshot.names, **facts})
        self._send_snapshot()
        self._report()

    def report_finished(self) -> None:
        self._send_snapshot(is_last=True)
        self._statistics_s = -math.inf
        self._report()
        self._outbox.tell({"kind": "finished"})
        self._outbox.finish()

    def take_commands(self) -> None:
        self._silent_ticks += 1
        for descriptor, _ in self._poll.poll(0):
            if descriptor == self._link.fileno():
                self._read_link()
            else:
                self._read_stops()
        if self.orphaned:
            self._supervisor.exiting = True
            if self._loop.clock.now() - self._served_s >= _ORPHAN_SERVES_EVERY_S:
                self._served_s = self._loop.clock.now()
                self._orphan_server.serve()
        elif self._silent_ticks > self._max_silent_ticks and self._supervisor.activity == WORKING:
            self._pauses += 1
            self._supervisor.handle("daemon late")
        if self.signalled:
            self.signalled = False
            self._supervisor.shut_down()

    def publish(self) -> None:
        outbox, reply, self._reply = self._outbox, self._reply, None
        if self.orphaned:
            return
        if reply:
            # Before this tick's record, so that a recording has the command where it took effect.
            if self._reported is None:
                self._report()
            outbox.tell(reply)
        outbox.add_tick()
        if reply:
            outbox.send_ticks()
        self._ticks_to_report -= 1
        is_due = self._ticks_to_report <= 0 and not outbox.is_backed_up
        if is_due or self._condition() != self._reported or self._loop.new_faults:
            self._report()
        if self._wants_snapshot:
            self._send_snapshot()

    def _read_stops(self) -> None:
        with contextlib.suppress(BlockingIOError):
            for _ in range(_MAX_PACKETS_PER_TICK):
                self._supervisor.estop(self._stop_receiver.recv(len(protocol.HOLD)) == protocol.CUT)

    def _read_link(self) -> None:
        """Obeys at most one command, so that no flood can make a tick long."""
        for _ in range(_MAX_PACKETS_PER_TICK):
            try:
                size = self._link.recv_into(self._packet)
            except BlockingIOError:
                return
            except ConnectionError:
                size = 0
            if not size:
                self._poll.unregister(self._link)
                self.orphaned = True
                self._supervisor.trip(Cause.DAEMON_LOST, "the daemon died")
                self._supervisor.shut_down()
                return
            if self._silent_ticks > self._max_silent_ticks:
                self._supervisor.handle("daemon back")
            self._silent_ticks = 0
            if self._packet[:size] != HEARTBEAT:
                self._answer(unpack(bytes(self._packet[:size])))
                return

    def _answer(self, command: Document) -> None:
        self._reply = {"kind": "reply"} | self._carry_out(command)

    def _answer_client(self, command: Document) -> Document:
        if command["command"] != "status" and (error := self._carry_out(command)):
            return error
        monitor = Monitor(self._loop.pilot.rig)
        monitor.tick, monitor.notes = self._loop.ticks[0], ["the daemon has died, and nothing is recorded"]
        monitor.report = self._describe() | self._loop.statistics() | {"grants": self._facts.get("grants")}
        recording = {"state": "off", "file": None, "note": None}
        return {
            "status": monitor.status() | {"daemon_pid": 0, "loop_pid": os.getpid(), "recording": recording}
        }

    def _carry_out(self, command: Document) -> Document:
        """Returns the error, if any."""
        try:
            if time.monotonic() > command.pop("expires_s", math.inf):
                raise Refusal(protocol.EXPIRED)
            self._obey(command.pop("command"), command)
        except GazedError as error:
            return protocol.error_reply(error)
        except Exception as error:
            self._supervisor.trip(Cause.SOFTWARE_ERROR, repr(error))
            return protocol.error_reply(Refusal(f"The loop failed on this command: {error!r}"))
        return {}

    def _obey(self, name: str, arguments: Document) -> None:
        if name == "snapshot":
            self._wants_snapshot = True
        elif name in GOALS:
            self._loop.pursue(to_goal(name, arguments))
        elif name == "imu":
            if not isinstance(imu := self._loop.devices.get("imu"), ClientImu):
                raise Refusal('This rig takes no IMU samples. Give [devices.imu] the driver "client".')
            imu.take(**arguments)
        elif name == "set":
            self._configure(arguments["values"])
        else:
            self._change_state(name, arguments)
            self._reported = None

    def _configure(self, values: Document) -> None:
        pilot = self._loop.pilot
        before = pilot.rig
        try:
            pilot.configure(with_values(before, values))
        except GazedError:
            pilot.configure(before)
            raise

    def _change_state(self, name: str, arguments: Document) -> None:
        supervisor = self._supervisor
        match name:
            case "arm":
                supervisor.arm(**arguments)
            case "disarm":
                supervisor.disarm()
            case "estop":
                supervisor.estop(**arguments)
            case "reset":
                supervisor.reset()
            case "home":
                supervisor.home()
                # Someone's hands may be on the robot, so an arming that waited for the zero is called off.
                supervisor.disarm()
            case "stop" if supervisor.activity == LOCKED:
                raise Refusal(protocol.LOCKED)
            case _:
                supervisor.shut_down()

    def _send_snapshot(self, is_last: bool = False) -> None:
        self._wants_snapshot = False
        # The daemon did not ask for the last one, and may still be reading a checkpoint.
        self._snapshot.take(LEARNED if is_last else "")
        self._outbox.tell({"kind": "snapshot", "is_last": is_last})

    def _condition(self) -> object:
        supervisor = self._supervisor
        return supervisor.activity, supervisor.state, len(supervisor.parts), supervisor.exiting

    def _report(self) -> None:
        loop, now_s = self._loop, time.monotonic()
        while loop.new_faults:
            self._outbox.tell({"kind": "fault", "fault": loop.new_faults.popleft().describe()})
        self._ticks_to_report, self._reported = self._report_every, self._condition()
        report = self._describe()
        if now_s - self._statistics_s >= STATISTICS_EVERY_S:
            self._statistics_s = now_s
            report |= loop.statistics()
        self._outbox.tell({"kind": "report", "report": report})

    def _describe(self) -> Document:
        supervisor, now_s = self._supervisor, time.monotonic()
        would_roll = (
            supervisor.parts == {Part.DRIVE} and self._loop.ticks["phase"][0, Part.DRIVE] != Phase.RESTING
        )
        held = protocol.WOULD_ROLL if would_roll else protocol.HELD
        return {
            "state": supervisor.state.name.lower(),
            "activity": supervisor.activity.name.lower(),
            "release": {LOCKED: protocol.LOCKED, HOLDING: held}.get(supervisor.activity),
            "powered": supervisor.powered,
            "was_cut": supervisor.was_cut,
            "exiting": supervisor.exiting,
            "faults": [fault.describe() for fault in supervisor.faults],
            "pauses": self._pauses,
            "dropped_ticks": self._outbox.dropped_ticks,
            "devices": {
                role: {
                    "link": device.link.name.lower(),
                    "note": device.note,
                    "zeroed": bool(device.zeroed),
                    "age_s": now_s - float(device.heard_s) if math.isfinite(device.heard_s) else None,
                    "bad_frames": int(device.bad_frames),
                }
                for role, device in self._loop.devices.items()
            },
        }
