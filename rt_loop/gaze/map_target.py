"""Keeps the head's target on a point of the user's map, and checks the poses that place the map."""

import math
from typing import Annotated

from ...config.errors import Refusal
from ...config.rig import Rig
from ..body.map_pose import OLDEST_S, MapPose, advance, correct, in_world
from ..body.mount import Mount
from ..compiler import Floats, bind, kernel
from ..controller import Arrays
from ..goals import Locate
from ..kinematics.vectors import store, vector
from ..state import Box, State
from .target import Target

NEWEST_S = 0.1


class MapPoint(State):
    is_target: bool
    position_m: Annotated[Floats, 3]


@kernel
def place_map_target(
    points: Box[MapPoint], poses: Box[MapPose], targets: Box[Target], mounts: Box[Mount], time_s: float
) -> None:
    pose, target, mount = poses[0], targets[0], mounts[0]
    advance(pose, mount, time_s)
    if points[0].is_target:
        position_m, velocity_m_s = in_world(pose, mount, vector(points[0].position_m), mount.target_is_point)
        store(target.position_m, position_m)
        store(target.velocity_m_s, velocity_m_s)
        target.since_s, target.until_s = time_s, time_s if time_s > pose.stale_s else math.inf


class MapTarget:
    def __init__(self, rig: Rig, target: Box[Target], mount: Box[Mount]) -> None:
        self.point, self.pose, self._target = MapPoint.new(), MapPose.new(), target
        self.pose[0].has_wheels = rig.chassis is not None
        self._place = bind(place_map_target, self.point, self.pose, target, mount)
        self._correct = bind(correct, self.pose, mount)

    def locate(self, goal: Locate) -> None:
        pose, (x, y, z, w) = self.pose[0], goal.quaternion_xyzw
        if not -NEWEST_S <= (age_s := pose.time_s - goal.captured_s) <= OLDEST_S:
            raise Refusal(
                f"That pose's age is {age_s:.3g} s, and must be 0 to {OLDEST_S:g} s. "
                "Give its capture time by this computer's clock."
            )
        if pose.poses and goal.captured_s <= pose.captured_s:
            raise Refusal("That pose is no newer than the last. Send poses in order, from one source.")
        heading_rad = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        if not self._correct(goal.captured_s, *goal.position_m, heading_rad):
            raise Refusal(
                "That pose is too far from the last ones. If the poses stay there, they are taken in "
                f"{pose.stale_s - goal.captured_s:.1f} s."
            )

    def require_pose(self) -> None:
        if not (self.pose[0].poses and self.pose[0].time_s <= self.pose[0].stale_s):
            raise Refusal("The body's pose in the map is unknown or stale. Send poses with `Client.locate`.")

    def start(self) -> None:
        """Takes the target's position as one in the map."""
        self.point[0].is_target, self.point[0].position_m[:] = True, self._target[0].position_m
        self._place(self.pose[0].time_s)

    def stop(self) -> None:
        self.point[0].is_target = False

    def arrays(self) -> Arrays:
        return {"map_point": self.point, "map_pose": self.pose}
