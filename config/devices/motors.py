"""What the sections of devices with one motor to each joint share."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..base import MAX_AXES, AnyCase, DeviceSection

Command = Annotated[Literal["torque", "speed"], AnyCase]
PerMotor = Field(min_length=1, max_length=MAX_AXES)
TorqueConstants = Annotated[list[Annotated[float, Field(ge=1e-4, le=100)]], PerMotor]


class MotorsSection(DeviceSection):
    """Every list has one entry for each joint."""

    ids: list[int]
    torque_constant_nm_a: TorqueConstants
    direction: Annotated[list[Literal[1, -1]], PerMotor] = [1, 1]
    """-1 where the motor's positive way is the joint's negative."""
    gear_ratio: Annotated[list[Annotated[float, Field(ge=0.01, le=1000)]], PerMotor] = [1.0, 1.0]
    """Turns of the motor, or of a servo's horn, for one turn of the joint."""

    @property
    def motor_per_joint(self) -> list[float]:
        """The gear ratios, signed."""
        return [sign * ratio for sign, ratio in zip(self.direction, self.gear_ratio, strict=True)]

    @model_validator(mode="after")
    def _one_for_each_motor(self) -> Self:
        if len(set(self.ids)) != len(self.ids):
            raise ValueError("ids must all differ")
        for key, values in self:
            if isinstance(values, list) and key != "link_delay_ms" and len(values) != len(self.ids):
                raise ValueError(f"{key} has {len(values)} entries; give {len(self.ids)}, one for each id")
        return self
