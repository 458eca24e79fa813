"""The section of ODrive axes on one CAN bus."""

from typing import Annotated, Literal

from pydantic import Field

from ..base import AnyCase, CanLink
from .motors import MotorsSection, PerMotor, TorqueConstants

Encoder = Annotated[Literal["absolute", "index", "incremental"], AnyCase]


class OdriveSection(MotorsSection):
    driver: Literal["odrive"]
    link: CanLink = CanLink()
    ids: Annotated[list[Annotated[int, Field(ge=0, le=62)]], PerMotor] = [0, 1]
    """The CAN node of each joint's axis."""
    torque_constant_nm_a: TorqueConstants = [0.04, 0.04]
    """Each motor's `torque_constant`, as set in the ODrive."""
    counts_per_turn: Annotated[list[Annotated[int, Field(ge=6, le=2**26)]], PerMotor] = [16384, 16384]
    """Encoder counts in one turn of each motor."""
    encoder: Annotated[list[Encoder], PerMotor] | None = None
    """Each motor's kind; absolute if left out. After a boot, `gazed home` turns the others to calibrate."""

    @property
    def encoders(self) -> list[Encoder]:
        return self.encoder or ["absolute"] * len(self.ids)
