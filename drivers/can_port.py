"""A python-can bus that never blocks on sending and yields only sound data frames."""

import contextlib

import can

from ..config.base import CanLink
from .ports import LinkDown, Ports

BUS_OFF = 0x40
MAX_FAILED_SENDS = 30
MAX_SKIPPED_FRAMES = 64
_DAMAGED = (can.CanError, ValueError, IndexError)


class CanPort:
    def __init__(self, ports: Ports, link: CanLink) -> None:
        self._bus = ports.open_can(link)
        self._address = link.address
        self._failed_sends = 0
        self.bad_frames = 0

    def send(self, message: can.Message) -> None:
        """A frame that cannot go now is dropped: sent later, it would be an old command."""
        try:
            self._bus.send(message, 0)
            self._failed_sends = 0
        except (can.CanError, OSError) as error:
            self.bad_frames += 1
            self._failed_sends += 1
            if self._failed_sends >= MAX_FAILED_SENDS:
                raise LinkDown(
                    f"CAN link {self._address} takes no frames ({error}): a full transmit queue or bus-off. "
                    "Check power, bit rate and termination."
                ) from None

    def receive(self, timeout_s: float = 0.0) -> can.Message | None:
        for _ in range(MAX_SKIPPED_FRAMES):
            try:
                message = self._bus.recv(timeout_s)
            except (can.CanOperationError, OSError) as error:
                raise LinkDown(f"CAN link {self._address}: {error}. Check that it is up.") from None
            except _DAMAGED:
                pass
            else:
                if message is None:
                    return None
                # The id of an error frame is a bit mask that can look like a device's.
                if message.is_error_frame:
                    if message.arbitration_id & BUS_OFF:
                        raise LinkDown(f"CAN link {self._address} is bus-off. Check wiring and termination.")
                elif not (message.is_remote_frame or message.is_extended_id):
                    return message
            self.bad_frames += 1
            timeout_s = 0.0
        return None

    def close(self) -> None:
        with contextlib.suppress(can.CanError, OSError):
            self._bus.shutdown()


def data_frame(can_id: int, data: bytes | bytearray) -> can.Message:
    """A bytearray is kept, not copied, so a driver can refill it and send the message again."""
    return can.Message(arbitration_id=can_id, data=data, is_extended_id=False)
