"""What a kind of motor device guarantees and tolerates, whatever its rig file says."""

import math

from ..base import DeviceSection
from .roboclaw import RoboclawSection
from .wam import WamSection


def cuts_within_s(motors: DeviceSection | None) -> float:
    """The longest that the device goes on driving once the loop has fallen silent."""
    if isinstance(motors, WamSection):
        return 0.125  # The safety board looks every 25 ms for a silence of over 100.
    return 0.3 if isinstance(motors, RoboclawSection) else 0.1


def hottest_c(motors: DeviceSection | None) -> float:
    """Above this the device gives less torque than it is asked for, and does not say so."""
    return 66.0 if isinstance(motors, WamSection) else math.inf
