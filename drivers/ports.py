"""The byte transports under the drivers. They and the clock are all that a lockstep run swaps."""

import contextlib
import select
import socket
from typing import Protocol

import can
import serial

from ..config.base import CanLink, SerialLink
from ..rt_loop.faults import Cause, DeviceError
from .camera.sighting import SightingFeed, SocketFeed
from .slcan import SlcanBus
from .socketcan import UnixBus

CONNECT_TIMEOUT_S = 0.05


class LinkDown(DeviceError):
    def __init__(self, message: str) -> None:
        super().__init__(message, Cause.FEEDBACK_LOST)


class SerialPort(Protocol):
    """`read` and `write` never block, and raise LinkDown once the port has gone."""

    def read(self) -> bytes: ...

    def write(self, data: bytes) -> None: ...

    def wait(self, timeout_s: float) -> None:
        """Returns when there is something to read, or after the timeout."""
        ...

    def set_baud(self, baud: int) -> None: ...

    def close(self) -> None: ...


class Ports(Protocol):
    """A CAN or serial link that cannot be opened raises LinkDown."""

    def open_can(self, link: CanLink) -> can.BusABC: ...

    def open_serial(self, link: SerialLink) -> SerialPort: ...

    def open_camera(self) -> SightingFeed: ...


class SystemPorts:
    def __init__(self, camera_fd: int | None = None) -> None:
        self._camera_fd = camera_fd

    def open_camera(self) -> SightingFeed:
        return SocketFeed(self._camera_fd)

    def open_can(self, link: CanLink) -> can.BusABC:
        options = {
            "socketcan": {},
            "socketcand": {"host": link.host, "port": link.port, "tcp_tune": True},
            "pcan": {"bitrate": link.bitrate_bit_s},
        }.get(link.interface, {})
        try:
            if link.interface == "socketcand":
                _expect_greeting(link)
            if link.interface == "unix":
                return UnixBus(link.channel)
            if link.interface == "slcan":
                return SlcanBus(link.channel, link.bitrate_bit_s)
            return can.Bus(link.channel, interface=link.interface, ignore_config=True, **options)
        except (can.CanError, OSError, ValueError) as error:
            raise LinkDown(f"cannot open CAN link {link.address}: {error}. Check that it is up.") from None

    def open_serial(self, link: SerialLink) -> SerialPort:
        return _SystemSerialPort(link)


def _expect_greeting(link: CanLink) -> None:
    # python-can retries a refused connection for 10 s, and waits for the greeting for ever.
    with socket.create_connection((link.host, link.port), CONNECT_TIMEOUT_S) as probe:
        if not probe.recv(16):
            raise ConnectionResetError("the server hung up")


class _SystemSerialPort:
    def __init__(self, link: SerialLink) -> None:
        self._name = link.port
        try:
            self._port = serial.Serial(link.port, link.baud, timeout=0, write_timeout=0, exclusive=True)
        except (OSError, ValueError) as error:
            raise self._down(error) from None

    def read(self) -> bytes:
        try:
            return self._port.read(4096)
        except OSError as error:
            raise self._down(error) from None

    def write(self, data: bytes) -> None:
        try:
            # pyserial spins on a full buffer. What cannot be sent now is a lost packet.
            if select.select([], [self._port], [], 0)[1]:
                self._port.write(data)
        except OSError as error:
            raise self._down(error) from None

    def wait(self, timeout_s: float) -> None:
        select.select([self._port], [], [], max(timeout_s, 0))

    def set_baud(self, baud: int) -> None:
        try:
            self._port.baudrate = baud
        except (OSError, ValueError) as error:
            raise self._down(error) from None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._port.close()

    def _down(self, error: Exception) -> LinkDown:
        return LinkDown(f"serial port {self._name}: {error}. Check its cable, name and permissions.")
