"""The camera process's work on each frame: it follows what the operator chose, and fills the sighting."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from ...config.errors import InputError, Refusal
from ...config.rig import Rig
from ...rt_loop.goals import Track
from ..camera.color import NAMED_HUES
from ..camera.features import Spotter
from ..camera.frame import Frame
from ..camera.sighting import SIGHTING
from .box import Box
from .box_tracker import BoxLocator
from .finders import BallLocator, MarkerLocator
from .follower import Follower, Locator
from .lens import Intrinsics, pinhole, read_calibration
from .scene import SceneFlow, is_still, warped

SLOWEST_HZ, RATE_FRAMES = 4.0, 8


class Watcher:
    def __init__(self, rig: Rig) -> None:
        assert rig.devices.camera is not None
        self._camera = camera = rig.devices.camera
        self._spotter = Spotter(rig) if rig.chassis else None
        self._calibrated = read_calibration(Path(camera.calibration)) if camera.calibration else None
        self._follower: Follower | None = None
        self._scene = (
            SceneFlow() if camera.calibrates_itself and rig.devices.imu and not rig.chassis else None
        )
        """Watched for the IMU's drift, while nothing is followed."""
        self._arrivals_s: deque[float] = deque(maxlen=RATE_FRAMES)
        self._stream_s = 0.0
        self._ray: Any = None
        self.frame: Frame | None = None
        self.box: Box | None = None
        """What it follows, in `frame`."""

    def choose(self, goal: Track | None) -> None:
        """A box is taken from the newest frame. None ends the following."""
        if not goal:
            self._follower = self.box = None
            self._scene = self._scene and SceneFlow()
            return
        if not (frame := self.frame):
            raise Refusal("The camera has sent no picture yet. See `gazed status`.")
        if len(self._arrivals_s) > 1 and (rate_hz := 1 / np.median(np.diff(self._arrivals_s))) < SLOWEST_HZ:
            raise Refusal(
                f"The camera is too slow to follow with: {rate_hz:.1f} frames a second, and "
                f"{SLOWEST_HZ:g} are needed. Give it more light, or a smaller lens.size_px."
            )
        self._follower = Follower(self._locator(goal, frame))
        self.box, self._ray = self._follower.step(frame.color, frame.arrived_s), None

    def sighting(self, frame: Frame) -> bytes:
        """Nothing for a repeated picture, which would be placed with the wrong pose."""
        if self.frame and frame.color is self.frame.color:
            return b""
        is_spotted = self._spotter and frame.depth_m.size
        fields = self._spotter.sighting(frame) if self._spotter and is_spotted else bytes(SIGHTING.itemsize)
        sighting: Any = np.frombuffer(bytearray(fields), SIGHTING)[0]
        self._stream_s = self._stream_s or frame.arrived_s
        sighting["captured_s"] = frame.arrived_s - self._camera.link_delay_ms[0] / 1e3
        sighting["stream_s"], size_px = self._stream_s, (frame.color.shape[1], frame.color.shape[0])
        intrinsics = self._intrinsics(frame, size_px)
        centre_px, warp = intrinsics.centre_px(size_px)[None], None
        if self._follower:
            self.box, warp = self._follower.step(frame.color, frame.arrived_s), self._follower.warp
            if self.box:
                sighting["tracked"] = 1
                sighting["tracked_ray"] = intrinsics.rays(np.array([[self.box.u, self.box.v]]), size_px)[0]
        elif self._scene:
            warp = self._scene.step(frame.color, None)
            if (landmark_px := self._scene.landmark(warp, centre_px)) is not None:
                sighting["tracked_ray"] = intrinsics.rays(landmark_px, size_px)[0]
        if self.frame and warp is not None:
            if not is_still(warp, size_px):
                sighting["shift"] = intrinsics.rays(warped(warp, centre_px), size_px)[0]
            sighting["shift_s"] = frame.arrived_s - self.frame.arrived_s
        elif (
            self.frame and self.box and self._ray is not None and (self._ray != sighting["tracked_ray"]).any()
        ):
            # Against a bare wall or the sky, the target's own shift has to do.
            sighting["shift"] = sighting["tracked_ray"] - self._ray
            sighting["shift_s"] = frame.arrived_s - self.frame.arrived_s
        self._ray = sighting["tracked_ray"] if sighting["tracked"] else None
        self.frame = frame
        self._arrivals_s.append(frame.arrived_s)
        return sighting.tobytes()

    def _intrinsics(self, frame: Frame, size_px: tuple[int, int]) -> Intrinsics:
        if not self._calibrated:
            return pinhole(frame.lens, size_px)
        (width, height), (then_width, then_height) = size_px, self._calibrated.size_px
        if abs(width * then_height / (height * then_width) - 1) > 0.01:
            raise InputError(
                f"{self._camera.calibration} is for {then_width}×{then_height} pixels, and the camera gives "
                f"{width}×{height}. Set lens.size_px to the first, or calibrate again."
            )
        return self._calibrated

    def _locator(self, goal: Track, frame: Frame) -> Locator:
        if goal.box:
            weights = self._camera.tracker_weights
            return BoxLocator(frame.color, Box(*goal.box), Path(weights) if weights else None)
        if goal.color:
            return BallLocator(NAMED_HUES[goal.color])
        assert goal.marker is not None
        return MarkerLocator(goal.marker)
