"""The section of a camera."""

from typing import Literal

from ..base import DeviceSection


class CameraSection(DeviceSection):
    driver: Literal["kinect2", "kinect1", "simulated"]

