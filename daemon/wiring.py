"""Builds a loop from a rig. The clock and the ports are all that differ between robot and simulator."""

import importlib
from collections.abc import Mapping

from ..config.base import DeviceSection
from ..config.rig import Rig
from ..drivers.context import DriverContext
from ..drivers.ports import Ports
from ..rt_loop.clock import Clock
from ..rt_loop.compiler import Boxed, new_record
from ..rt_loop.device import Device
from ..rt_loop.loop import Loop
from ..rt_loop.pilot import Pilot
from ..rt_loop.tick import TICK

# Imported on demand, so that a rig loads only its own drivers.
DRIVERS = {
    "wam": "wam.backend:build_wam",
    "odrive": "odrive.driver:OdriveDriver",
    "dynamixel": "dynamixel.driver:DynamixelDriver",
    "vn100": "vn100.driver:Vn100Driver",
    "roboclaw": "roboclaw.driver:RoboclawDriver",
    "plugin": "plugins:build_plugin",
}


def build_device(section: DeviceSection, context: DriverContext) -> Device:
    module, name = DRIVERS[dict(section)["driver"]].split(":")
    return getattr(importlib.import_module(f"..drivers.{module}", __package__), name)(section, context)


def build_loop(
    rig: Rig,
    ports: Ports,
    clock: Clock,
    ticks: Boxed | None = None,
    prebuilt: Mapping[str, Device] | None = None,
) -> Loop:
    """Checks every driver's settings and opens nothing. `prebuilt` devices, by role, write into `ticks`."""
    ticks = new_record(TICK) if ticks is None else ticks
    devices = {
        role: build_device(section, DriverContext(rig, role, ticks, ports, clock))
        for role, section in rig.devices.present()
        if role != "camera"
    }
    return Loop(rig, Pilot(rig, ticks), devices | dict(prebuilt or {}), clock)
