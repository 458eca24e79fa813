"""The section of a Barrett WAM."""

from typing import Literal

from ..base import CanLink, DeviceSection


class WamSection(DeviceSection):
    driver: Literal["wam"]
    link: CanLink = CanLink()
