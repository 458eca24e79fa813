"""A VectorNav VN-100 on a serial line. It starts with what its owner saved, and saves nothing more."""

import binascii
import math
import re
import struct
from dataclasses import dataclass

from ..world import Emulator
from .imu import InertialSensor, Reading
from .shaft import post

FACTORY_BAUD = 115_200
BAUDS = (9600, 19200, 38400, 57600, 115200, 128000, 230400, 460800, 921600)
SENSOR_HZ, ASCII_HZ = 800, 40
FIELDS, FRAME_BYTES, ASCII_BYTES = 0x131, 54, 44
MODEL, BAUD, ASCII_TYPE, FRAME_ROTATION, FILTER, BINARY_OUTPUT = 1, 5, 6, 26, 35, 75
OTHER_OUTPUTS = (76, 77)
CHECKSUM, COMMAND, TOO_FEW, BAD_PARAMETER, BAD_REGISTER, BAUD_TOO_LOW = 0x03, 0x04, 0x05, 0x07, 0x08, 0x0C
RESTART_S = 0.05
UPTIME_S = 60.0
LONGEST_COMMAND_BYTES = 256
_COMMAND = re.compile(rb"\$([^$*]*)\*(XX|[0-9A-Fa-f]{2}|[0-9A-Fa-f]{4})\r?$")


@dataclass
class Saved:
    """What the unit's flash holds. The defaults are the factory's."""

    baud: int = FACTORY_BAUD
    replies_with_crc: bool = False
    frame_rotation: tuple[float, ...] = (1, 0, 0, 0, 1, 0, 0, 0, 1)
    second_output: tuple[int, ...] = (0, 0, 0)
    """Register 76. Only a port's share of the line is emulated, not its frames."""


def ascii_line(body: str, with_crc: bool = False) -> bytes:
    check = f"{binascii.crc_hqx(body.encode(), 0):04X}" if with_crc else f"{_xor(body.encode()):02X}"
    return f"${body}*{check}\r\n".encode()


def binary_frame(time_ns: int, reading: Reading) -> bytes:
    (w, x, y, z), rate, force = reading
    # Half a turn about x takes forward-left-up to forward-right-down, in body and world alike.
    values = [value for a, b, c in (rate, force) for value in (a, 0.0 - b, 0.0 - c)]
    body = struct.pack("<BHQ10f", 1, FIELDS, time_ns, x, 0.0 - y, 0.0 - z, w, *values)
    return b"\xfa" + body + struct.pack(">H", binascii.crc_hqx(body, 0))


def _xor(body: bytes) -> int:
    total = 0
    for byte in body:
        total ^= byte
    return total


