"""A base for drivers whose dialogue with the device is written as one generator, a tick per `yield`."""

from abc import abstractmethod
from collections.abc import Generator
from typing import TypeAlias, TypeVar

from ..rt_loop.compiler import Floats
from ..rt_loop.device import Device, Link
from ..rt_loop.faults import DeviceError

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]

RECONNECT_AFTER_S = 0.5
STALL_S = 0.02


class SessionDevice(Device):
    """Runs `session`. When it or `send` raises DeviceError, hangs up and later starts anew, unpowered."""

    now_s = 0.0
    wants_power = False
    reconnect_after_s = RECONNECT_AFTER_S
    period_s = float("inf")
    """The loop's. A driver that judges silence with `silent_s` sets it."""
    _resumed_s = float("-inf")
    _steps: Steps[None] | None = None
    _reconnect_s = float("-inf")

    @abstractmethod
    def session(self) -> Steps[None]:
        """Opens the link, sets the device up, then takes samples for ever."""

    def send(self, effort: Floats) -> None:
        """Sends this tick's command. Not called while CONNECTING."""

    @abstractmethod
    def hang_up(self) -> None:
        """Tries to leave the device undriven, then closes the link if it is open. Never raises."""

    def pause(self, duration_s: float) -> Steps[None]:
        until_s = self.now_s + duration_s
        while self.now_s < until_s:
            yield

    def silent_s(self, since_s: float) -> float:
        """Not counted across a stall of the host, which asked nothing meanwhile."""
        return self.now_s - max(since_s, self._resumed_s)

    def read(self, now_s: float) -> None:
        if now_s - self.now_s > self.period_s + STALL_S:
            self._resumed_s = now_s
        self.now_s = now_s
        if self._steps is None:
            if now_s < self._reconnect_s:
                return
            self._steps = self.session()
        try:
            next(self._steps)
        except Exception as error:
            self._end_session(error)
            raise

    def write(self, now_s: float, effort: Floats) -> None:
        if self.link == Link.CONNECTING:
            return
        try:
            self.send(effort)
        except DeviceError as error:
            self._end_session(error)
            raise

    def power_on(self) -> None:
        self.wants_power = True

    def power_off(self) -> None:
        self.wants_power = False

    def close(self) -> None:
        self.wants_power = False
        self.hang_up()
        self.link = Link.CONNECTING
        self._steps = None

    def _end_session(self, error: Exception) -> None:
        self.close()
        self.note = str(error)
        self._reconnect_s = self.now_s + self.reconnect_after_s
