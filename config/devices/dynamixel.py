"""The section of Dynamixel X-series servos on one bus."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..base import SerialLink
from .baud import baud_among
from .motors import Command, MotorsSection, PerMotor, TorqueConstants

BAUDS = (9600, 57_600, 115_200, 1_000_000, 2_000_000, 3_000_000, 4_000_000, 4_500_000)


class DynamixelSection(MotorsSection):
    driver: Literal["dynamixel"]
    link: Annotated[SerialLink, baud_among(BAUDS)]
    ids: Annotated[list[Annotated[int, Field(ge=0, le=252)]], PerMotor] = [1, 2]
    """The id of each joint's servo."""
    command: Command = "torque"
    """`torque` is the servos' current mode. `speed` is their velocity mode, which an XL430 has too."""
    stall_torque_nm: Annotated[list[Annotated[float, Field(ge=0.01, le=100)]], PerMotor] | None = None
    """At each servo's horn, at your supply's voltage. Needed for `speed`."""
    torque_constant_nm_a: TorqueConstants = [1.78, 1.78]
    """At each servo's horn: its stall torque over its stall current."""
    zero_counts: list[Annotated[int, Field(ge=0, le=4095)]] | None = None
    """Each servo's Present Position with its joint at angle 0. Without it the rig needs `gazed home`."""
    rate_hz: float | None = Field(default=None, ge=40, le=2000)
    """Exchanges a second, if fewer than the loop's ticks. It must divide loop.rate_hz."""

    @model_validator(mode="after")
    def _can_limit_torque(self) -> Self:
        if self.command == "speed" and not self.stall_torque_nm:
            raise ValueError("a servo that takes speeds needs stall_torque_nm; an XL430 has 1.5 at 12 V")
        return self
