"""Carries out the operator's requests, by way of the loop."""

import asyncio
import contextlib
import functools
import operator
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import structlog

from ..config.errors import InputError, Refusal
from ..config.load import change, is_live, parse_setting, to_document
from ..config.rig import Rig
from ..rt_loop.goals import ACTIVE, Dock, Drive, Goal, Locate, Result, Track
from ..rt_loop.tick import Part
from . import protocol
from .camera_link import ask_camera
from .client import signal_stop
from .loop_handle import LoopHandle
from .marker import MarkerWriter
from .messages import with_values
from .monitor import Monitor
from .protocol import Document
from .requests import Estop, Expiring, Imu, Leased, Pursue, Renew, Request, Set
from .results import Pursuit
from .storage import Storage

MARKER_TIMEOUT_S = 5.0
# Checking a setting takes a millisecond or so, which all clients together may ask for only this often.
_SETTING_INTERVAL_S = 0.005

# Sections that mean nothing without another.
_NEEDS = {"gaze": "mechanism", "drive": "chassis", "dock": "chassis"}

# It is over at once, so the wheels brake as they do after any other `drive`.
_BRAKE = Drive(0.0, 0.0, 1e-6)
_LAPSED = Result("cancelled", "Its sender did not renew it in time, so the wheels braked.")

_log = structlog.get_logger()


