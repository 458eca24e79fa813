"""When a simulated camera takes its pictures, and when they arrive."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....config.rig import Rig
from ....drivers.vision.watcher import Watcher
from ....rt_loop.compiler import Floats
from ....rt_loop.dock.scene import fixed_mount
from .render import FOCAL_PX, Renderer
from .room import Room, Start, build_room, draw_start

FRAME_PERIOD_S, EXPOSURE_S = 1 / 30, 0.008
DROPPED_SHARE = 0.05
# The true latency differs from the rig file's by up to the first for a whole run, and the second each frame.
LATENCY_ERROR_S, JITTER_S = 0.02, 0.002
MAX_WAITING_SHOTS = 16
FIXED_APPROACH_DEG, HEAD_APPROACH_DEG = 30.0, 60.0


class Shot(NamedTuple):
    arrives_s: float
    smear_px: float
    pose: Floats
    captured_s: float = math.nan


class SimulatedCamera:
    """`pose` gives the camera's true rotation and position in the world, 3 x 4."""

    def __init__(self, rig: Rig, room: Room, seed: int, pose: Callable[[], Floats]) -> None:
        assert rig.devices.camera is not None
        self.rig, self.room, self.seed, self.pose = rig, room, seed, pose
        self.is_dead = False
        self.shots: deque[Shot] = deque(maxlen=MAX_WAITING_SHOTS)
        self._random = np.random.default_rng([seed, *b"camera"])
        stated_s = rig.devices.camera.link_delay_ms[0] / 1e3
        self._latency_s = max(stated_s + self._random.uniform(-LATENCY_ERROR_S, LATENCY_ERROR_S), JITTER_S)
        self._due_s, self._axis = 0.0, pose()[:, 2]

    def advance(self, now_s: float) -> None:
        if now_s < self._due_s:
            return
        self._due_s += FRAME_PERIOD_S
        pose = self.pose()
        smear_px = FOCAL_PX * math.dist(pose[:, 2], self._axis) * EXPOSURE_S / FRAME_PERIOD_S
        self._axis = pose[:, 2]
        if self._random.random() >= DROPPED_SHARE and not self.is_dead:
            self.shots.append(
                Shot(now_s + self._latency_s + self._random.uniform(-JITTER_S, JITTER_S), smear_px, pose)
            )

    def feed(self, now: Callable[[], float]) -> "LockstepFeed":
        return LockstepFeed(self, now)


class LockstepFeed:
    """Does the work of the renderer and of the camera process, on the spot."""

    def __init__(self, camera: SimulatedCamera, now: Callable[[], float]) -> None:
        self._shots, self._now = camera.shots, now
        self._renderer, self._watcher = Renderer(camera.room, camera.seed), Watcher(camera.rig)

    def poll(self) -> bytes:
        if not self._shots or self._shots[0].arrives_s > self._now():
            return b""
        shot = self._shots.popleft()
        return self._watcher.sighting(self._renderer.render(shot.pose, shot.arrives_s, shot.smear_px))


def room_for(rig: Rig, seed: int, start: Start | None = None) -> Room:
    assert rig.devices.camera is not None
    widest_deg = HEAD_APPROACH_DEG if rig.mechanism else FIXED_APPROACH_DEG
    return build_room(rig.devices.camera, start or draw_start(seed, widest_deg), seed)


def fixed_camera_pose(rig: Rig, body_pose: Floats) -> Callable[[], Floats]:
    """For a rover whose true x, y and heading are the live array `body_pose`."""
    assert rig.devices.camera is not None
    mount = fixed_mount(rig.devices.camera)

    def pose() -> Floats:
        x_m, y_m, heading = body_pose.tolist()
        cos, sin = math.cos(heading), math.sin(heading)
        placed = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ mount
        placed[:2, 3] += x_m, y_m
        return placed

    return pose


def camera_on_rover(rig: Rig, seed: int, body_pose: Floats, start: Start | None = None) -> SimulatedCamera:
    return SimulatedCamera(rig, room_for(rig, seed, start), seed, fixed_camera_pose(rig, body_pose))
