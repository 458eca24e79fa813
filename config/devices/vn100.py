"""The section of a VectorNav VN-100."""

from typing import Literal

from ..base import DeviceSection, SerialLink


class Vn100Section(DeviceSection):
    driver: Literal["vn100"]
    link: SerialLink
