"""Keeps the head's camera on the target: it makes the reference, which a law then follows."""

import math
from collections.abc import Sequence

from ...config.errors import Refusal
from ...config.gaze import FARTHEST_TARGET_M
from ...config.rig import Rig
from ..body.map_pose import MapPose
from ..body.mount import Mount, new_mount
from ..compiler import Boxed, bind, kernel
from ..controller import Arrays
from ..goals import Goal, Locate, Look, Point, Sight, Track, Turn
from ..laws.gaze.control import HeadControl
from ..laws.gaze.head import Head, Slot, grid_time, new_head, remember
from ..state import Box
from ..target.following import Following
from ..tick import Aim, Part, Phase
from .aiming import Aiming, aim, new_aiming, report_idle, start_aiming, start_pose, start_turning
from .map_target import MapPoint, MapTarget, place_map_target
from .pursuit import Pursuit, pursue_target
from .target import COAST_S, FAR_M, Kind, Target, locate_target

FASTEST_TARGET_M_S = 1e3
OLDEST_CAPTURE_S = 10.0
NEWEST_CAPTURE_S = 1.0


@kernel
def _observe(
    aimings: Box[Aiming],
    targets: Box[Target],
    mounts: Box[Mount],
    heads: Box[Head],
    slots: Box[Slot],
    ticks: Boxed,
    followings: Box[Following],
    points: Box[MapPoint],
    poses: Box[MapPose],
) -> None:
    time_s = grid_time(heads, ticks)
    locate_target(targets, mounts, ticks, time_s)
    pursue_target(followings, targets, mounts, ticks, time_s)
    place_map_target(points, poses, targets, mounts, time_s)
    remember(heads, slots, mounts, ticks)
    report_idle(aimings, mounts, ticks)


