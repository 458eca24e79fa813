"""A CAN link that never blocks on sending and yields only sound data frames."""

import contextlib
import struct
import time
from collections.abc import Callable

import can
import numpy as np
from can.interfaces.socketcan import SocketcanBus

from ..config.base import CanLink
from ..rt_loop.compiler import Boxed, Record, bind, kernel
from .can_frames import ERROR, EXTENDED, FRAME, ID_MASK, MAX_FRAMES, RECEIVED, REMOTE, STAMPED, FrameLink
from .ports import LinkDown, Ports
from .socketcan import KernelLink

BUS_OFF = 0x40
MAX_FAILED_SENDS = 30
_DAMAGED = (can.CanError, ValueError, IndexError, struct.error)


class CanPort:
    """Built once, since that compiles, and opened for each session."""

    _bus: can.BusABC
    _link: FrameLink

    def __init__(self, ports: Ports, link: CanLink, now: Callable[[], float]) -> None:
        self._open_bus, self._address, self._now = lambda: ports.open_can(link), link.address, now
        self.is_open = False
        self.bad_frames = self._failed_sends = 0
        self.inbox: Boxed = np.zeros(MAX_FRAMES, np.dtype((np.record, RECEIVED)))
        """What `receive` got last."""
        self.has_backlog = False
        """It got all that it asked for, so more may be waiting."""
        self._screen, self._bytes = bind(screen, self.inbox), self.inbox.view("u1").data
        self._kernel_link = KernelLink(self.inbox)

    def open(self) -> None:
        self._bus = bus = self._open_bus()
        self.is_open, self._failed_sends = True, 0
        if isinstance(bus, SocketcanBus):
            self._link = self._kernel_link.attach(bus)
        else:
            self._link = bus if isinstance(bus, FrameLink) else _MessageLink(bus, self._now)

    def send(self, frames: bytes | bytearray) -> None:
        """A frame that cannot go now is dropped: sent later, it would be an old command."""
        try:
            sent, reason = self._link.send_frames(frames), "no room"
        except (can.CanError, OSError) as error:
            sent, reason = 0, str(error)
        dropped = len(frames) // FRAME.size - sent
        self._failed_sends = dropped if sent else self._failed_sends + dropped
        self.bad_frames += dropped
        if self._failed_sends >= MAX_FAILED_SENDS:
            raise LinkDown(
                f"CAN link {self._address} takes no frames ({reason}): a full transmit queue or bus-off. "
                "Check power, bit rate and termination."
            )

    def receive(self, count: int = MAX_FRAMES, timeout_s: float = 0.0) -> int:
        """Waits for `count` frames at most that long. Returns how many sound ones `inbox` then holds."""
        try:
            received = self._link.receive_frames(self._bytes, count, timeout_s)
        except (can.CanOperationError, OSError) as error:
            raise LinkDown(f"CAN link {self._address}: {error}. Check that it is up.") from None
        self.has_backlog = received == count
        sound = received and self._screen(received)
        if sound < 0:
            raise LinkDown(f"CAN link {self._address} is bus-off. Check wiring and termination.")
        self.bad_frames += received - sound
        return sound

    def sleep_through(self, wire_s: float) -> None:
        """For the time that awaited frames spend on the wire. SocketCAN would wake us for each."""
        if self._link is self._kernel_link:
            time.sleep(wire_s)

    def frame(self, index: int) -> tuple[int, bytes, float]:
        """From `inbox`: the id, the data and the time of arrival, on whichever clock the link has."""
        can_id, length, data, stamp_s = STAMPED.unpack_from(self._bytes, index * STAMPED.size)
        return can_id, data[:length], stamp_s

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            with contextlib.suppress(can.CanError, OSError):
                self._bus.shutdown()


@kernel
def screen(inbox: Boxed, count: int) -> int:
    """Moves the data frames with 11-bit ids to the front, and counts them. -1 means bus-off."""
    sound = 0
    for i in range(count):
        frame: Record = inbox[i]
        # The id of an error frame is a bit mask that can look like a device's.
        if frame.can_id & ERROR and frame.can_id & BUS_OFF:
            return -1
        if not frame.can_id & (ERROR | EXTENDED | REMOTE):
            if frame.control_bytes:
                frame.stamp_s = frame.seconds + 1e-9 * frame.nanoseconds
            inbox[sound] = frame
            sound += 1
    return sound


class _MessageLink:
    """Any python-can bus as a `FrameLink`."""

    def __init__(self, bus: can.BusABC, now: Callable[[], float]) -> None:
        self._bus, self._now = bus, now

    def send_frames(self, frames: bytes | bytearray) -> int:
        sent = 0
        try:
            for can_id, length, data in FRAME.iter_unpack(frames):
                is_remote = bool(can_id & REMOTE)
                self._bus.send(
                    can.Message(0.0, can_id & ID_MASK, False, is_remote, dlc=length, data=data[:length]), 0
                )
                sent += 1
        except (can.CanError, OSError):
            if not sent:
                raise
        return sent

    def receive_frames(self, inbox: memoryview, count: int, timeout_s: float) -> int:
        deadline_s = self._now() + timeout_s
        for filled in range(count):
            try:
                if (m := self._bus.recv(max(deadline_s - self._now(), 0.0))) is None:
                    return filled
                flags = ERROR * m.is_error_frame | EXTENDED * m.is_extended_id | REMOTE * m.is_remote_frame
                fields = (m.arbitration_id | flags, len(m.data), bytes(m.data), m.timestamp)
                STAMPED.pack_into(inbox, filled * STAMPED.size, *fields)
            except can.CanOperationError:
                raise
            except _DAMAGED:
                STAMPED.pack_into(inbox, filled * STAMPED.size, ERROR, 0, b"", 0.0)
        return count
