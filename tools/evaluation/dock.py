"""Scores one docking run, from rendered pictures, on the simulator's truth."""

import math
from typing import Any

import cv2

from ...config.errors import InputError, Refusal
from ...config.rig import Rig
from ...rt_loop.dock.ending import ENDINGS, Ending, Stage
from ...rt_loop.goals import Dock
from ..sim.camera.camera import SimulatedCamera, camera_on_rover
from ..sim.camera.render import LENS
from ..sim.camera.room import DEFAULT_RADIUS_M, Start
from ..sim.rover.plant import RoverSetup
from ..sim.rover.world import RoverWorld
from .runner import Run

TOLERANCE_M, TOLERANCE_RAD = 0.02, math.radians(2)
WATCH_S, SETTLE_S = 0.5, 0.5
PLANNED_TURN = (Stage.TURN_AWAY, Stage.TRANSIT, Stage.TURN_BACK)


class DockRun(Run):
    """A rover in a room that the seed draws. It keeps count of what the rover truly does."""

    def __init__(
        self, rig: Rig, seed: int, start: Start | None = None, setup: RoverSetup | None = None
    ) -> None:
        if rig.devices.camera is None:
            raise InputError("Docking needs a camera. Add [devices.camera] to the rig file.")
        cv2.setNumThreads(1)
        world = RoverWorld(rig, setup or "dock", seed)
        self.pose = world.plant.pose
        self.camera = world.camera = camera_on_rover(rig, seed, self.pose, start)
        super().__init__(rig, world)
        self.left_view = self.turned_away = self._has_seen = False
        self.reversed_m = 0.0
        self._last_pose = self.pose.tolist()

    @property
    def stage(self) -> Stage:
        return Stage(self.ticks["dock_stage"][0])

    @property
    def ending(self) -> Ending:
        return Ending(self.ticks["dock_ending"][0])

    def start(self) -> None:
        """Raises Refusal as `gazed dock` would."""
        if self.arm():
            self.run_for(WATCH_S)
        self.loop.pursue(Dock())
        self.loop.step()

    def finish(self) -> None:
        while self.stage != Stage.IDLE:
            self.run_for(0.02)
            self._keep_count()
        self.run_for(SETTLE_S, self._keep_count)

    def errors(self, goal: tuple[float, float, float] | None = None) -> tuple[float, float]:
        """Of position in metres, and of heading in radians."""
        goal = goal or self.camera.room.docked_pose(self.rig.dock.standoff_m)
        return math.dist(self.pose[:2], goal[:2]), abs(math.remainder(self.pose[2] - goal[2], math.tau))

    def _keep_count(self) -> None:
        (x0, y0, heading), (x1, y1, _) = self._last_pose, self.pose.tolist()
        self.reversed_m += max((x0 - x1) * math.cos(heading) + (y0 - y1) * math.sin(heading), 0)
        self._last_pose = self.pose.tolist()
        if self.stage in PLANNED_TURN:
            self.turned_away = True
        else:
            in_view = is_wholly_in_view(self.camera)
            self.left_view |= self._has_seen and not in_view
            self._has_seen |= in_view


def is_wholly_in_view(camera: SimulatedCamera) -> bool:
    assert camera.rig.devices.camera is not None
    radius_m, pose = camera.rig.devices.camera.target_radius_m or DEFAULT_RADIUS_M, camera.pose()
    x, y, z = ((camera.room.target_m - pose[:, 3]) @ pose[:, :3]).tolist()
    return LENS.focal_px * max((abs(x) + radius_m) / LENS.centre_u, (abs(y) + radius_m) / LENS.centre_v) < z


def evaluate_dock(rig: Rig, seed: int, setup: RoverSetup | None = None) -> dict[str, Any]:
    with DockRun(rig, seed, setup=setup) as run:
        try:
            run.start()
            started_s = run.now_s
            run.finish()
            ending, note, time_s = (
                run.ending.name.lower(),
                ENDINGS[run.ending],
                run.now_s - started_s - SETTLE_S,
            )
        except Refusal as refusal:
            ending, note, time_s = "refused", str(refusal), 0.0
        position_m, heading_rad = run.errors()
        return {
            "docked": ending == "docked" and position_m <= TOLERANCE_M and heading_rad <= TOLERANCE_RAD,
            "position_error": position_m,
            "heading_error": heading_rad,
            "time": time_s,
            "left_view": run.left_view,
            "turned_away": run.turned_away,
            "reversed_m": run.reversed_m,
            "ending": ending,
            "note": note,
            "faults": run.faults(),
        }
