"""Docking as the drive controller sees it: a source of speed and turn rate."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...config.devices.camera import NEAREST_DEPTH_M, STRIP_SPAN
from ...config.errors import Refusal
from ...config.rig import Rig
from ..compiler import Boxed, Floats, kernel, new_record
from ..controller import Arrays
from ..kinematics.look_at import wrapped
from ..tick import Part, Phase
from .ending import ENDINGS, Ending, Stage
from .run import (
    FRESH_S,
    LOOK_FRAMES,
    RUN,
    end,
    enter,
    first_move,
    has_frames,
    is_blocked,
    keep_account,
    step_run,
)
from .scene import FAR_M, SCENE, fixed_mount, in_body_frame, update_scene
from .steering import VIEW, update_view

DEPTH_MARGIN_M = 0.05
TOUCHING_M = 0.001  # The least distance shown, since 0 means none.
LOWER_VIEW_DEG, LEAST_LOWER_VIEW_DEG = 22.0, 8.0
MAX_STANDOFF_M = 3.0
MAX_TAUGHT_BEARING_RAD, MAX_TAUGHT_SKEW_RAD = math.radians(10), math.radians(30)
TEACH_AFTER_REST_S = 0.5
MOVING_M, MOVING_RAD = 0.003, 0.005

DOCK = np.dtype(
    [
        ("scene", SCENE),
        ("sight", VIEW),
        ("run", RUN),
        ("twist", "f8", (2,)),
        ("taught", "f8", (3,)),  # Standoff (0 if nothing was taught), offset and skew.
        ("standoff_m", "f8"),
        ("wheel_axis", "i8"),
        ("publishes_target", "i8"),
        ("rest_pose", "f8", (3,)),
        ("moved_s", "f8"),
    ]
)
_ENDED: dict[int, Phase] = {Ending.DOCKED: Phase.DOCKED, Ending.BLOCKED: Phase.BLOCKED}


class Docking:
    """Follows the rules of a `Controller`. Call `observe` every tick, and `step` during a run."""

    def __init__(self, rig: Rig, ticks: Boxed) -> None:
        camera, chassis = rig.devices.camera, rig.chassis
        assert camera is not None and chassis is not None
        self._ticks, self._docks = ticks, new_record(DOCK)
        self._run, self._scene = self._docks["run"], self._docks["scene"]
        self._taught: Floats = self._docks["taught"][0]
        self.twist: Floats = self._docks["twist"][0]
        """Speed in m/s and turn rate in rad/s."""
        self._scene["mount"], self._scene["target"]["is_fixed"] = fixed_mount(camera), True
        self._head = None
        if rig.mechanism:
            # Imported here so that a plain rover loads none of a head's kernels.
            from .head import new_head, serve_head

            self._head, self._serve_head = new_head(rig), serve_head
        ahead_m, _, height_m = camera.position_m
        half_width_m = chassis.half_track_m + rig.dock.side_margin_m
        self._nearest_m = max(ahead_m + NEAREST_DEPTH_M, rig.dock.front_m) + DEPTH_MARGIN_M
        self._scene["half_width_m"], self._scene["clear_m"] = half_width_m, FAR_M
        # Where the way ahead leaves the depth image, at its sides and at its lower edge.
        lowest_rad = math.radians(max(camera.pitch_deg + LOWER_VIEW_DEG, LEAST_LOWER_VIEW_DEG))
        seen_m = max(half_width_m / STRIP_SPAN, (height_m - camera.obstacle_height_m) / math.tan(lowest_rad))
        self._run["watch_m"] = max(self._nearest_m, ahead_m + seen_m) + DEPTH_MARGIN_M
        self._run["delay_s"] = camera.link_delay_ms[0] / 1e3
        self._run["frame_age_s"] = (camera.link_delay_ms[0] + camera.stale_after_ms) / 1e3
        self._docks["wheel_axis"], self._docks["publishes_target"] = (
            rig.wheel_axes.start,
            rig.mechanism is None,
        )
        self.configure(rig)

    def configure(self, rig: Rig) -> None:
        dock = rig.dock
        for name, value in dock:
            if name in (RUN.names or ()):
                self._run[name] = value
        image_law = dock.law == "image"
        changed = self._run["image_law"][0] != image_law
        self._run["image_law"], self._run["search_rad"] = image_law, math.radians(dock.search_deg)
        self._docks["standoff_m"] = dock.standoff_m
        self._docks["sight"]["limit_rad"] = math.radians(dock.view_limit_deg)
        if changed and self._run["stage"][0] != Stage.IDLE:
            _look_again(self._docks)

    def observe(self, is_goal: bool) -> None:
        """After the odometry has been updated. A run that is no longer the goal ends here."""
        if self._head is not None:
            is_goal &= self._serve_head(self._head, self._docks, self._ticks)
        _observe(self._docks, self._ticks, is_goal)

    def step(self) -> Phase:
        stage, ending = _step(self._docks, self._ticks)
        if stage == Stage.IDLE:
            return _ENDED.get(ending, Phase.GAVE_UP)
        return Phase.SEARCHING if stage == Stage.SEARCH else Phase.DOCKING

    def remaining_m(self) -> float:
        return self._run["remaining_m"][0]

    def is_blocked(self, speed_m_s: float, braking_m_s2: float, remaining_m: float) -> bool:
        """For the other goals: whether a rover that means to go on for `remaining_m` must brake now."""
        return _must_brake(self._docks, speed_m_s, braking_m_s2, remaining_m)

    def start(self) -> None:
        self._require_frames()
        if (self._taught[0] or self._docks["standoff_m"][0]) < self._nearest_m:
            raise Refusal(
                f"The goal is too near the target. Set dock.standoff_m to {self._nearest_m:.2f} or more."
            )
        if self._run["stage"][0] != Stage.IDLE:
            # Asking again must not renew what the run may still reverse and search.
            return
        if ending := _start(self._docks, self._sees_target()):
            raise Refusal(ENDINGS[Ending(ending)])
        if self._head is not None:
            self._head["holds"], self._head["aimed_m"] = True, self._ticks["target_m"]

    def teach(self) -> None:
        self._require_frames()
        scene = self._scene[0]
        if (
            self._run["stage"][0] != Stage.IDLE
            or scene["frame_s"] < self._docks["moved_s"][0] + TEACH_AFTER_REST_S
        ):
            raise Refusal("The rover is moving. Let it stand for a second, then teach again.")
        if not self._sees_target():
            raise Refusal(
                ENDINGS[Ending.NO_DEPTH if scene["depthless_s"] > scene["seen_s"] else Ending.NOT_FOUND]
            )
        has_surface = 2 * scene["surfaces"] >= scene["sightings"]
        if not has_surface and not self._run["image_law"][0]:
            raise Refusal(ENDINGS[Ending.NO_SURFACE])
        standoff_m, offset_m, skew_rad = _present_view(self._docks)
        goal = np.array([standoff_m, offset_m, skew_rad if has_surface else 0.0])
        if problem := self._unfit(goal):
            raise Refusal(f"This view cannot be a goal: {problem}. Move the rover and teach again.")
        self._taught[:] = goal

    def _require_frames(self) -> None:
        if self._head is not None and self._ticks["phase"][0, Part.GAZE] != Phase.TRACKING:
            raise Refusal("The head is not tracking yet. Wait until it has unfolded.")
        frame_s = self._scene["frame_s"][0]
        if frame_s <= 0 or self._run["now_s"][0] - frame_s > self._run["frame_age_s"][0]:
            raise Refusal(ENDINGS[Ending.CAMERA_LOST])

    def _sees_target(self) -> bool:
        scene = self._scene[0]
        return bool(scene["sightings"] >= LOOK_FRAMES and scene["frame_s"] - scene["seen_s"] < FRESH_S)

    def _unfit(self, goal: Floats) -> str:
        standoff_m, offset_m, skew_rad = goal
        if not self._nearest_m <= standoff_m <= MAX_STANDOFF_M:
            return f"the target must be {self._nearest_m:.2f} to {MAX_STANDOFF_M:g} m ahead of the axle"
        if not abs(math.atan2(offset_m, standoff_m)) <= MAX_TAUGHT_BEARING_RAD:
            return f"the target must be within {math.degrees(MAX_TAUGHT_BEARING_RAD):.0f}° of straight ahead"
        if not abs(skew_rad) <= MAX_TAUGHT_SKEW_RAD:
            return f"the rover must face the surface within {math.degrees(MAX_TAUGHT_SKEW_RAD):.0f}°"
        return ""

    def warm(self) -> None:
        self.observe(False)
        self.step()
        self.is_blocked(0.0, 1.0, 0.0)
        _present_view(self._docks)
        _start(self._docks, False)
        _look_again(self._docks)

    def arrays(self) -> Arrays:
        return {"state": self._docks} | ({} if self._head is None else {"head": self._head})

    def learned(self) -> Arrays:
        return {"taught": self._taught}

    def adopt(self, learned: Mapping[str, NDArray[Any]]) -> None:
        goal = learned["taught"]
        if goal.any() and (problem := self._unfit(goal)):
            raise ValueError(f"the taught docking goal is unfit: {problem}")
        self._taught[:] = goal


@kernel
def _observe(docks: Boxed, ticks: Boxed, is_goal: bool) -> None:
    dock, tick = docks[0], ticks[0]
    scene = dock.scene
    update_scene(scene, tick, tick.captured_s[dock.wheel_axis])
    keep_account(dock.run, scene, tick.time_s)
    if not is_goal and dock.run.stage != Stage.IDLE.value:
        end(dock.run, scene, Ending.CANCELLED.value)
        dock.twist[0] = dock.twist[1] = 0.0
    dock.sight.standoff_m = dock.taught[0] if dock.taught[0] > 0 else dock.standoff_m
    dock.sight.offset_m, dock.sight.skew_rad = dock.taught[1], dock.taught[2]
    away_m = math.hypot(scene.pose[0] - dock.rest_pose[0], scene.pose[1] - dock.rest_pose[1])
    if away_m > MOVING_M or abs(wrapped(scene.pose[2] - dock.rest_pose[2])) > MOVING_RAD:
        dock.moved_s = tick.time_s
        for i in range(3):
            dock.rest_pose[i] = scene.pose[i]
    if dock.publishes_target:
        for i in range(3):
            tick.target_m[i] = scene.target.position_m[i]
    tick.dock_stage, tick.dock_ending = dock.run.stage, dock.run.ending
    clear_m = max(scene.clear_m[0], scene.clear_m[1])
    sees_obstacle = has_frames(dock.run, scene) and clear_m < FAR_M / 2
    tick.obstacle_m = max(clear_m - dock.run.front_m, TOUCHING_M) if sees_obstacle else 0.0


@kernel
def _must_brake(docks: Boxed, speed_m_s: float, braking_m_s2: float, remaining_m: float) -> bool:
    run, scene = docks[0].run, docks[0].scene
    return has_frames(run, scene) and is_blocked(run, scene, speed_m_s, braking_m_s2, remaining_m)


@kernel
def _step(docks: Boxed, ticks: Boxed) -> tuple[int, int]:
    dock, tick = docks[0], ticks[0]
    step_run(dock.run, dock.scene, dock.sight, dock.twist)
    tick.dock_stage, tick.dock_ending = dock.run.stage, dock.run.ending
    return dock.run.stage, dock.run.ending


@kernel
def _start(docks: Boxed, sees_target: bool) -> int:
    """0, or the ending that a run from here would have."""
    dock = docks[0]
    run = dock.run
    run.reversed_m = run.searched_rad = 0.0
    dock.scene.unseen_shifts = 0
    update_view(dock.sight, dock.scene, run.image_law)
    ending = first_move(run, dock.scene, dock.sight)[1] if sees_target else Ending.NONE.value
    if ending == Ending.NONE.value:
        run.ending, run.plans = ending, 0
        run.started_s = run.stepped_s = run.now_s
        enter(run, dock.scene, Stage.LOOK.value)
    return ending


@kernel
def _look_again(docks: Boxed) -> None:
    enter(docks[0].run, docks[0].scene, Stage.LOOK.value)


@kernel
def _present_view(docks: Boxed) -> tuple[float, float, float]:
    scene = docks[0].scene
    ahead_m, left_m = in_body_frame(scene, scene.target.position_m[0], scene.target.position_m[1])
    return ahead_m, left_m, wrapped(scene.facing_rad - scene.pose[2])
