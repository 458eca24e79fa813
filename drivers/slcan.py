"""python-can's slcan client, with serial input and output that suit a real-time loop."""

import select

import can
import serial
from can.interfaces.slcan import slcanBus

_BELL = b"\a"
_FRAME_STARTS = (b"t", b"T", b"r", b"R")
MAX_READ_BYTES = 4096
MAX_ID, MAX_DATA_BYTES = 0x7FF, 8


class SlcanBus(slcanBus):
    """Reads in bulk, drops only the damaged line, and never waits for the adapter to take a frame."""

    def _write(self, string: str) -> None:
        port = self.serialPortOrig
        # pyserial spins on a full buffer, and python-can waits for it to drain.
        if not select.select([], [port], [], 0)[1]:
            raise can.CanOperationError("the adapter has stopped reading")
        port.write(string.encode() + self.LINE_TERMINATOR)

    def _read(self, timeout: float | None) -> str | None:
        """The next frame's line. Unlike python-can's, None means that no whole one is waiting."""
        port, deadline = self.serialPortOrig, serial.Timeout(timeout)  # pyright: ignore[reportArgumentType]
        while True:
            while (end := self._buffer.find(self.LINE_TERMINATOR)) >= 0:
                line = self._buffer[:end].lstrip(_BELL)
                del self._buffer[: end + 1]
                if line.startswith(_FRAME_STARTS):
                    return line.decode("ascii")
            if len(self._buffer) >= MAX_READ_BYTES:
                self._buffer.clear()
                raise ValueError("the adapter sent no line ending")
            if not select.select([port], [], [], deadline.time_left())[0]:
                return None
            self._buffer += port.read(MAX_READ_BYTES)

    def _recv_internal(self, timeout: float | None) -> tuple[can.Message | None, bool]:
        message, filtered = super()._recv_internal(timeout)
        if message is None or message.is_remote_frame or message.is_extended_id:
            return message, filtered
        if len(message.data) != message.dlc:
            raise ValueError("a frame is shorter than it says")
        if not 0 <= message.arbitration_id <= MAX_ID or message.dlc > MAX_DATA_BYTES:
            raise ValueError("a frame's id or length is impossible")
        return message, filtered
