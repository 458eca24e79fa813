"""What a driver is built from."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ..config.rig import Rig
from ..rt_loop.clock import Clock
from ..rt_loop.compiler import Floats
from .ports import Ports


@dataclass(frozen=True)
class DriverContext:
    """Every driver is built as `Driver(section, context)`."""

    rig: Rig
    role: str
    ticks: NDArray[Any]
    """The one-element array that owns the tick record."""
    ports: Ports
    clock: Clock

    def per_axis(self, field: str) -> Floats:
        """A live view of this device's share of a per-axis field, such as `position_rad`."""
        return self.ticks[field][0, self.rig.axes_of(self.role)]
