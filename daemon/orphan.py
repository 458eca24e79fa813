"""The control socket of a loop whose daemon has died. It runs between two ticks, and never waits."""

import contextlib
import socket
import time
from collections.abc import Callable

from ..config.errors import GazedError, Refusal
from . import protocol
from .protocol import Document
from .requests import parse_request

COMMANDS = ("status", "estop", "reset", "disarm", "stop")
_MAX_CLIENTS, _MAX_REQUEST_BYTES = 8, 1024
_NO_DAEMON = (
    "The daemon has died, and its loop takes only `status`, `reset`, `disarm`, `stop` and `estop`. "
    "Stop it, then start gazed again."
)


class OrphanServer:
    def __init__(self, listener: socket.socket, answer: Callable[[Document], Document]) -> None:
        self._listener, self._answer = listener, answer
        listener.setblocking(False)
        self._unread: dict[socket.socket, bytes] = {}
        """For each client, oldest first, the start of its next request."""

    def serve(self) -> None:
        """Admits one client, and answers one request."""
        with contextlib.suppress(OSError):
            client, _ = self._listener.accept()
            client.setblocking(False)
            if len(self._unread) == _MAX_CLIENTS:
                self._drop(next(iter(self._unread)))
            self._unread[client] = b""
            self._send(client, {"protocol": protocol.VERSION})
        for client in list(self._unread):
            if line := self._read_line(client):
                return self._send(client, self._reply_to(line))
        return None

    def _read_line(self, client: socket.socket) -> bytes | None:
        if b"\n" not in self._unread[client]:
            try:
                more = client.recv(_MAX_REQUEST_BYTES - len(self._unread[client]))
            except BlockingIOError:
                return None
            except OSError:
                more = b""
            if not more:
                return self._drop(client)
            self._unread[client] += more
        line, newline, rest = self._unread[client].partition(b"\n")
        if newline:
            # It goes to the back of the queue.
            del self._unread[client]
            self._unread[client] = rest
        return newline and line + newline

    def _reply_to(self, line: bytes) -> Document:
        try:
            request = parse_request(line)
            if request.command not in COMMANDS:
                raise Refusal(_NO_DAEMON)
            return self._answer(request.to_command())
        except GazedError as error:
            return protocol.error_reply(error)

    def _send(self, client: socket.socket, document: Document) -> None:
        try:
            client.sendall(protocol.encode(document | {"clock_s": time.monotonic()}))
        except OSError:
            self._drop(client)

    def _drop(self, client: socket.socket) -> None:
        del self._unread[client]
        client.close()
