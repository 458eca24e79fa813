"""The loop's side of a camera. It sees no pixels, never waits and never faults."""

import math
import struct

import numpy as np

from ...config.devices.camera import CameraSection
from ...rt_loop.device import Device, Link
from ..context import DriverContext
from .sighting import PREFIX, SIGHTING, SightingFeed

MAX_SIGHTINGS_PER_TICK = 16
_AS_FLOATS = struct.Struct(f"{SIGHTING.itemsize // 8}d")


class CameraDevice(Device):
    note = "waiting for a frame"

    def __init__(self, section: CameraSection, context: DriverContext) -> None:
        self._section, self._ports = section, context.ports
        self._feed: SightingFeed | None = None
        first = (context.ticks.dtype.fields or {})[PREFIX + "captured_s"][1]
        self._fields = np.frombuffer(context.ticks.data, np.uint8, SIGHTING.itemsize, first).data

    def read(self, now_s: float) -> None:
        if self._feed is None:
            self._feed = self._ports.open_camera()
        for _ in range(MAX_SIGHTINGS_PER_TICK):
            sighting = self._feed.poll()
            if not sighting:
                break
            if len(sighting) != SIGHTING.itemsize or not math.isfinite(sum(_AS_FLOATS.unpack(sighting))):
                self.bad_frames += 1
                continue
            self._fields[:] = sighting
            self.heard_s, self.link, self.note = now_s, Link.READY, self._section.driver
        if self.link == Link.READY and now_s - self.heard_s > self._section.stale_after_ms / 1e3:
            self.link, self.note = Link.CONNECTING, "frames have stopped"

    def close(self) -> None:
        self._feed = None
        self.link = Link.CONNECTING
