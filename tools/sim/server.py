"""Serves a world's emulators in real time: CAN over sockets of three kinds, and serial over ptys."""

import contextlib
import os
import select
import socket
import struct
import termios
import time
import tty
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import can

from ...config.base import CanLink, SerialLink
from ...config.errors import InputError
from .world import CanFrame, Emulator, World

_BAUDS = {
    getattr(termios, name): int(name[1:]) for name in dir(termios) if name[0] == "B" and name[1:].isdigit()
}


class Endpoint(ABC):
    """The emulator's end of one link."""

    link: CanLink | SerialLink
    """How a driver reaches it."""
    batch_s = 0.0008
    """Packets due this close together go out in one write."""

    def __init__(self, emulator: Emulator[Any]) -> None:
        self.emulator = emulator

    @abstractmethod
    def descriptors(self) -> list[int]: ...

    @abstractmethod
    def take(self, descriptor: int, now_s: float) -> None:
        """Hands what arrived to the emulator."""

    @abstractmethod
    def give(self, packets: list[tuple[float, Any]]) -> None:
        """Sends packets, each with its time on the monotonic clock, or drops what nobody takes."""

    @abstractmethod
    def close(self) -> None: ...


def open_endpoint(link: CanLink | SerialLink, emulator: Emulator[Any]) -> Endpoint:
    if isinstance(link, SerialLink):
        return PtyEndpoint(link, emulator)
    if link.interface == "socketcan" and link.is_virtual:
        return SocketCanEndpoint(link, emulator)
    return (UnixEndpoint if link.interface == "unix" else SocketcandEndpoint)(link, emulator)


class PtyEndpoint(Endpoint):
    def __init__(self, link: SerialLink, emulator: Emulator[bytes]) -> None:
        super().__init__(emulator)
        # The host's side stays open here too, or this side would report a hang-up between clients.
        self._ours, self._hosts = os.openpty()
        tty.setraw(self._hosts)
        os.set_blocking(self._ours, False)
        self.link = link.model_copy(update={"port": os.ttyname(self._hosts)})

    def descriptors(self) -> list[int]:
        return [self._ours]

    def take(self, descriptor: int, now_s: float) -> None:
        self.emulator.host_baud = _BAUDS.get(termios.tcgetattr(self._hosts)[4])
        with contextlib.suppress(BlockingIOError):
            self.emulator.receive(os.read(self._ours, 4096), now_s)

    def give(self, packets: list[tuple[float, bytes]]) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._ours, b"".join(data for _, data in packets))

    def close(self) -> None:
        os.close(self._ours)
        os.close(self._hosts)


class SocketcandEndpoint(Endpoint):
    """A socketcand server on the loopback interface, in raw mode."""

    # python-can needs each handshake reply to arrive alone.
    QUIET_AFTER_HANDSHAKE_S = 0.02
    MAX_CLIENTS = 8
    MAX_PENDING_BYTES = 4096

    def __init__(self, link: CanLink, emulator: Emulator[CanFrame]) -> None:
        super().__init__(emulator)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._clients: dict[int, socket.socket] = {}
        self._pending: dict[int, bytes] = {}
        self._listening_from_s: dict[int, float] = {}
        place = {"interface": "socketcand", "host": "127.0.0.1", "port": self._listener.getsockname()[1]}
        self.link = link.model_copy(update=place | {"channel": "can0"})

    def descriptors(self) -> list[int]:
        return [self._listener.fileno(), *self._clients]

    def take(self, descriptor: int, now_s: float) -> None:
        if descriptor not in self._clients:
            return self._accept()
        try:
            data = self._clients[descriptor].recv(4096)
            *messages, rest = (self._pending[descriptor] + data).split(b">")
            self._pending[descriptor] = rest
            for message in messages:
                self._obey(descriptor, message.split(), now_s)
            if data and len(rest) < self.MAX_PENDING_BYTES:
                return None
        except (OSError, ValueError, IndexError):
            pass
        return self._drop(descriptor)

    def give(self, packets: list[tuple[float, CanFrame]]) -> None:
        now_s = time.monotonic()
        text = "".join(
            f"< error {frame.can_id:03X} {due_s:.6f} >"
            if frame.is_error
            else f"< frame {frame.can_id:03X} {due_s:.6f} {frame.data.hex()} >"
            for due_s, frame in packets
        ).encode()
        for descriptor, from_s in self._listening_from_s.items():
            if now_s >= from_s:
                with contextlib.suppress(OSError):
                    self._clients[descriptor].send(text)

    def close(self) -> None:
        for descriptor in list(self._clients):
            self._drop(descriptor)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            client, _ = self._listener.accept()
            if len(self._clients) >= self.MAX_CLIENTS:
                return client.close()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.setblocking(False)
            self._clients[client.fileno()], self._pending[client.fileno()] = client, b""
            client.send(b"< hi >")
        return None

    def _obey(self, descriptor: int, words: list[bytes], now_s: float) -> None:
        if words[1] == b"send":
            data = bytes(int(word, 16) for word in words[4:])
            # The protocol has no flag for a remote request: it shows as a length without data.
            is_remote = not data and int(words[3], 16) > 0
            self.emulator.receive(CanFrame(int(words[2], 16), data, is_remote), now_s)
            self._listening_from_s[descriptor] = 0.0
            return
        self._clients[descriptor].send(b"< ok >")
        if words[1] == b"rawmode":
            self._listening_from_s[descriptor] = time.monotonic() + self.QUIET_AFTER_HANDSHAKE_S

    def _drop(self, descriptor: int) -> None:
        self._clients.pop(descriptor).close()
        del self._pending[descriptor]
        self._listening_from_s.pop(descriptor, None)


