"""The far end of drivers/ideal.py."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from ..world import Emulator
from .imu import InertialSensor
from .shaft import Shaft, post


class _Lines(Emulator[bytes]):
    _pending = b""

    @abstractmethod
    def obey(self, numbers: list[float], now_s: float) -> None:
        """`off` has no numbers."""

    def receive(self, packet: bytes, now_s: float) -> None:
        *lines, self._pending = (self._pending + packet).split(b"\n")
        for line in lines:
            try:
                numbers = [] if line == b"off" else list(map(float, line.split(b" ")))
            except ValueError:
                continue
            self.obey(numbers, now_s)

    def reply(self, arrives_s: float, *numbers: float) -> None:
        post(self.outbox, arrives_s, " ".join(map(str, numbers)).encode() + b"\n")


@dataclass
class IdealAxis:
    shaft: Shaft
    resolution_rad: float
    delay_s: float
    age_s: float = 0.0
    """A further wait, which the sample's stamp shows."""


class IdealJointsEmulator(_Lines):
    def __init__(self, axes: Sequence[IdealAxis], watchdog_s: float) -> None:
        super().__init__()
        self.axes, self._watchdog_s = axes, watchdog_s
        self._cuts_s, self._has_timed_out = math.inf, False

    def obey(self, numbers: list[float], now_s: float) -> None:
        if not numbers:
            self._cut(has_timed_out=False)
        elif len(numbers) == 1:
            for j, axis in enumerate(self.axes):
                angle_rad = axis.resolution_rad * round(axis.shaft.angle_rad(now_s) / axis.resolution_rad)
                sample = numbers[0] + axis.delay_s, j, angle_rad, int(self._has_timed_out)
                self.reply(now_s + axis.delay_s + axis.age_s, *sample)
        elif len(numbers) == 1 + len(self.axes) and not self._has_timed_out:
            self._cuts_s = now_s + self._watchdog_s
            for axis, torque_nm in zip(self.axes, numbers[1:], strict=True):
                axis.shaft.apply(torque_nm)

    def advance(self, now_s: float) -> None:
        if now_s > self._cuts_s:
            self._cut(has_timed_out=True)

    def _cut(self, has_timed_out: bool) -> None:
        self._cuts_s, self._has_timed_out = math.inf, has_timed_out
        for axis in self.axes:
            axis.shaft.apply(0.0, is_powered=False)


class IdealImuEmulator(_Lines):
    def __init__(self, sensor: InertialSensor, delay_s: float) -> None:
        super().__init__()
        self._sensor, self._delay_s = sensor, delay_s

    def obey(self, numbers: list[float], now_s: float) -> None:
        if numbers:
            attitude, rate, force = self._sensor.read(now_s)
            self.reply(now_s + self._delay_s, numbers[0] + self._delay_s, *attitude, *rate, *force)

    def advance(self, now_s: float) -> None:
        pass
