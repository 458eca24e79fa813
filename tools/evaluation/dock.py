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
CENTRAL_THIRD, ACQUIRED, BEHIND = 1 / 3, 1 / 6, 1e3
WATCH_S, SETTLE_S = 0.5, 0.5
PLANNED_TURN = (Stage.TURN_AWAY, Stage.TRANSIT, Stage.TURN_BACK)


class DockRun(Run):
    """A rover or scout in a room that the seed draws. It keeps count of what the rover truly does."""

    def __init__(
        self, rig: Rig, seed: int, start: Start | None = None, setup: RoverSetup | None = None
    ) -> None:
        if rig.devices.camera is None:
            raise InputError("Docking needs a camera. Add [devices.camera] to the rig file.")
        cv2.setNumThreads(1)
        if rig.mechanism:
            from ..sim.scout import ScoutWorld

            world = ScoutWorld(rig, seed, start)
        else:
            world = RoverWorld(rig, setup or "dock", seed)
            world.camera = camera_on_rover(rig, seed, world.plant.pose, start)
        assert isinstance(world.camera, SimulatedCamera)
        self.pose, self.camera = world.plant.pose, world.camera
        super().__init__(rig, world)
        self.left_view = self.turned_away = self._has_seen = False
        self.off_centre: float | None = None
        """The furthest that the target strayed after it was acquired. The image's edge is 1."""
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
        if self.start_tracking() if self.rig.mechanism else self.arm():
            self.run_for(WATCH_S)
        self.loop.pursue(Dock())
        self.loop.step()

    def finish(self) -> None:
        while self.stage != Stage.IDLE:
            self.run_for(0.02)
            self._keep_count()
        self.run_for(SETTLE_S, self._keep_count)

    def _keep_count(self) -> None:
        (x0, y0, heading), (x1, y1, _) = self._last_pose, self.pose.tolist()
        self.reversed_m += max((x0 - x1) * math.cos(heading) + (y0 - y1) * math.sin(heading), 0)
        self._last_pose = self.pose.tolist()
        self.turned_away |= self.stage in PLANNED_TURN
        if self.rig.mechanism or self.stage not in PLANNED_TURN:
            assert self.rig.devices.camera
            in_view = (
                _off_centre(self.camera, self.rig.devices.camera.target_radius_m or DEFAULT_RADIUS_M) < 1
            )
            self.left_view |= self._has_seen and not in_view
            self._has_seen |= in_view
        off_centre = _off_centre(self.camera)
        if self.off_centre is not None or off_centre < ACQUIRED:
            self.off_centre = max(off_centre, self.off_centre or 0.0)


def _off_centre(camera: SimulatedCamera, radius_m: float = 0.0) -> float:
    """How far a circle at the target reaches towards the image's edge."""
    pose = camera.pose()
    x, y, z = ((camera.room.target_m - pose[:, 3]) @ pose[:, :3]).tolist()
    reach = max((abs(x) + radius_m) / LENS.centre_u, (abs(y) + radius_m) / LENS.centre_v)
    return LENS.focal_px * reach / z if z > 0 else BEHIND


def evaluate_dock(rig: Rig, seed: int, setup: RoverSetup | None = None) -> dict[str, Any]:
    run = DockRun(rig, seed, setup=setup)
    with run:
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
        position_m, heading_rad = run.camera.room.docking_errors(run.pose.tolist(), rig.dock.standoff_m)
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
        } | ({"off_centre": run.off_centre} if rig.mechanism else {})
