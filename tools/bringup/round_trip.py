"""Times requests and their replies, under the drivers, which never wait for a reply themselves."""

from collections import defaultdict, deque

import can

from ...config.base import CanLink, SerialLink
from ...drivers.camera.sighting import SightingFeed
from ...drivers.ports import Ports, SerialPort
from ...rt_loop.clock import Clock

LONGEST_S = 0.05


class TimedPorts:
    """While `timing` is set, each request waits for the start of its reply. Never set it while powered."""

    def __init__(self, ports: Ports, clock: Clock) -> None:
        self._ports, self.clock = ports, clock
        self.timing = False
        self.trips_s: dict[str, list[float]] = defaultdict(list)
        """By link address."""

    def open_can(self, link: CanLink) -> can.BusABC:
        return _TimedBus(self, self._ports.open_can(link), link.address)

    def open_serial(self, link: SerialLink) -> SerialPort:
        return _TimedSerialPort(self, self._ports.open_serial(link), link.address)

    def open_camera(self) -> SightingFeed:
        return self._ports.open_camera()


class _TimedBus(can.BusABC):
    def __init__(self, owner: TimedPorts, bus: can.BusABC, address: str) -> None:
        super().__init__(address)
        self._owner, self._bus, self._trips_s = owner, bus, owner.trips_s[address]
        self._kept: deque[can.Message] = deque()
        # Devices that stream are asked with remote frames, and answer under the same id.
        self._streams = False

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        self._streams |= msg.is_remote_frame
        if not self._owner.timing or self._streams != msg.is_remote_frame:
            self._bus.send(msg, timeout)
            return
        while earlier := self._bus.recv(0):
            self._kept.append(earlier)
        now = self._owner.clock.now
        sent_s = now()
        self._bus.send(msg, timeout)
        while now() < sent_s + LONGEST_S and (reply := self._bus.recv(max(sent_s + LONGEST_S - now(), 0))):
            self._kept.append(reply)
            if not self._streams or reply.arbitration_id == msg.arbitration_id:
                self._trips_s.append(now() - sent_s)
                return

    def recv(self, timeout: float | None = None) -> can.Message | None:
        return self._kept.popleft() if self._kept else self._bus.recv(timeout)

    def shutdown(self) -> None:
        super().shutdown()
        self._bus.shutdown()


class _TimedSerialPort:
    def __init__(self, owner: TimedPorts, port: SerialPort, address: str) -> None:
        self._owner, self._port, self._trips_s = owner, port, owner.trips_s[address]
        self._kept = b""
        self.set_baud, self.close = port.set_baud, port.close

    def read(self) -> bytes:
        kept, self._kept = self._kept, b""
        return kept + self._port.read()

    def write(self, data: bytes) -> None:
        if not self._owner.timing:
            self._port.write(data)
            return
        self._kept += self._port.read()
        sent_s = self._owner.clock.now()
        self._port.write(data)
        self._port.wait(LONGEST_S)
        if reply := self._port.read():
            self._trips_s.append(self._owner.clock.now() - sent_s)
            self._kept += reply

    def wait(self, timeout_s: float) -> None:
        self._port.wait(0.0 if self._kept else timeout_s)
