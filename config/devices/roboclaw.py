"""The section of a RoboClaw."""

from typing import Annotated, Literal

from pydantic import Field

from ..base import AnyCase, DeviceSection, Section, SerialLink


class WheelWiring(Section):
    motor_reversed: bool = False
    """True if a positive duty drives this wheel backwards."""
    encoder_reversed: bool = False
    """True if the count falls when this wheel rolls forwards."""


class RoboclawSection(DeviceSection):
    driver: Literal["roboclaw"]
    link: SerialLink
    stale_after_ms: float = Field(default=120.0, ge=1, le=5000)
    """Feedback counts as lost when nothing has arrived for this long. A damaged packet costs 20 ms."""
    address: int = Field(default=0x80, ge=0x80, le=0x87)
    """Packet serial address."""
    counts_per_turn: float = Field(default=4096.0, ge=16, le=1e7)
    """Quadrature counts for one turn of a wheel, gearbox included."""
    right_channel: int = Field(default=1, ge=1, le=2)
    """The channel, M1 or M2, of the right wheel."""
    right: WheelWiring = WheelWiring()
    left: WheelWiring = WheelWiring()
    current_sign: Annotated[Literal["power", "direction"], AnyCase] = "power"
    """What a negative current means on this board: regeneration ("power"), or reverse ("direction")."""
    current_limit_a: float | None = Field(default=None, ge=0.1, le=320)
    """The board's own limit for each motor, written on every connect. Left out, the board keeps its own."""
