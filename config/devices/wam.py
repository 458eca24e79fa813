"""The section of a Barrett WAM."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..base import AnyCase, CanLink, DeviceSection

PuckUnits = Annotated[int, Field(ge=100, le=8191)]
MIN_GEAR_RATIO = 1.0


class WamSection(DeviceSection):
    """Lists have one entry for each motor; a 4-DOF arm uses the first four."""

    driver: Literal["wam"]
    link: CanLink = CanLink()
    backend: Annotated[Literal["builtin", "libbarrett"], AnyCase] = "builtin"
    """What zeroes the arm and runs its control cycle. `libbarrett` needs the gazed-libbarrett package."""
    gear_ratios: list[Annotated[float, Field(ge=-200, le=200)]] = Field(
        [-42, 28.25, -16.8155, -18, 9.7, 9.7, -14.93], min_length=4, max_length=7
    )
    """Turns of each motor for a turn of the joint with its number: the diagonal of Barrett's `j2mp`."""
    zero_angles_rad: list[Annotated[float, Field(ge=-10, le=10)]] = Field(default=[], max_length=7)
    """`zeroangle` from the arm's zerocal.conf; mechanism.rest_rad must then be that file's `home`."""
    motor_limits_puck_units: list[PuckUnits] = Field(
        [4860, 4860, 4860, 4320, 3900, 3900, 1600], min_length=4, max_length=7
    )
    """Each Puck's own torque clamp, MT; 1024 is one ampere. The defaults protect the cables."""
    board_torque_limit_puck_units: PuckUnits = 5204
    """The safety board idles the arm at this command, TL2. The driver stays below its warning level."""
    board_speed_limit_m_s: float = Field(default=1.5, ge=0.1, le=4)
    """The safety board stops the arm when elbow or forearm move this fast, VL2."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(abs(ratio) < MIN_GEAR_RATIO for ratio in self.gear_ratios):
            raise ValueError(f"every entry of gear_ratios must be at least {MIN_GEAR_RATIO:g} in size")
        return self
