"""Stands in for the load of a joint that takes speeds, where its device reports none."""

from typing import TypeVar, cast

import numpy as np

from ..rt_loop.compiler import Floats
from ..rt_loop.device import Device, Link
from .context import DriverContext

D = TypeVar("D", bound=Device)
BREAKAWAY_RAD = 0.15
"""Any servo has turned its encoder by the time that it has been asked for this much travel."""
MEMORY_S = 2.0
"""A speed too small to move the joint adds up only for this long."""


class Slip:
    """Takes a servo for a spring, wound up by the travel asked of it since its encoder last counted."""

    def __init__(self, context: DriverContext) -> None:
        mechanism, period_s = context.rig.mechanism, context.rig.loop.period_s
        assert mechanism
        self._load_nm, self._position_rad = map(context.per_axis, ("load_nm", "position_rad"))
        self._most_nm = 2 * np.array(mechanism.breakaway_nm or mechanism.torque_limit_nm)
        self._nm_per_rad_s, self._kept = self._most_nm / 2 / BREAKAWAY_RAD * period_s, 1 - period_s / MEMORY_S
        self._counted_rad = np.zeros(mechanism.joints)

    def wind(self, speed_rad_s: Floats, is_powered: bool) -> None:
        for j, position_rad in enumerate(self._position_rad.tolist()):
            is_stuck = is_powered and position_rad == self._counted_rad[j]
            wound_nm = self._kept * self._load_nm[j] + self._nm_per_rad_s[j] * speed_rad_s[j]
            self._load_nm[j] = max(-self._most_nm[j], min(wound_nm, self._most_nm[j])) if is_stuck else 0.0
            self._counted_rad[j] = position_rad


def with_slip(driver: type[D], context: DriverContext) -> type[D]:
    """The same driver, which also fills `load_nm` if its joints take speeds and it does not."""
    if context.role != "joints" or not context.rig.takes_speeds or driver.reports_load:
        return driver
    slip = Slip(context)

    def write(self: D, now_s: float, effort: Floats) -> None:
        slip.wind(effort, self.link == Link.POWERED)
        driver.write(self, now_s, effort)

    return cast(type[D], type(driver.__name__, (driver,), {"write": write}))
