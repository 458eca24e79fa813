"""A serial CAN adapter that speaks the Lawicel (slcan) protocol.

python-can's client reads a byte at a time, waits for each write to drain, and jams on a byte that is not
text. This one reads in bulk, drops only the damaged line, and never waits for the adapter to take a frame.
"""

import contextlib
import re
import select
import time

import can
import serial

BITRATES_BIT_S = (10_000, 20_000, 50_000, 100_000, 125_000, 250_000, 500_000, 750_000, 1_000_000)
"""In the order of their codes, S0 to S8."""
DEFAULT_BAUD = 115_200
MAX_READ_BYTES = 4096
_FRAME_STARTS = (b"t", b"T", b"r", b"R")
# Four more digits are the adapter's timestamp, if someone has turned that on.
_DATA_FRAME = re.compile(rb"t([0-7][0-9A-Fa-f]{2})([0-8])((?:[0-9A-Fa-f]{2})*)")
_TIMESTAMP_BYTES = 2


class SlcanBus(can.BusABC):
    """`channel` is the serial port, or PORT@BAUD. Only data frames with 11-bit ids are received."""

    def __init__(self, channel: str, bitrate_bit_s: int) -> None:
        if bitrate_bit_s not in BITRATES_BIT_S:
            raise ValueError(f"slcan has only the bit rates {', '.join(map(str, BITRATES_BIT_S))}")
        name, _, baud = channel.partition("@")
        self._port = serial.serial_for_url(name, int(baud or DEFAULT_BAUD), timeout=0, write_timeout=0)
        self._received = bytearray()
        self._write(f"C\rS{BITRATES_BIT_S.index(bitrate_bit_s)}\rO\r")
        super().__init__(channel)

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        kind = "r" if msg.is_remote_frame else "t"
        self._write(f"{kind}{msg.arbitration_id:03X}{msg.dlc}{msg.data.hex().upper()}\r")

    def recv(self, timeout: float | None = None) -> can.Message | None:
        """None means that no whole frame is waiting. A damaged line raises ValueError, once."""
        until_s = time.monotonic() + (timeout or 0.0)
        while True:
            while (end := self._received.find(b"\r")) >= 0:
                # A bell is the adapter's refusal of a command, and has no line of its own.
                line = self._received[:end].lstrip(b"\a")
                del self._received[: end + 1]
                if line.startswith(_FRAME_STARTS):
                    return _decode(line)
            if len(self._received) >= MAX_READ_BYTES:
                self._received.clear()
                raise ValueError("the adapter sent no line ending")
            wait_s = None if timeout is None else max(until_s - time.monotonic(), 0.0)
            if not select.select([self._port], [], [], wait_s)[0]:
                return None
            self._received += self._port.read(MAX_READ_BYTES)

    def shutdown(self) -> None:
        super().shutdown()
        with contextlib.closing(self._port):
            self._write("C\r")

    def _write(self, text: str) -> None:
        # pyserial spins on a full buffer.
        if not select.select([], [self._port], [], 0)[1]:
            raise can.CanOperationError("the adapter has stopped reading")
        self._port.write(text.encode())


def _decode(line: bytearray) -> can.Message:
    if found := _DATA_FRAME.fullmatch(line):
        length, data = int(found[2]), bytes.fromhex(found[3].decode())
        if len(data) in (length, length + _TIMESTAMP_BYTES):
            return can.Message(time.time(), int(found[1], 16), False, data=data[:length])
    raise ValueError("a line is no data frame with an 11-bit id")