@dataclass
class Commands:
    loop: LoopHandle
    monitor: Monitor
    storage: Storage
    marker: MarkerWriter
    control_socket: Path
    stays_marked: bool = False
    """Keeps the marker while disarmed too, since a restart would arm."""

    def __post_init__(self) -> None:
        self._arms_under_way = self._stops = 0
        self._camera_tracks = False
        self._one_setting = asyncio.Lock()
        self._obeyed: list[asyncio.Future[Document]] = []
        self._leased: Pursuit | None = None
        self._leased_until_s = 0.0

    async def carry_out(self, request: Request) -> Document:
        """Returns the status from after the loop has acted."""
        command = request.to_command()
        if isinstance(request, Expiring) and time.monotonic() > request.expires_s:
            raise Refusal(protocol.EXPIRED)
        match request:
            case Imu():
                await self._ask(command)
            case Pursue() if isinstance(pose := request.to_goal(), Locate):
                await self._ask(command, lambda: self.storage.recorder.add_goal(pose))
            case Pursue():
                pursuit = await self._pursue(request, command)
                return self.monitor.status() | {"goal": pursuit.describe()}
            case Renew():
                self._renew(request)
            case Set():
                await self._set(request)
            case _ if request.command == "arm":
                await self.arm()
            case _:
                if isinstance(request, Estop):
                    signal_stop(self.control_socket, request.cut)
                self._stops += 1
                _log.info("command", name=request.command)
                await self._ask(command)
        return self.monitor.status()

    def confirm(self) -> None:
        """The monitor now has the tick in which the loop obeyed."""
        for answered in self._obeyed:
            if not answered.done():
                answered.set_result({})
        self._obeyed.clear()

    def brake_if_lapsed(self, now_s: float) -> None:
        """The loop needs no lease of its own, since it holds by itself if the daemon falls silent."""
        if not (self._leased and self._leased.result == ACTIVE and now_s > self._leased_until_s):
            return
        self._leased.result = _LAPSED
        _log.warning("goal ended", note=_LAPSED.message)

        def on_reply(reply: Document) -> None:
            if "error" not in reply:
                self._add_goal(_BRAKE)

        self.loop.ask({"command": "drive", **asdict(_BRAKE)}, on_reply)

    async def arm(self, when_ready: bool = False) -> None:
        """Only once the marker is on the disk, and only if no other change of state came meanwhile."""
        _log.info("command", name="arm")
        stops_before = self._stops
        self._arms_under_way += 1
        try:
            try:
                on_disk = asyncio.wrap_future(self.marker.want(self.monitor.report["faults"], retry=True))
                await asyncio.wait_for(on_disk, MARKER_TIMEOUT_S)
            except OSError as error:
                reason = error.strerror or "the disk does not answer"
                raise Refusal(
                    f"Cannot note on disk that the robot is armed: {reason}. Check the state directory."
                ) from None
            if self._stops != stops_before:
                raise Refusal("Another command came before the arming could start. Run `gazed arm` again.")
            await self._ask({"command": "arm", "when_ready": when_ready})
        finally:
            self._arms_under_way -= 1
            self.update_marker()

    def update_marker(self) -> None:
        report = self.monitor.report
        needed = report["powered"] or report["faults"] or self._arms_under_way or self.stays_marked
        self.marker.want(report["faults"] if needed else None)

    async def _pursue(self, request: Pursue, command: Document) -> Pursuit:
        goal, pursuits = request.to_goal(), list[Pursuit]()

        def on_accepted() -> None:
            pursuits.append(self._add_goal(goal))
            if isinstance(request, Leased) and request.lasts_s:
                self._leased, self._leased_until_s = pursuits[0], time.monotonic() + request.lasts_s
            if goal == Dock(teach=True):
                self.storage.save_weights_soon()

        if isinstance(goal, Track) and self.monitor.rig.devices.camera and self.monitor.rig.mechanism:
            await self._tell_camera(goal)
        await self._ask(command, on_accepted)
        if self._camera_tracks and goal.part == Part.GAZE and not isinstance(goal, Track):
            self._camera_tracks = False
            with contextlib.suppress(Refusal):
                await self._tell_camera(None)
        return pursuits[0]

    def _add_goal(self, goal: Goal) -> Pursuit:
        self.storage.recorder.add_goal(goal)
        return self.monitor.results.add(goal)

    def _renew(self, request: Renew) -> None:
        if not (self._leased and self._leased.id == request.goal and self._leased.result == ACTIVE):
            raise Refusal(f"Goal {request.goal} has ended, or is no `follow` or `dock` with `lasts_s`.")
        self._leased_until_s = time.monotonic() + request.lasts_s

    async def _tell_camera(self, goal: Track | None) -> None:
        camera = self.monitor.status()["camera"]
        if camera["state"] != "streaming":
            raise Refusal(f"The camera sends no pictures: {camera['note'] or 'it is still starting.'}")
        await asyncio.to_thread(ask_camera, self.control_socket, "track", goal=goal and asdict(goal))
        self._camera_tracks = goal is not None

    async def _set(self, request: Set) -> None:
        async with self._one_setting:
            await asyncio.sleep(_SETTING_INTERVAL_S)
            values = checked_settings(self.monitor.rig, request.settings)

            def on_accepted() -> None:
                self.monitor.rig = with_values(self.monitor.rig, values)
                self.storage.recorder.add_settings(self.monitor.rig)
                _log.info("settings", changed=values)

            await self._ask({"command": "set", "values": values, "expires_s": request.expires_s}, on_accepted)

    async def _ask(self, command: Document, on_accepted: Callable[[], None] = lambda: None) -> None:
        answered: asyncio.Future[Document] = asyncio.get_running_loop().create_future()

        def on_reply(reply: Document) -> None:
            # At once, so that it keeps its place among the ticks even if the client has gone.
            if "error" not in reply:
                on_accepted()
                self._obeyed.append(answered)
            elif not answered.done():
                answered.set_result(reply)

        self.loop.ask(command, on_reply)
        protocol.raise_if_error(await answered)


def checked_settings(rig: Rig, settings: list[str]) -> Document:
    """Each value as the schema leaves it, such as a law's name in lower case."""
    changes = dict(map(parse_setting, settings))
    document, values = to_document(change(rig, changes)), {}
    for key in changes:
        path = key.split(".")
        if path[0] in _NEEDS and _NEEDS[path[0]] not in document:
            raise InputError(f"{key} has no effect, since {rig.name} has no [{_NEEDS[path[0]]}].")
        if not is_live(rig, key):
            raise InputError(f"{key} cannot change while the loop runs. Put it in the rig file and restart.")
        values[key] = functools.reduce(operator.getitem, path, document)
    return values
