"""Chooses what runs a WAM's control cycle."""

from ...config.devices.wam import WamSection
from ..context import DriverContext
from .driver import WamDriver
from .libbarrett import LibbarrettDriver

BACKENDS = {"builtin": WamDriver, "libbarrett": LibbarrettDriver}


def build_wam(section: WamSection, context: DriverContext) -> WamDriver:
    return BACKENDS[section.backend](section, context)
