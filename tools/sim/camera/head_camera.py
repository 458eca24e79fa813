"""An ordinary camera on a simulated head. Its latency, focal length and mounting are not as stated."""

import math
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ....config.rig import Rig
from ....drivers.camera.frame import Frame, Lens
from ....drivers.vision.capture import NO_DEPTH
from ....drivers.vision.watcher import Watcher
from ....rt_loop.compiler import Floats
from ..mechanism_world import MechanismWorld
from ..plant import Plant
from ..world import World
from .camera import DROPPED_SHARE, EXPOSURE_S, FRAME_PERIOD_S, JITTER_S, Shot
from .stage import HEIGHT_PX, WIDTH_PX, Stage
from .target_path import TargetPath, drawn_walk, read_path

LATENCY_S, FOCAL_ERROR, MOUNT_ERROR_RAD = 0.1, 0.15, math.radians(1)
SIZES_RAD = {"marker": 0.12, "ball": 0.06, "box": 0.22}
"""Of the target, at its path's usual distance."""
BACKDROP_DISTANCES, MAX_WAITING_SHOTS = 2.0, 128


class Scenery(NamedTuple):
    """All that a renderer needs, as plain values."""

    kind: str
    seed: int
    focal_px: float
    size_m: float
    radius_m: float
    stated_focal_px: float


class StageRenderer:
    def __init__(self, scenery: Scenery) -> None:
        self.stage = Stage(*scenery[:-1])
        self._lens = Lens(scenery.stated_focal_px, (WIDTH_PX - 1) / 2, (HEIGHT_PX - 1) / 2)

    def render(self, pose: Floats, arrived_s: float, smear_px: float = 0.0) -> Frame:
        """`pose` has a further column for each target in view."""
        return Frame(
            arrived_s, self.stage.render(pose[:, :4], pose[:, 4:].T, smear_px), NO_DEPTH, 0, self._lens
        )


class HeadCamera:
    def __init__(
        self, rig: Rig, plant: Plant, seed: int, path: TargetPath, kind: str, latency_s: float
    ) -> None:
        self.rig, self.path, self.latency_s, self._plant = rig, path, latency_s, plant
        self.since_s = 0.0
        """When the target sets off."""
        self.in_view: Callable[[float], list[Floats]] = lambda time_s: [self.target_m(np.array(time_s))]
        """Where there are things that look like the target."""
        self.is_dead = False
        self.shots: deque[Shot] = deque(maxlen=MAX_WAITING_SHOTS)
        self._random = random = np.random.default_rng([seed, *b"head camera"])
        about, stated_px = random.standard_normal(3), rig.lens.focal_px(WIDTH_PX)
        self.mounting = Rotation.from_rotvec(MOUNT_ERROR_RAD * about / np.linalg.norm(about)).as_matrix()
        self.scenery = Scenery(
            kind,
            seed,
            stated_px * random.uniform(1 - FOCAL_ERROR, 1 + FOCAL_ERROR),
            SIZES_RAD[kind] * float(np.median(path.distances_m)),
            BACKDROP_DISTANCES * float(path.distances_m.max()),
            stated_px,
        )
        self._due_s, self._axis = 0.0, self.pose()[:, 2]
        self.lockstep: HeadFeed | None = None

    def pose(self) -> Floats:
        position_m, rotation = self._plant.camera_pose()
        return np.column_stack([rotation @ self.mounting, position_m])

    def target_m(self, times_s: Floats) -> Floats:
        return self.path.at(times_s - self.since_s)

    def advance(self, now_s: float) -> None:
        if now_s < self._due_s:
            return
        self._due_s += FRAME_PERIOD_S
        pose = self.pose()
        smear_px = self.scenery.focal_px * math.dist(pose[:, 2], self._axis) * EXPOSURE_S / FRAME_PERIOD_S
        self._axis = pose[:, 2]
        if self._random.random() >= DROPPED_SHARE and not self.is_dead:
            arrives_s = now_s + max(self.latency_s + self._random.uniform(-JITTER_S, JITTER_S), 0.0)
            self.shots.append(Shot(arrives_s, smear_px, np.column_stack([pose, *self.in_view(now_s)]), now_s))

    def feed(self, now: Callable[[], float]) -> "HeadFeed":
        self.lockstep = HeadFeed(self, now)
        return self.lockstep


class HeadFeed:
    """Does the work of the renderer and of the camera process, on the spot."""

    def __init__(self, camera: HeadCamera, now: Callable[[], float]) -> None:
        self._shots, self._now = camera.shots, now
        self.renderer, self.watcher = StageRenderer(camera.scenery), Watcher(camera.rig)
        self.newest: Shot | None = None
        self.seen: list[tuple[Shot, float, float]] = []
        """Each shot in which the target was found, with the pixel."""

    def poll(self) -> bytes:
        if not self._shots or self._shots[0].arrives_s > self._now():
            return b""
        shot = self.newest = self._shots.popleft()
        sighting = self.watcher.sighting(self.renderer.render(shot.pose, shot.arrives_s, shot.smear_px))
        if box := self.watcher.box:
            self.seen.append((shot, box.u, box.v))
        return sighting


def put_camera_on(
    world: World, rig: Rig, seed: int, kind: str | None, path_file: Path | None, latency_ms: float | None
) -> World:
    assert isinstance(world, MechanismWorld)
    path = read_path(path_file) if path_file else drawn_walk(seed, np.array(rig.gaze.target_m))
    latency_s = LATENCY_S if latency_ms is None else latency_ms / 1e3
    world.camera = HeadCamera(rig, world.plant, seed, path, kind or "marker", latency_s)
    return world
