"""Turns a frame into a sighting."""

import math

import numpy as np

from ...config.rig import Rig
from .color import NAMED_HUES, Hues
from .depth import Mounting, circle_depth_m, nearest_obstacles_m, surface_at
from .finder import Circle, find_circles
from .frame import Frame
from .sighting import SIGHTING

SIZE_RATIO = 1.35
# Having the right size is evidence too: it adds this to the log odds of a small, dim or slanted circle.
RIGHT_SIZE_ODDS = 1.5
# A fixed camera pitches only with the suspension; one on a head may point anywhere.
FIXED_PITCH_SLACK_RAD, HEAD_PITCH_SLACK_RAD = math.radians(4), math.radians(30)
# Two axes cannot level the horizon, so on rough ground it rolls.
HEAD_ROLL_SLACK_RAD = math.radians(10)


class Spotter:
    def __init__(self, rig: Rig) -> None:
        camera = rig.devices.camera
        assert camera is not None
        self._camera = camera
        self._hues = NAMED_HUES[camera.color] if camera.hue_deg is None else Hues(camera.hue_deg)
        self._mounting = Mounting(
            camera.position_m[2],
            math.radians(camera.pitch_deg),
            HEAD_PITCH_SLACK_RAD if rig.mechanism else FIXED_PITCH_SLACK_RAD,
            HEAD_ROLL_SLACK_RAD if rig.mechanism else 0.0,
            camera.obstacle_height_m,
            camera.headroom_m,
            camera.floor_has_depth,
        )

    def sighting(self, frame: Frame) -> bytes:
        sighting = np.zeros((), SIGHTING)
        sighting["captured_s"] = frame.arrived_s - self._camera.link_delay_ms[0] / 1e3
        sighting["nearest_m"] = nearest_obstacles_m(frame, self._mounting, len(sighting["nearest_m"]))
        if target := self._target(frame):
            circle, depth_m = target
            focal_px, centre_u, centre_v = frame.lens
            sighting["found"] = 1
            sighting["ray"] = (circle.u - centre_u) / focal_px, (circle.v - centre_v) / focal_px
            if depth_m:
                surface = surface_at(frame, circle, depth_m)
                sighting["depth_m"], sighting["normal"], sighting["normal_sd_rad"] = surface
        return sighting.tobytes()

    def _target(self, frame: Frame) -> tuple[Circle, float] | None:
        """The likeliest circle of the right size or, failing that, one whose size depth cannot tell."""
        unmeasured = None
        wanted_m = self._camera.target_radius_m
        for circle in find_circles(frame.color, self._hues, -RIGHT_SIZE_ODDS if wanted_m else 0.0):
            depth_m = circle_depth_m(frame, circle)
            radius_m = circle.radius_px * depth_m / frame.lens.focal_px
            if not depth_m:
                unmeasured = unmeasured or ((circle, 0.0) if circle.odds > 0 else None)
            elif not wanted_m or wanted_m / SIZE_RATIO < radius_m < wanted_m * SIZE_RATIO:
                return circle, depth_m
        return unmeasured
