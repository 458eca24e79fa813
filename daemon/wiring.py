"""Builds a loop from a rig. The clock and the ports are all that differ between robot and simulator."""

import importlib

from ..config.base import DeviceSection
from ..config.rig import Rig
from ..drivers.context import DriverContext
from ..drivers.ports import Ports
from ..rt_loop.clock import Clock
from ..rt_loop.compiler import new_record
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
    "client": "client_imu:ClientImu",
    "roboclaw": "roboclaw.driver:RoboclawDriver",
    "kinect2": "camera.device:CameraDevice",
    "kinect1": "camera.device:CameraDevice",
    "opencv": "camera.device:CameraDevice",
    "simulated": "camera.device:CameraDevice",
    "plugin": "plugins:build_plugin",
}


def build_device(section: DeviceSection, context: DriverContext) -> Device:
    module, name = DRIVERS[dict(section)["driver"]].split(":")
    return getattr(importlib.import_module(f"..drivers.{module}", __package__), name)(section, context)


def build_loop(rig: Rig, ports: Ports, clock: Clock) -> Loop:
    """Checks every driver's settings and opens nothing."""
    ticks = new_record(TICK)
    devices = {
        role: build_device(section, DriverContext(rig, role, ticks, ports, clock))
        for role, section in rig.devices.present()
    }
    return Loop(rig, Pilot(rig, ticks), devices, clock)