class Vn100Emulator(Emulator[bytes]):
    def __init__(
        self, sensor: InertialSensor, step_s: float, clock_error: float, delay_s: float, saved: Saved
    ) -> None:
        super().__init__()
        self.sensor, self.delay_s = sensor, delay_s
        self.model = "VN-100T-CR"
        self.cable_port = 1
        self.latency_timer_s = 0.0
        """A USB adapter hands over what it has gathered only this often."""
        self._step_s, self._clock_ratio = step_s, 1 + clock_error
        self._line_free_s = 0.0
        self.start_with(saved)

    def start_with(self, saved: Saved) -> None:
        """As if it had been switched on long before time 0."""
        self.saved = saved
        self.power_cycle(-UPTIME_S)
        self._cycle = math.ceil(UPTIME_S * self._clock_ratio * SENSOR_HZ)

    def power_cycle(self, now_s: float) -> None:
        self.baud = self.saved.baud
        self.registers = {ASCII_TYPE: [14], FILTER: [1, 1, 1, 1], BINARY_OUTPUT: [0, 0, 0, 0]}
        self.registers |= dict(zip(OTHER_OUTPUTS, (list(self.saved.second_output), [0, 0, 0]), strict=True))
        self._is_streaming = True
        self._started_s, self._cycle = now_s + RESTART_S, 0
        self._pending = b""

    def receive(self, packet: bytes, now_s: float) -> None:
        if self.host_baud not in (None, self.baud) or now_s < self._started_s:
            return
        *lines, rest = (self._pending + packet).split(b"\n")
        self._pending = rest[-LONGEST_COMMAND_BYTES:]
        for found in filter(None, map(_COMMAND.search, lines)):
            body, check = found[1], found[2].decode().upper()
            if check in ("XX", f"{_xor(body):02X}", f"{binascii.crc_hqx(body, 0):04X}"):
                self._obey(body.decode("latin-1").split(","), now_s)
            else:
                self._refuse(CHECKSUM, now_s)

    def advance(self, now_s: float) -> None:
        while (due_s := self._started_s + self._cycle / SENSOR_HZ / self._clock_ratio) < now_s + self._step_s:
            ports, divisor, *_ = self.registers[BINARY_OUTPUT]
            if self._is_streaming and ports & self.cable_port and self._cycle % divisor == 0:
                self._send(binary_frame(self._cycle * 10**9 // SENSOR_HZ, self.sensor.read(due_s)), due_s)
            if (
                self._is_streaming
                and self.registers[ASCII_TYPE][0]
                and self._cycle % (SENSOR_HZ // ASCII_HZ) == 0
            ):
                self._say("VNYMR,+000.000,+000.000,+000.000", due_s)
            self._cycle += 1

    def _obey(self, fields: list[str], now_s: float) -> None:
        match fields:
            case ["VNASY", "0" | "1" as on]:
                self._is_streaming = on == "1"
                self._say(f"VNASY,{on}", now_s)
            case ["VNRST"]:
                self._say("VNRST", now_s)
                self.power_cycle(now_s)
            case ["VNRRG", "1" | "01"]:
                self._say(f"VNRRG,01,{self.model}", now_s)
            case ["VNRRG", "26"]:
                self._say("VNRRG,26," + ",".join(f"{x:+.6E}" for x in self.saved.frame_rotation), now_s)
            case ["VNRRG", "76" | "77" as register]:
                self._say(",".join(["VNRRG", register, *map(str, self.registers[int(register)])]), now_s)
            case ["VNWRG", register, *values]:
                try:
                    self._write(int(register), values, now_s)
                except ValueError:
                    self._refuse(BAD_PARAMETER, now_s)
            case _:
                self._refuse(BAD_REGISTER if fields[0] == "VNRRG" else COMMAND, now_s)

    def _write(self, register: int, texts: list[str], now_s: float) -> None:
        values = [
            int(text, 16 if register == BINARY_OUTPUT and i >= 2 else 10) for i, text in enumerate(texts)
        ]
        if error := self._objection(register, values):
            self._refuse(error, now_s)
            return
        if register == BINARY_OUTPUT:
            texts = [*texts[:2], f"{values[2]:02X}", f"{values[3]:04X}"]
        self._say(",".join([f"VNWRG,{register:02d}", *texts]), now_s)
        if register == BAUD:
            self.baud = values[0]
        else:
            self.registers[register] = values

    def _objection(self, register: int, values: list[int]) -> int:
        if register != BAUD and register not in self.registers:
            return BAD_REGISTER
        if len(values) < (3 if register in OTHER_OUTPUTS else len(self.registers.get(register, [self.baud]))):
            return TOO_FEW
        if register == BAUD:
            return 0 if values[0] in BAUDS else BAD_PARAMETER
        if register != BINARY_OUTPUT:
            return 0
        if values[1] < 1 or values[2:] != [1, FIELDS]:
            return BAD_PARAMETER
        ascii_bytes_s = ASCII_BYTES * ASCII_HZ if self.registers[ASCII_TYPE][0] else 0
        outputs = [values, *(self.registers[register] for register in OTHER_OUTPUTS)]
        frames_s = sum(SENSOR_HZ / divisor for ports, divisor, *_ in outputs if ports)
        return BAUD_TOO_LOW if 10 * (FRAME_BYTES * frames_s + ascii_bytes_s) > self.baud else 0

    def _refuse(self, error: int, now_s: float) -> None:
        self._say(f"VNERR,{error:02X}", now_s)

    def _say(self, body: str, now_s: float) -> None:
        self._send(ascii_line(body, self.saved.replies_with_crc), now_s)

    def _send(self, data: bytes, now_s: float) -> None:
        self._line_free_s = arrives_s = max(now_s, self._line_free_s) + 10 * len(data) / self.baud
        if self.latency_timer_s:
            arrives_s = math.ceil(arrives_s / self.latency_timer_s) * self.latency_timer_s
        # At the wrong speed the host reads rubbish.
        is_legible = self.host_baud in (None, self.baud)
        post(self.outbox, arrives_s + self.delay_s, data if is_legible else b"\xfa$\x00" * (len(data) // 4))
