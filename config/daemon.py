"""The `[daemon]` section."""

from typing import Annotated

from pydantic import AfterValidator, Field

from .base import Section, live


def _ascending(bounds: list[float]) -> list[float]:
    if bounds[0] >= bounds[1]:
        raise ValueError("give the lower voltage first")
    return bounds


VoltageRange = Annotated[
    list[Annotated[float, Field(ge=0, le=1000)]],
    Field(min_length=2, max_length=2),
    AfterValidator(_ascending),
]


class DaemonSection(Section):
    arm_at_boot: bool = False
    """Arm as soon as the devices are ready. Never after a fault or a crash."""
    loop_silent_after_ms: float = Field(default=1000.0, ge=100, le=60_000)
    """The daemon kills a loop that has sent nothing for this long, or three times `loop.overrun_after_ms`."""

    sustained_for_s: float = Field(default=10.0, ge=0.1, le=3600)
    """Time constant over which squared torque or current is averaged and held against its sustained limit."""
    temperature_limit_c: float = Field(default=75.0, gt=0, le=200)
    """A motor or drive this hot is cut, and is not armed. A WAM's limit is at most 66 °C."""
    joints_supply_v: VoltageRange = Field(default=[9.0, 58.0])
    """Lowest and highest supply voltage of the joints, if their device reports one."""
    wheels_supply_v: VoltageRange = Field(default=[9.0, 58.0])
    """Likewise for the wheels."""
    joint_error_limit_rad: float = Field(default=1.0, gt=0, le=100)
    """A joint this far from its reference for `error_for_s` is a fault."""
    wheel_error_limit_rad_s: float = Field(default=10.0, gt=0, le=1000)
    """Likewise for a wheel's speed."""
    error_for_s: float = Field(default=5.0, ge=0.1, le=600)
    """How long a tracking error, or a sick learner that has not handed over, may last."""

    telemetry_rate_hz: float = live(10.0, ge=0.1, le=50)
    """Samples a second on the downlink to subscribers."""
    telemetry_delay_s: float = live(0.0, ge=0, le=1800)
    """The downlink holds each sample back this long."""
    telemetry_backlog: int = Field(default=6000, ge=1, le=100_000)
    """Samples kept for a subscriber that is slow or away, besides those that the delay holds back."""
