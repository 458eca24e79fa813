"""The far end of drivers/ideal.py."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from ..world import Emulator
from .imu import InertialSensor
from .shaft import Shaft, post
from .speed_loop import SpeedLoop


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
    speed_loop: SpeedLoop | None = None
    """Of a joint that takes speeds."""
    age_s: float = 0.0
    """A further wait, which the sample's stamp shows."""

    def angle_rad(self, now_s: float) -> float:
        return self.resolution_rad * round(self.shaft.angle_rad(now_s) / self.resolution_rad)

    def drive(self, effort: float, now_s: float) -> None:
        if self.speed_loop:
            effort = self.speed_loop.torque_nm(
                effort, self.angle_rad(now_s), self.shaft.rotor_rad_s, 1.0, now_s
            )
        self.shaft.apply(effort)


class IdealJointsEmulator(_Lines):
    def __init__(self, axes: Sequence[IdealAxis], watchdog_s: float) -> None:
        super().__init__()
        self.axes, self._watchdog_s = axes, watchdog_s
        self._cuts_s, self._has_timed_out = math.inf, False
        self._efforts: list[float] = []

    def obey(self, numbers: list[float], now_s: float) -> None:
        if not numbers:
            self._cut(has_timed_out=False)
        elif len(numbers) == 1:
            for j, axis in enumerate(self.axes):
                sample = numbers[0] + axis.delay_s, j, axis.angle_rad(now_s), int(self._has_timed_out)
                self.reply(now_s + axis.delay_s + axis.age_s, *sample)
        elif len(numbers) == 1 + len(self.axes) and not self._has_timed_out:
            self._cuts_s, self._efforts = now_s + self._watchdog_s, numbers[1:]
            self.advance(now_s)

    def advance(self, now_s: float) -> None:
        if now_s > self._cuts_s:
            self._cut(has_timed_out=True)
        for axis, effort in zip(self.axes, self._efforts, strict=False):
            axis.drive(effort, now_s)

    def _cut(self, has_timed_out: bool) -> None:
        self._cuts_s, self._has_timed_out, self._efforts = math.inf, has_timed_out, []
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
