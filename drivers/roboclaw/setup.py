"""The dialogue that makes a RoboClaw safe to power."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ...config.devices.roboclaw import RoboclawSection
from ...rt_loop.faults import DeviceError
from ..ports import LinkDown, SerialPort
from ..session import SessionDevice, Steps
from . import codec
from .codec import Command, Request, StatusFormat
from .exchange import RESYNC_S

T = TypeVar("T")

SERIAL_TIMEOUT_S = 0.2
TIMEOUT_STEPS = round(SERIAL_TIMEOUT_S / codec.TIMEOUT_STEP_S)
REPLY_WAIT_S = 0.1
ATTEMPTS = 4
_CURRENT_LIMITS = (
    (Command.M1_CURRENT_LIMIT, Command.SET_M1_CURRENT_LIMIT),
    (Command.M2_CURRENT_LIMIT, Command.SET_M2_CURRENT_LIMIT),
)


class Setup:
    def __init__(self, device: SessionDevice, port: SerialPort, section: RoboclawSection) -> None:
        self._device, self._port, self._section = device, port, section

    def run(self) -> Steps[tuple[str, StatusFormat]]:
        """Returns the firmware's version and the form of its status word."""
        address, limit_a = self._section.address, self._section.current_limit_a
        yield from self._device.pause(RESYNC_S)
        # First of all, since any packet may revive the duty that a dead loop left behind.
        yield from self._ask(codec.write(address, Command.SET_DUTIES, 0, 0))
        yield from self._ask(codec.write(address, Command.SET_TIMEOUT, TIMEOUT_STEPS))
        check_timeout(*(yield from self._ask(codec.read(address, Command.TIMEOUT))))
        if limit_a is not None:
            yield from self._limit_currents(limit_a)
        for channel, mode in enumerate((yield from self._ask(codec.read(address, Command.ENCODER_MODES))), 1):
            if mode & codec.NOT_QUADRATURE:
                raise DeviceError(
                    f"the RoboClaw does not count M{channel}'s encoder as quadrature. "
                    "Set it so in Motion Studio."
                )
        packet = bytes((address, Command.VERSION))
        version = yield from self._converse(packet, partial(codec.decode_version, packet))
        return version, (yield from self._converse(bytes((address, Command.STATUS)), self._status_format))

    def _limit_currents(self, limit_a: float) -> Steps[None]:
        address, limit = self._section.address, round(limit_a / codec.AMPS_PER_COUNT)
        for channel, (reading, writing) in enumerate(_CURRENT_LIMITS, 1):
            # The same command sets the limit on regeneration, which is the owner's.
            _, regenerative = yield from self._ask(codec.read(address, reading))
            yield from self._ask(codec.write(address, writing, limit, regenerative))
            kept, _ = yield from self._ask(codec.read(address, reading))
            # A board may keep less: its own rating.
            if kept > limit:
                raise DeviceError(
                    f"the RoboClaw says M{channel}'s current limit is {kept * codec.AMPS_PER_COUNT:g} A, "
                    f"not the {limit_a:g} A that was set. Update its firmware."
                )

    def _status_format(self, reply: bytes) -> StatusFormat | None:
        for form in codec.STATUS_FORMATS:
            if codec.read(self._section.address, Command.STATUS, form.layout).decode(reply) is not None:
                return form
        return None

    def _ask(self, request: Request) -> Steps[tuple[int, ...]]:
        return self._converse(request.packet, request.decode)

    def _converse(self, packet: bytes, decode: Callable[[bytes], T | None]) -> Steps[T]:
        for _ in range(ATTEMPTS):
            self._port.read()
            self._port.write(packet)
            reply, give_up_s = b"", self._device.now_s + REPLY_WAIT_S
            while self._device.now_s < give_up_s:
                yield
                reply += self._port.read()
                if (answer := decode(reply)) is not None:
                    return answer
        link = self._section.link
        raise LinkDown(
            f"the RoboClaw on {link.port} gives no valid answer to command {packet[1]}. Check its power, and "
            f"that it is in packet serial mode at {link.baud} baud with address {self._section.address}."
        )


def check_timeout(steps: int) -> None:
    if steps != TIMEOUT_STEPS:
        raise DeviceError(
            f"the RoboClaw's serial timeout is {steps * codec.TIMEOUT_STEP_S:g} s, not the "
            f"{SERIAL_TIMEOUT_S:g} s that was set. Check its supply for brown-outs, and update its firmware."
        )