class Tracker:
    """`observe` runs on every tick. Tracking is one `start`, then `control` and `laws.learn` on each tick."""

    def __init__(self, rig: Rig, ticks: Boxed) -> None:
        assert rig.mechanism
        self._ticks, self._first_joint = ticks, rig.mechanism.head.start
        self._mount = mount = new_mount(rig)
        self._head, self._slots = head, slots = new_head(rig)
        self._target, self._aiming = target, aiming = Target.new(), new_aiming(rig)
        self.laws = HeadControl(rig, ticks, head, slots, mount)
        self._pursuit = Pursuit(rig, target, ticks)
        self._map = MapTarget(rig, target, mount)
        self._start_aiming = bind(start_aiming, aiming, head, ticks)
        self._start_turning = bind(start_turning, aiming, target, mount, head)
        self._start_pose = bind(start_pose, aiming, target)
        self._aim = bind(aim, aiming, target, mount, head, slots, ticks)
        sources = self._pursuit.following, self._map.point, self._map.pose
        self.observe = bind(_observe, aiming, target, mount, head, slots, ticks, *sources)
        self._gaze, aiming[0].reference.slew_rad_s = rig.gaze, rig.gaze.slew_speed_rad_s
        self._set_target(rig.gaze.target_m, rig.gaze.target_is_direction)

    def start(self) -> None:
        """Begins from rest, at the present angles and effort."""
        self._start_aiming()
        self.laws.start()

    def control(self) -> None:
        self._aim()
        self.laws.control()

    def pursue(self, goal: Goal) -> None:
        """Takes a goal between two ticks, or raises Refusal and changes nothing."""
        match goal:
            case Sight() | Track():
                self._follow(goal)
            case Look():
                self.look(goal)
            case Locate():
                self._map.locate(goal)
            case Turn():
                self._turn(goal.pan_rad_s, goal.tilt_rad_s, goal.lasts_s)
            case Point():
                self._point(goal.angles_rad)
            case _:
                raise Refusal("That is no goal for a head.")

    def look(self, goal: Look) -> None:
        now_s, is_moving = self._now_s(), any(goal.velocity_m_s)
        captured_s = now_s if goal.captured_s is None else goal.captured_s
        if not all(abs(x) <= FARTHEST_TARGET_M for x in goal.target_m):
            raise Refusal(f"A target's coordinates must be numbers within ±{FARTHEST_TARGET_M:g} m.")
        if goal.is_direction and not any(goal.target_m):
            raise Refusal("0 0 0 is not a direction. Give one such as 1 0 0, which is straight ahead.")
        if not all(abs(x) <= FASTEST_TARGET_M_S for x in goal.velocity_m_s):
            raise Refusal(f"A target's velocity must be numbers within ±{FASTEST_TARGET_M_S:g} m/s.")
        if is_moving and goal.is_direction:
            raise Refusal("A direction has no velocity. Give a point, or use `turn`.")
        if goal.captured_s is not None and goal.frame == "world" and not goal.is_direction:
            self._follow(goal)
            return
        if is_moving and not -NEWEST_CAPTURE_S <= now_s - captured_s <= OLDEST_CAPTURE_S:
            raise Refusal(
                f"That target's age is {now_s - captured_s:.3g} s, and must be 0 to {OLDEST_CAPTURE_S:g} s. "
                "Give its capture time by this computer's clock."
            )
        if goal.frame == "map":
            if is_moving:
                raise Refusal("A point of the map has no velocity. Send it again as it moves.")
            self._map.require_pose()
        self._set_target(goal.target_m, goal.is_direction, goal.frame == "body")
        if goal.frame == "map":
            self._target[0].kind = Kind.MOVING
            self._map.start()
        elif is_moving:
            target = self._target[0]
            target.velocity_m_s[:], target.since_s = goal.velocity_m_s, captured_s
            target.until_s = now_s + COAST_S
            target.kind = Kind.ON_BODY if goal.frame == "body" else Kind.MOVING

    def _follow(self, goal: Look | Sight | Track) -> None:
        if self._pursuit.is_new(goal):
            self._begin(Kind.MOVING, is_point=True)
        self._pursuit.take(goal)

    def _turn(self, pan_rad_s: float, tilt_rad_s: float, lasts_s: float) -> None:
        aiming, target, now_s = self._aiming[0], self._target[0], self._now_s()
        top_rad_s = aiming.reference.top_speed_rad_s[: aiming.solution.optics.axes].min()
        if not (abs(pan_rad_s) <= top_rad_s and abs(tilt_rad_s) <= top_rad_s and 0 <= lasts_s < math.inf):
            raise Refusal(f"This head turns at up to {top_rad_s:g} rad/s, half its speed_limit_rad_s.")
        if self._ticks["phase"][0, Part.GAZE] != Phase.TRACKING:
            raise Refusal("The head is not tracking, so it cannot turn. Arm it, and let it unfold.")
        if target.kind != Kind.TURNING:
            self._begin(Kind.TURNING)
            self._start_turning()
            target.since_s, target.rate_rad_s[:] = now_s, 0.0
        most_rad_s = self._head["slew_speed"][0]  # The law's, which a fallback may lower at any time.
        target.wanted_rad_s[:] = [min(max(rate, -most_rad_s), most_rad_s) for rate in (pan_rad_s, tilt_rad_s)]
        target.until_s = now_s + lasts_s

    def _point(self, angles_rad: Sequence[float]) -> None:
        optics = self._aiming[0].solution.optics
        if len(angles_rad) != optics.axes:
            raise Refusal(f"Give one angle for each of the head's joints: {optics.axes}, in radians.")
        for j, angle_rad in enumerate(angles_rad):
            if not optics.low_rad[j] <= angle_rad <= optics.high_rad[j]:
                joint = self._first_joint + j + 1
                low, high = math.ceil(1e3 * optics.low_rad[j]), math.floor(1e3 * optics.high_rad[j])
                raise Refusal(
                    f"Joint {joint} points from {low / 1e3:g} to {high / 1e3:g} rad, inside its limits."
                )
        self._begin(Kind.POSE)
        self._target[0].pose_rad[: optics.axes] = angles_rad
        self._start_pose()

    def configure(self, rig: Rig) -> None:
        old, self._gaze = self._gaze, rig.gaze
        new = rig.gaze
        if (new.target_m, new.target_is_direction) != (old.target_m, old.target_is_direction):
            self._set_target(new.target_m, new.target_is_direction)
        self._aiming[0].reference.slew_rad_s = new.slew_speed_rad_s
        self.laws.configure(rig)

    def warm(self) -> None:
        self.observe()
        self.start()
        self.control()
        self.laws.warm()

    def arrays(self) -> Arrays:
        arrays = {"mount": self._mount, "head": self._head, "slots": self._slots}
        arrays |= self._pursuit.arrays() | self._map.arrays()
        return arrays | {"target": self._target, "aiming": self._aiming} | self.laws.arrays()

    def _now_s(self) -> float:
        return float(self._ticks["time_s"][0])

    def _begin(self, kind: Kind, is_point: bool = False) -> None:
        """No verdict on the last target may be taken for one on the new."""
        self._pursuit.stop()
        self._map.stop()
        target = self._target[0]
        target.kind, target.is_lost, self._mount[0].target_is_point = kind, False, is_point
        self._aiming[0].settling.is_settled = False
        if self._ticks["aim"][0] != Aim.NONE:
            self._ticks["aim"] = Aim.SLEWING

    def _set_target(self, target_m: Sequence[float], is_direction: bool, is_on_body: bool = False) -> None:
        self._begin(Kind.ON_BODY if is_on_body else Kind.FIXED, not is_direction)
        # A direction is a point so far away that the camera's offset does not count.
        largest, target = max(map(abs, target_m)), self._target[0]
        scaled = [x / largest * FAR_M for x in target_m] if is_direction else target_m
        self._ticks["target_m"] = target.position_m[:] = scaled
        target.velocity_m_s[:], target.since_s, target.until_s = 0.0, 0.0, math.inf
