"""The section of Dynamixel X-series servos on one bus."""

from typing import Annotated, Literal

from pydantic import Field

from ..base import SerialLink
from .baud import baud_among
from .motors import MotorsSection, PerMotor, TorqueConstants

BAUDS = (9600, 57_600, 115_200, 1_000_000, 2_000_000, 3_000_000, 4_000_000, 4_500_000)


class DynamixelSection(MotorsSection):
    driver: Literal["dynamixel"]
    link: Annotated[SerialLink, baud_among(BAUDS)]
    ids: Annotated[list[Annotated[int, Field(ge=0, le=252)]], PerMotor] = [1, 2]
    """The id of each joint's servo."""
    torque_constant_nm_a: TorqueConstants = [1.78, 1.78]
    """At each servo's horn: its stall torque over its stall current."""
    zero_counts: list[Annotated[int, Field(ge=0, le=4095)]] | None = None
    """Each servo's Present Position with its joint at angle 0. Without it the rig needs `gazed home`."""
    rate_hz: float | None = Field(default=None, ge=40, le=2000)
    """Exchanges a second, if fewer than the loop's ticks. It must divide loop.rate_hz."""
