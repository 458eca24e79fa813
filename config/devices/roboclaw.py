"""The section of a RoboClaw."""

from typing import Literal

from ..base import DeviceSection, SerialLink


class RoboclawSection(DeviceSection):
    driver: Literal["roboclaw"]
    link: SerialLink
