"""The section of a driver that another package provides."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ..base import CanLink, DeviceSection, Section, SerialLink
from .imu import ImuSection
from .motors import Command

ENTRY_POINT_GROUP = "gazed.drivers"
IDEAL = "gazed-ideal"
"""The driver that takes a plugin's place in the simulator."""


class PluginSection(DeviceSection):
    driver: Literal["plugin"]
    name: str = Field(min_length=1, max_length=64)
    """The driver's name in the `gazed.drivers` entry-point group. Giving it as `driver` does the same."""
    link: SerialLink | CanLink | None = None
    """The port or bus that the driver opens, if it uses one."""
    options: dict[str, Any] = {}
    """Checked against the driver's own `Options` model before any device opens."""


class JointsPluginSection(PluginSection):
    command: Command = "torque"
    """What the driver's `write` takes: N·m, or rad/s."""


class ImuPluginSection(PluginSection, ImuSection):
    pass


class IdealOptions(Section):
    replaces: str = Field(default="a plugin", max_length=64)
    resolution_rad: list[Annotated[float, Field(gt=0, le=1)]] = Field(default=[1e-5], min_length=1)
    """One value, or one for each joint."""
