"""A client for the control socket. It needs only the standard library.

with Client() as robot:
    robot.arm()
    robot.look(2.0, 0.3, 0.8)
"""

import contextlib
import json
import select
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, cast

from ..config.errors import InputError, NoDaemon, Refusal
from . import protocol
from .places import control_socket, last_words, short_address, stop_socket
from .protocol import Document
from .status import Sample, Status


class Client:
    """Every method returns once the loop has acted, or raises Refusal, InputError or NoDaemon.

    A command that takes longer than `lifetime_s` to get there is refused. A lost connection is made anew
    by the next call. One client serves one thread.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        lifetime_s: float = protocol.DEFAULT_LIFETIME_S,
        timeout_s: float = protocol.DEFAULT_TIMEOUT_S,
    ) -> None:
        self.path = Path(path) if path else control_socket()
        self._lifetime_s, self._timeout_s = lifetime_s, timeout_s + lifetime_s
        self._connection: _Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def status(self) -> Status:
        return self._ask("status")

    def arm(self) -> Status:
        """The state is `arming` until the devices have taken power."""
        return self._ask("arm")

    def disarm(self) -> Status:
        """The state is `stopping` until the robot is parked."""
        return self._ask("disarm")

    def estop(self, cut: bool = False) -> Status:
        """Goes straight to the loop first, so it works even if the daemon is frozen or gone."""
        reached_loop = signal_stop(self.path, cut)
        try:
            return self._ask("estop", cut=cut)
        except NoDaemon as error:
            if reached_loop:
                raise Refusal(
                    f"The stop went to the loop, but the daemon did not confirm it. {error}"
                ) from None
            raise

    def reset(self) -> Status:
        return self._ask("reset")

    def home(self) -> Status:
        return self._ask("home")

    def stop(self) -> Status:
        """The daemon parks the robot, then exits."""
        return self._ask("stop")

    def look(self, x_m: float, y_m: float, z_m: float, is_direction: bool = False) -> Status:
        return self._ask("look", target_m=[float(x_m), float(y_m), float(z_m)], is_direction=is_direction)

    def drive(self, speed_m_s: float, turn_rad_s: float, lasts_s: float = protocol.DEFAULT_DRIVE_S) -> Status:
        """The wheels brake after `lasts_s` unless another goal arrives."""
        return self._ask("drive", speed_m_s=float(speed_m_s), turn_rad_s=float(turn_rad_s), lasts_s=lasts_s)

    def follow(self, waypoints: Sequence[Sequence[float]]) -> Status:
        """Each waypoint is time from now, x, y and heading, in the odometry frame."""
        return self._ask("follow", waypoints=[list(map(float, waypoint)) for waypoint in waypoints])

    def dock(self, teach: bool = False) -> Status:
        return self._ask("dock", teach=teach)

    def set(self, *settings: str | Mapping[str, Any]) -> Status:
        """Changes live settings, all or none. Each is `"gaze.law=pid"` or `{"gaze.law": "pid"}`."""
        texts: list[str] = []
        for given in settings:
            texts += [given] if isinstance(given, str) else [f"{k}={json.dumps(v)}" for k, v in given.items()]
        return self._ask("set", settings=texts)

    def subscribe(self, after: int | None = None) -> Iterator[Sample]:
        """Yields the downlink until the daemon exits, on a connection of its own.

        `after` is the `sequence` of the last sample seen before an outage; the backlog then comes first.
        """
        with contextlib.closing(_Connection(self.path, self._timeout_s)) as connection:
            connection.ask({"command": "subscribe", "after": after}, self._lifetime_s)
            connection.wait_for_ever()
            with contextlib.suppress(NoDaemon):
                while True:
                    yield cast(Sample, connection.receive())

    def _ask(self, command: str, **arguments: Any) -> Status:
        if self._connection and self._connection.was_dropped():
            self.close()
        self._connection = self._connection or _Connection(self.path, self._timeout_s)
        try:
            reply = self._connection.ask({"command": command, **arguments}, self._lifetime_s)
        except (NoDaemon, KeyboardInterrupt):
            # An answer may still be on its way, and must not pass for the next one.
            self.close()
            raise
        return reply["status"]


def signal_stop(control: Path, cut: bool) -> bool:
    """Sends the loop an emergency stop without waiting. False if no loop took it."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
        try:
            with short_address(stop_socket(control)) as address:
                sender.sendto(protocol.CUT if cut else protocol.HOLD, address)
        except OSError:
            return False
    return True


class _Connection:
    def __init__(self, path: Path, timeout_s: float) -> None:
        self._path = path
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(timeout_s)
        self._lines = self._socket.makefile("rb")
        try:
            self._connect()
            greeting = self.receive()
            if greeting.get("protocol") != protocol.VERSION:
                raise Refusal(f"The daemon on {path} is another version of gazed. Use its own client.")
        except BaseException:
            self.close()
            raise
        self._set_clock(greeting)

    def ask(self, request: Document, lifetime_s: float) -> Document:
        line = protocol.encode(request | {"expires_s": time.monotonic() + self._clock_offset_s + lifetime_s})
        if len(line) > protocol.MAX_REQUEST_BYTES:
            raise InputError(f"A request may have {protocol.MAX_REQUEST_BYTES} bytes. Send less at a time.")
        try:
            self._socket.sendall(line)
        except OSError as error:
            raise self._lost(error) from None
        reply = self.receive()
        self._set_clock(reply)
        return protocol.raise_if_error(reply)

    def receive(self) -> Document:
        try:
            line = self._lines.readline()
        except OSError as error:
            raise self._lost(error) from None
        if not line.endswith(b"\n"):
            raise self._lost("it hung up")
        return json.loads(line)

    def was_dropped(self) -> bool:
        """Between two requests, only a hang-up makes the socket readable."""
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return bool(poll.poll(0))

    def wait_for_ever(self) -> None:
        self._socket.settimeout(None)

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def _connect(self) -> None:
        try:
            with short_address(self._path) as address:
                self._socket.connect(address)
        except PermissionError:
            raise Refusal(f"You may not use {self._path}. Join the group that owns it.") from None
        except (BlockingIOError, TimeoutError) as error:
            raise self._lost(error) from None
        except OSError:
            message = f"No daemon is running on {self._path}. Start one with `gazed start RIG`."
            with contextlib.suppress(OSError):
                message += "\n" + last_words(self._path).read_text(encoding="utf-8")
            raise NoDaemon(message) from None

    def _set_clock(self, message: Document) -> None:
        # The message's own delay makes this err towards an earlier expiry, never a later one.
        self._clock_offset_s = message["clock_s"] - time.monotonic()

    def _lost(self, reason: object) -> NoDaemon:
        return NoDaemon(f"The daemon on {self._path} does not answer: {reason}. Read its log.")
