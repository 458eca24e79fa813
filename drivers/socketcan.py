"""SocketCAN with one system call for many frames. python-can takes two for each, and builds an object."""

import ctypes
import errno
import os
import select
import socket
import time
from typing import Self

import can
from can.interfaces.socketcan import SocketcanBus
from can.interfaces.socketcan.constants import SO_TIMESTAMPNS

from ..rt_loop.compiler import Boxed
from .can_frames import FRAME, MAX_FRAMES, RECEIVED

_CONTROL_OFFSET = RECEIVED.fields["control_bytes"][1]  # pyright: ignore[reportOptionalSubscript]
_NO_WAIT = int(socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
_libc = ctypes.CDLL(None, use_errno=True)


class _Vector(ctypes.Structure):
    _fields_ = (("base", ctypes.c_void_p), ("size", ctypes.c_size_t))


class _Header(ctypes.Structure):
    """`struct mmsghdr`."""

    _fields_ = (
        ("name", ctypes.c_void_p),
        ("name_size", ctypes.c_uint),
        ("vectors", ctypes.POINTER(_Vector)),
        ("vector_count", ctypes.c_size_t),
        ("control", ctypes.c_void_p),
        ("control_size", ctypes.c_size_t),
        ("flags", ctypes.c_long),
        ("size", ctypes.c_uint),
    )


_Headers = _Header * MAX_FRAMES


def _headers(addresses: range) -> ctypes.Array[_Header]:
    headers = _Headers()
    for header, address in zip(headers, addresses, strict=True):
        header.vectors, header.vector_count = ctypes.pointer(_Vector(address, FRAME.size)), 1
    return headers


class KernelLink:
    """The `FrameLink` of a socket that python-can has opened. It receives into this `inbox` alone."""

    def __init__(self, inbox: Boxed) -> None:
        self._outbox = bytearray(MAX_FRAMES * FRAME.size)
        self._outbox_view = memoryview(self._outbox)
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._outbox))
        self._sending = _headers(range(start, start + len(self._outbox), FRAME.size))
        addresses = range(inbox.ctypes.data, inbox.ctypes.data + inbox.nbytes, RECEIVED.itemsize)
        self._receiving = list(_headers(addresses))
        for header, address in zip(self._receiving, addresses, strict=True):
            header.control = address + _CONTROL_OFFSET
        self._from = [ctypes.byref(header) for header in self._receiving]

    def attach(self, bus: SocketcanBus) -> Self:
        self._socket, waiting = bus.socket, select.poll()
        waiting.register(bus.socket, select.POLLIN)
        self._poll = waiting.poll
        for header in self._receiving:
            header.control_size = RECEIVED.itemsize - _CONTROL_OFFSET
        return self

    def send_frames(self, frames: bytes | bytearray) -> int:
        # A call through ctypes costs as much as a system call.
        if len(frames) == FRAME.size:
            return self._socket.send(frames, _NO_WAIT) // FRAME.size
        self._outbox_view[: len(frames)] = frames
        sent = _libc.sendmmsg(self._socket.fileno(), self._sending, len(frames) // FRAME.size, _NO_WAIT)
        if sent < 0:
            raise _error(ctypes.get_errno())
        return sent

    def receive_frames(self, inbox: memoryview, count: int, timeout_s: float) -> int:
        if timeout_s <= 0 and not self._poll(0):
            return 0
        descriptor, deadline_s, filled = self._socket.fileno(), time.monotonic() + timeout_s, 0
        while True:
            more = _libc.recvmmsg(descriptor, self._from[filled], count - filled, _NO_WAIT, None)
            if more > 0:
                filled += more
                if not self._receiving[filled - 1].size:
                    raise _error(errno.ECONNRESET)
            elif (number := ctypes.get_errno()) != errno.EAGAIN:
                raise _error(number)
            if filled == count or (timeout_s := deadline_s - time.monotonic()) <= 0:
                return filled
            select.select((descriptor,), (), (), timeout_s)


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class UnixBus(SocketcanBus):
    """The kernel's frames on a Unix socket with an abstract name. A simulator then needs no `vcan`."""

    def __init__(self, name: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        try:
            self.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
            self.socket.connect("\0" + name)
        except OSError:
            self.socket.close()
            raise
        self.channel = name
        can.BusABC.__init__(self, name)

    def _apply_filters(self, filters: object) -> None:
        self._is_filtered = False

    def shutdown(self) -> None:
        can.BusABC.shutdown(self)
        self.socket.close()
