"""A simulated robot on a flat floor, and an operator who answers from the truth with a person's errors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ....config.rig import Rig
from ....rt_loop.compiler import Floats
from ...sim.camera.camera import camera_on_rover
from ...sim.camera.room import Start
from ...sim.pantilt.world import PantiltWorld
from ...sim.rigs import Setting, build_world
from ...sim.scout import ScoutWorld
from ...sim.world import World
from ..operator import Operator
from . import imu, pointing

START = Start(range_m=2.3, approach_rad=0.1, bearing_rad=0.1)
SIZE_PX, FOCAL_PX, TYPING_PX = (1920, 1080), 1400.0, 1.0
MARK_PLACED_M = 0.1
TIPS_RAD, TIPPING_S, SETTLE_S = (0.0, -0.35, 0.35), 1.0, 0.5


class Hands:
    """They hold the body as level, or as tipped, as they can."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, *b"hands"])
        self._from = self._to = np.zeros(2)
        self.done_s = -math.inf

    def tip(self, pitch_rad: float, now_s: float) -> None:
        missed_rad = self._random.normal(0, math.radians(imu.LEVEL_SD_DEG), 2)
        self._from, self._to, self.done_s = self._to, missed_rad + np.array([0, pitch_rad]), now_s + TIPPING_S

    def attitude(self, now_s: float, heading_rad: float = 0.0) -> Floats:
        left = (1 - math.cos(math.pi * min(max(self.done_s - now_s, 0) / TIPPING_S, 1))) / 2
        x, y = np.sin((self._to + left * (self._from - self._to)) / 2).tolist()
        w, cos, sin = math.sqrt(1 - x * x - y * y), math.cos(heading_rad / 2), math.sin(heading_rad / 2)
        return np.array([cos * x - sin * y, cos * y + sin * x, sin * w, cos * w])


class _BenchPantilt(PantiltWorld):
    def __init__(self, rig: Rig, seed: int, hands: Hands, scenario: str) -> None:
        super().__init__(rig, scenario, seed)
        self._hands = hands

    def step(self) -> None:
        self.head.step(np.zeros(3), self._hands.attitude(self.time_s))


class _IndoorScout(ScoutWorld):
    def __init__(self, rig: Rig, seed: int, hands: Hands, with_camera: bool) -> None:
        self._hands, self.time_s = hands, 0.0
        super().__init__(rig, seed, START, with_camera)

    def _body_pose(self) -> tuple[Floats, Floats]:
        x_m, y_m, heading_rad = self.plant.pose.tolist()
        return np.array([x_m, y_m, 0.0]), self._hands.attitude(self.time_s, heading_rad)


class StandIn(Operator):
    """`rig` is the truth, from which `world` is built. A rig with wheels takes its default scenario."""

    def __init__(self, rig: Rig, seed: int, with_camera: bool = True, scenario: str = "real") -> None:
        super().__init__(consents=True)
        self._hands, self._random = Hands(seed), np.random.default_rng([seed, *b"operator"])
        self.world: World = build_world(
            rig, Setting(None if rig.chassis else scenario, seed), with_camera=False
        )
        world: Any = self.world
        if isinstance(world, ScoutWorld):
            self.world = _IndoorScout(rig, seed, self._hands, with_camera)
        elif isinstance(world, PantiltWorld):
            self.world = _BenchPantilt(rig, seed, self._hands, scenario)
        elif with_camera and rig.chassis and rig.devices.camera:
            world.camera = camera_on_rover(rig, seed, world.plant.pose, START)
        self._mark_m = rig.gaze.target_m + self._random.normal(0, MARK_PLACED_M, 3)
        # An arm finds the mark by itself, from several places.
        self.surveys = not (rig.mechanism and rig.mechanism.carrier_axes.stop)

    def ask(self, question: str, parse: Callable[[str], Any] = bool, hint: str = "") -> None:
        if question in imu.QUESTIONS:
            self._hands.tip(TIPS_RAD[imu.QUESTIONS.index(question)], self.world.time_s)
            self.answer = True
        else:
            self.answer = parse(" ".join(f"{value:.4f}" for value in self._look_up(question)) or "skip")

    def poll(self) -> bool:
        return self.world.time_s < self._hands.done_s + SETTLE_S

    def _look_up(self, question: str) -> Any:
        if question == pointing.SIZE_QUESTION:
            return SIZE_PX
        if question == pointing.MARK_QUESTION:
            return self._mark_m + self._random.normal(0, pointing.SURVEYED_M, 3) if self.surveys else ()
        world: Any = self.world
        ray = np.array(getattr(world, "head", world).plant.image_point(self._mark_m))
        return np.rint((np.array(SIZE_PX) - 1) / 2 + FOCAL_PX * ray + self._random.normal(0, TYPING_PX, 2))
