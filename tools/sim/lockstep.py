"""A virtual clock and in-process links: deterministic, and as fast as the plant can be stepped."""

import sys
from typing import Any

import can

from ...config.base import CanLink, SerialLink
from ...config.rig import Rig
from ...drivers.camera.sighting import SightingFeed, SocketFeed
from ...drivers.can_frames import ERROR, FRAME, ID_MASK, REMOTE, STAMPED
from ...drivers.ports import LinkDown
from .world import CanFrame, Emulator, World


class Lockstep:
    """Both the `Clock` and the `Ports` of a rig that is wired to `world`."""

    def __init__(self, rig: Rig, world: World) -> None:
        self.world = world
        self.unplugged: set[str] = set()
        """Roles whose cable is out."""
        self._roles = {link.address: role for role, link in rig.devices.links().items()}
        self._now_s = 0.0

    def now(self) -> float:
        return self._now_s

    def sleep_until(self, deadline_s: float) -> None:
        if deadline_s > self._now_s:
            self._now_s = deadline_s
            self.world.advance_to(deadline_s)

    def open_can(self, link: CanLink) -> can.BusABC:
        return _Bus(_Wire(self, self._roles[link.address]))

    def open_serial(self, link: SerialLink) -> "_SerialPort":
        port = _SerialPort(_Wire(self, self._roles[link.address]))
        port.set_baud(link.baud)
        return port

    def open_camera(self) -> SightingFeed:
        return self.world.camera.feed(self.now) if self.world.camera else SocketFeed(None)


class _Wire:
    def __init__(self, lockstep: Lockstep, role: str) -> None:
        self._lockstep, self._role = lockstep, role
        self.emulator: Emulator[Any] = lockstep.world.emulators[role]
        self._check_plugged()
        self.emulator.outbox.clear()

    def send(self, packet: CanFrame | bytes) -> None:
        self._check_plugged()
        self.emulator.receive(packet, self._lockstep.now())

    def wait(self, timeout_s: float) -> bool:
        """Lets time pass until a packet has arrived, and says whether one did."""
        self._check_plugged()
        lockstep, outbox = self._lockstep, self.emulator.outbox
        deadline_s = lockstep.now() + timeout_s
        while not (outbox and outbox[0][0] <= deadline_s):
            if lockstep.now() >= deadline_s:
                return False
            lockstep.sleep_until(min(deadline_s, lockstep.now() + lockstep.world.step_s))
        lockstep.sleep_until(outbox[0][0])
        return True

    def take(self, count: int, timeout_s: float) -> list[tuple[float, Any]]:
        """Lets time pass until that many packets have arrived, and takes those that did."""
        deadline_s, outbox, arrived = self._lockstep.now() + timeout_s, self.emulator.outbox, []
        while len(arrived) < count and self.wait(max(deadline_s - self._lockstep.now(), 0.0)):
            while len(arrived) < count and outbox and outbox[0][0] <= deadline_s:
                arrived.append(outbox.popleft())
            self._lockstep.sleep_until(arrived[-1][0])
        return arrived

    def _check_plugged(self) -> None:
        if self._role in self._lockstep.unplugged:
            raise LinkDown(f"the {self._role} link is unplugged. Check its cable.")


class _Bus(can.BusABC):
    def __init__(self, wire: _Wire) -> None:
        super().__init__("lockstep")
        self._wire = wire

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        self._wire.send(CanFrame(msg.arbitration_id, bytes(msg.data), msg.is_remote_frame))

    def recv(self, timeout: float | None = None) -> can.Message | None:
        if not self._wire.wait(timeout or 0.0):
            return None
        arrived_s, frame = self._wire.emulator.outbox.popleft()
        return can.Message(arrived_s, frame.can_id, False, frame.is_remote, frame.is_error, data=frame.data)

    def send_frames(self, frames: bytes | bytearray) -> int:
        for can_id, length, data in FRAME.iter_unpack(frames):
            is_remote = can_id >= REMOTE
            self._wire.send(CanFrame(can_id & ID_MASK, b"" if is_remote else data[:length], is_remote))
        return len(frames) // FRAME.size

    def receive_frames(self, inbox: memoryview, count: int, timeout_s: float) -> int:
        arrived = self._wire.take(count, timeout_s)
        for index, (arrived_s, (can_id, data, is_remote, is_error)) in enumerate(arrived):
            can_id |= REMOTE * is_remote | ERROR * is_error
            STAMPED.pack_into(inbox, index * STAMPED.size, can_id, len(data), data, arrived_s)
        return len(arrived)


class _SerialPort:
    def __init__(self, wire: _Wire) -> None:
        self._wire = wire

    def read(self) -> bytes:
        return b"".join([data for _, data in self._wire.take(sys.maxsize, 0.0)])

    def write(self, data: bytes) -> None:
        self._wire.send(bytes(data))

    def wait(self, timeout_s: float) -> None:
        self._wire.wait(max(timeout_s, 0.0))

    def set_baud(self, baud: int) -> None:
        self._wire.emulator.host_baud = baud

    def close(self) -> None:
        pass
