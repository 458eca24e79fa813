"""The section of a pair of ODrive axes."""

from typing import Literal

from ..base import CanLink, DeviceSection


class OdriveSection(DeviceSection):
    driver: Literal["odrive"]
    link: CanLink = CanLink()
