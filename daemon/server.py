"""The control socket. Each client has one request under way at a time, and waits for no other client."""

import asyncio
import contextlib
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from ..config.errors import GazedError, InputError
from . import protocol
from .protocol import Document
from .requests import Request, Stream, Subscribe, parse_request

Answer = Callable[[Request], Awaitable[Document]]
Follow = Callable[[Stream | Subscribe], AsyncIterator[bytes]]
# After each request a client rests this many times as long as the daemon worked on checking it.
_REST_PER_WORK = 10
_ACCEPT_PAUSE_S = 0.001
_TIME_TO_SPEAK_S = 0.03


@dataclass
class _Standing:
    proven: bool
    """It has sent a valid request."""
    heard_s: float

    def rank(self, now_s: float) -> tuple[bool, bool, float]:
        """The lowest is dropped to make room for a new client."""
        return now_s - self.heard_s < _TIME_TO_SPEAK_S, self.proven, self.heard_s


class ControlServer:
    def __init__(self, listener: socket.socket, answer: Answer, follow: Follow) -> None:
        self._listener, self._answer, self._follow = listener, answer, follow
        self._clients: dict[asyncio.Task[None], _Standing] = {}

    async def serve(self) -> None:
        """Runs until cancelled."""
        self._listener.setblocking(False)
        try:
            while True:
                # Out of descriptors, say: those connected are still served.
                with contextlib.suppress(OSError):
                    connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
                    self._admit(connection)
                await asyncio.sleep(_ACCEPT_PAUSE_S)
        finally:
            for client in self._clients:
                client.cancel()

    def _admit(self, connection: socket.socket) -> None:
        now_s = time.monotonic()
        if len(self._clients) >= protocol.MAX_CLIENTS:
            least = min(self._clients, key=lambda client: self._clients[client].rank(now_s))
            del self._clients[least]
            least.cancel()
        standing = _Standing(False, now_s)
        client = asyncio.create_task(self._attend(connection, standing))
        self._clients[client] = standing
        client.add_done_callback(lambda done: self._clients.pop(done, None))

    async def _attend(self, connection: socket.socket, standing: _Standing) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection, limit=protocol.MAX_REQUEST_BYTES)
        # What a client has not taken waits in the kernel's buffer or the downlink's backlog, not here.
        writer.transport.set_write_buffer_limits(0)
        try:
            with contextlib.suppress(OSError, asyncio.IncompleteReadError):
                await _send(writer, {"protocol": protocol.VERSION})
                try:
                    await self._converse(reader, writer, standing)
                except InputError as error:
                    await _send(writer, protocol.error_reply(error))
        finally:
            writer.transport.abort()

    async def _converse(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, standing: _Standing
    ) -> None:
        while True:
            line = await _read_line(reader)
            began_s, cpu_before_s, work_s = time.monotonic(), time.thread_time(), 0.0
            try:
                try:
                    request = parse_request(line)
                finally:
                    work_s = time.thread_time() - cpu_before_s
                standing.proven, standing.heard_s = True, began_s
                if isinstance(request, Stream | Subscribe):
                    return await self._stream(request, writer, standing)
                # A command that has begun runs to its end, even if its client is dropped.
                reply = await asyncio.shield(self._answer(request))
            except GazedError as error:
                reply = protocol.error_reply(error)
            await _send(writer, reply)
            rest_s = max(1 / protocol.MAX_REQUESTS_PER_S, _REST_PER_WORK * work_s)
            await asyncio.sleep(began_s + rest_s - time.monotonic())

    async def _stream(
        self, request: Stream | Subscribe, writer: asyncio.StreamWriter, standing: _Standing
    ) -> None:
        lines = self._follow(request)
        await _send(writer, {})
        async for line in lines:
            writer.write(line)
            await writer.drain()
            standing.heard_s = time.monotonic()
            await asyncio.sleep(0)


async def _read_line(reader: asyncio.StreamReader) -> bytes:
    first = await reader.readexactly(1)
    try:
        async with asyncio.timeout(protocol.CLIENT_TIMEOUT_S):
            return first if first == b"\n" else first + await reader.readuntil()
    except asyncio.LimitOverrunError:
        raise InputError(f"A request may have at most {protocol.MAX_REQUEST_BYTES} bytes.") from None
    except TimeoutError:
        raise InputError(f"A request must end in a newline within {protocol.CLIENT_TIMEOUT_S:g} s.") from None


async def _send(writer: asyncio.StreamWriter, document: Document) -> None:
    writer.write(protocol.encode(document | {"clock_s": time.monotonic()}))
    async with asyncio.timeout(protocol.CLIENT_TIMEOUT_S):
        await writer.drain()
