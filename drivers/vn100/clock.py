"""Puts a device's timestamps on the loop's clock."""

import math

MAX_DRIFT = 60e-6
"""The device's clock is good to about 20 ppm, and the host's is no better."""


class DeviceClock:
    """A sample can arrive late but never early, so the offset is the least one seen, allowing for drift."""

    def __init__(self) -> None:
        self.device_s = -math.inf
        self._offset_s = math.inf

    def to_host_s(self, device_s: float, latest_host_s: float) -> float:
        drifted_s = self._offset_s + MAX_DRIFT * (device_s - self.device_s)
        self._offset_s, self.device_s = min(drifted_s, latest_host_s - device_s), device_s
        return device_s + self._offset_s
