"""The section of a chain of Dynamixel servos."""

from typing import Literal

from ..base import DeviceSection, SerialLink


class DynamixelSection(DeviceSection):
    driver: Literal["dynamixel"]
    link: SerialLink