class UnixEndpoint(Endpoint):
    """Carries the kernel's `struct can_frame`, each when it has crossed the bus, as a CAN socket does."""

    LAYOUT = struct.Struct("=IB3x8s")
    batch_s = 0.0

    def __init__(self, link: CanLink, emulator: Emulator[CanFrame]) -> None:
        super().__init__(emulator)
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        self._listener.bind("")  # Linux picks a free abstract name.
        self._listener.listen()
        self._clients: dict[int, socket.socket] = {}
        self.link = link.model_copy(update={"channel": self._listener.getsockname()[1:].decode()})

    def descriptors(self) -> list[int]:
        return [self._listener.fileno(), *self._clients]

    def take(self, descriptor: int, now_s: float) -> None:
        try:
            if descriptor not in self._clients:
                client, _ = self._listener.accept()
                client.setblocking(False)
                self._clients[client.fileno()] = client
                return
            while True:
                can_id, length, data = self.LAYOUT.unpack(self._clients[descriptor].recv(self.LAYOUT.size))
                is_remote = bool(can_id & socket.CAN_RTR_FLAG)
                frame = CanFrame(can_id & socket.CAN_SFF_MASK, b"" if is_remote else data[:length], is_remote)
                self.emulator.receive(frame, now_s)
        except BlockingIOError:
            pass
        except (OSError, struct.error):
            if client := self._clients.pop(descriptor, None):
                client.close()

    def give(self, packets: list[tuple[float, CanFrame]]) -> None:
        for client in self._clients.values():
            with contextlib.suppress(OSError):
                for _, (can_id, data, _, is_error) in packets:
                    client.send(self.LAYOUT.pack(can_id | socket.CAN_ERR_FLAG * is_error, len(data), data))

    def close(self) -> None:
        for each in (self._listener, *self._clients.values()):
            each.close()


class SocketCanEndpoint(Endpoint):
    def __init__(self, link: CanLink, emulator: Emulator[CanFrame]) -> None:
        super().__init__(emulator)
        try:
            self._bus = can.Bus(link.channel, interface="socketcan", ignore_config=True)
        except (can.CanError, OSError) as error:
            raise InputError(f"cannot open {link.channel}: {error}. Create it with `ip link`.") from None
        self.link = link

    def descriptors(self) -> list[int]:
        return [self._bus.fileno()]

    def take(self, descriptor: int, now_s: float) -> None:
        while (message := self._bus.recv(0)) is not None:
            frame = CanFrame(message.arbitration_id, bytes(message.data), message.is_remote_frame)
            self.emulator.receive(frame, now_s)

    def give(self, packets: list[tuple[float, CanFrame]]) -> None:
        for _, frame in packets:
            with contextlib.suppress(can.CanError):
                self._bus.send(
                    can.Message(arbitration_id=frame.can_id, data=frame.data, is_extended_id=False), 0
                )

    def close(self) -> None:
        self._bus.shutdown()


class WorldClock:
    """The world's time: the monotonic clock's, less `epoch_s`.

    Given patience, it stands still for that long when the host falls silent with a motor driven. A machine
    that stalls then costs a simulation time, instead of leaving its plant on an old torque.
    """

    def __init__(self, world: World, grace_s: float = 0.0, patience_s: float = 0.0) -> None:
        self.epoch_s = time.monotonic() - world.time_s
        self._world, self._grace_s, self._patience_s = world, grace_s, patience_s
        self.hear_host()

    def hear_host(self) -> None:
        self._heard_s, self._waited_s = self._world.time_s, 0.0

    def now(self) -> float:
        now_s = time.monotonic() - self.epoch_s
        ahead_s = now_s - max(self._heard_s + self._grace_s, self._world.time_s)
        slip_s = min(ahead_s, self._patience_s - self._waited_s)
        if slip_s > 0 and any(self._world.effort()):
            self.epoch_s += slip_s
            self._waited_s += slip_s
            return now_s - slip_s
        return now_s


def serve(world: World, endpoints: list[Endpoint], clock: WorldClock, keep_going: Callable[[], bool]) -> None:
    while keep_going():
        wake_s = min([world.time_s + world.step_s, *(_batch_due_s(e.emulator, e.batch_s) for e in endpoints)])
        owners = {descriptor: endpoint for endpoint in endpoints for descriptor in endpoint.descriptors()}
        readable = select.select(list(owners), [], [], max(wake_s - clock.now(), 0))[0]
        now_s = clock.now()
        world.advance_to(now_s)
        for descriptor in readable:
            owners[descriptor].take(descriptor, now_s)
            clock.hear_host()
        now_s = clock.now()
        for endpoint in endpoints:
            outbox, due = endpoint.emulator.outbox, []
            while outbox and outbox[0][0] <= now_s:
                due_s, packet = outbox.popleft()
                due.append((clock.epoch_s + due_s, packet))
            if due:
                endpoint.give(due)


def _batch_due_s(emulator: Emulator[Any], batch_s: float) -> float:
    """When the last packet of the first burst is due."""
    due_s = float("inf")
    for arrives_s, _ in emulator.outbox:
        if arrives_s > emulator.outbox[0][0] + batch_s:
            break
        due_s = arrives_s
    return due_s
