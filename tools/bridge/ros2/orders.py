"""What each incoming message asks of the robot. It reads messages by their fields, and imports no ROS."""

import math
import time
from collections.abc import Sequence
from typing import Any

from ....config.errors import InputError, Refusal
from ....daemon.client import Client, goal_in
from ....daemon.frames import BODY, CAMERA, MAP, WORLD, Pose
from ....daemon.protocol import DEFAULT_LIFETIME_S
from ....daemon.status import Status
from .lease import Lease, Presence

MAX_WAYPOINTS, MAX_PATH_POSES = 512, 100_000
CLOCKS_AGREE_S = 0.1


def unix_s(header: Any) -> float | None:
    """ROS takes a stamp of zero for the newest."""
    return (header.stamp.sec + header.stamp.nanosec / 1e9) or None


def xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def xyzw(quaternion: Any) -> tuple[float, float, float, float]:
    return (*xyz(quaternion), quaternion.w)


def age_s(header: Any, lifetime_s: float) -> float:
    now_s = time.time()
    age_s = now_s - (unix_s(header) or now_s)
    if not -CLOCKS_AGREE_S <= age_s < lifetime_s:
        raise Refusal(
            f"Its age is {age_s:.3g} s, and must be 0 to {lifetime_s:g} s. "
            "Stamp it by the wall clock, and synchronise the computers' clocks."
        )
    return max(age_s, 0.0)


class Orders:
    """Each method raises GazedError, with nothing changed, if the message cannot be obeyed."""

    def __init__(self, robot: Client, frame_prefix: str, lifetime_s: float) -> None:
        self.robot, self._prefix, self._lifetime_s = robot, frame_prefix, lifetime_s
        self.lease = Lease(robot, lifetime_s)
        self._driving: Status | None = None

    def twist(self, twist: Any, age_s: float = 0.0) -> Status:
        return self._drives(self.robot.drive(twist.linear.x, twist.angular.z, self._lifetime_s - age_s))

    def twist_stamped(self, message: Any) -> Status:
        return self.twist(message.twist, age_s(message.header, self._lifetime_s))

    def path(self, path: Any, senders: Presence | None = None) -> Status:
        if not path.poses:
            return self.halt_wheels()
        if len(path.poses) > MAX_PATH_POSES:
            raise InputError(f"A path may have {MAX_PATH_POSES} poses. Send it in parts.")
        age_s(path.header, DEFAULT_LIFETIME_S)
        if {each.header.frame_id for each in path.poses} - {"", path.header.frame_id}:
            raise InputError("Its poses are in another frame than the path. Give all the same frame_id.")
        frame, step = self._frame(path.header), math.ceil(len(path.poses) / MAX_WAYPOINTS)
        # From the end, which must be kept.
        kept = list(path.poses)[::-step][::-1]
        places_m = [frame.apply(xyz(each.pose.position))[:2] for each in kept]
        return self._drives(self.lease.hold(self.robot.follow(places_m, self._lifetime_s), senders))

    def target(self, message: Any) -> Status:
        """The point stays where it was in the world at its stamp."""
        age_s(message.header, DEFAULT_LIFETIME_S)
        if message.header.frame_id == MAP:
            return self.robot.look(*xyz(message.point), frame="map")
        return self.robot.look(*self._frame(message.header).apply(xyz(message.point)))

    def detection(self, message: Any) -> Status:
        u, v, range_m = xyz(message.point)
        return self.robot.sight(u, v, _captured_unix_s(message.header), range_m or None)

    def detections(self, message: Any) -> Status | None:
        """The one with the highest score."""
        if not message.detections:
            return None
        best = max(message.detections, key=lambda d: max((r.hypothesis.score for r in d.results), default=0))
        centre = best.bbox.center.position
        return self.robot.sight(centre.x, centre.y, _captured_unix_s(message.header))

    def pose(self, message: Any) -> Status:
        """With a covariance or without, or as odometry."""
        child, pose = getattr(message, "child_frame_id", ""), getattr(message.pose, "pose", message.pose)
        if message.header.frame_id != MAP or child not in ("", self._prefix + BODY):
            raise InputError(f"Give the pose of {self._prefix + BODY} in the frame {MAP}.")
        return self.robot.locate(xyz(pose.position), xyzw(pose.orientation), _captured_unix_s(message.header))

    def imu(self, message: Any) -> Status:
        if message.orientation_covariance[0] == -1:
            raise InputError("It has no orientation. Pass it through a filter such as imu_filter_madgwick.")
        motion = xyz(message.angular_velocity), xyz(message.linear_acceleration)
        return self.robot.feed_imu(xyzw(message.orientation), *motion, _captured_unix_s(message.header))

    def point_head(self, goal: Any) -> Status:
        camera, axis = self._prefix + CAMERA, xyz(goal.pointing_axis)
        if goal.pointing_frame not in ("", camera) or (any(axis) and not _is_along_z(axis)):
            raise InputError(f"The head points the z axis of {camera}. Give those, or leave both empty.")
        self._require_armed()
        return self.target(goal.target)

    def dock(self, senders: Presence | None = None) -> Status:
        return self._drives(self.lease.hold(self.robot.dock(lasts_s=self._lifetime_s), senders))

    def halt_wheels(self) -> Status:
        return self.robot.drive(0, 0)

    def halt_head(self) -> Status:
        return self.robot.turn(0, 0)

    def withdraw(self) -> None:
        """Stops the wheels, unless they now obey somebody else."""
        if self._driving and "goal" in self._driving:
            status = self.robot.status()
            is_same_run = status["loop_pid"] == self._driving["loop_pid"]
            if is_same_run and goal_in(status, self._driving["goal"])["result"] == "active":
                self.halt_wheels()

    def _drives(self, answer: Status) -> Status:
        self._driving = answer
        return answer

    def _require_armed(self) -> None:
        if self.robot.status()["state"] != "armed":
            raise Refusal("The robot is not armed. Arm it first.")

    def _frame(self, header: Any) -> Pose:
        if header.frame_id == self._prefix + WORLD:
            return Pose()
        frames = {self._prefix + name: pose for name, pose in self.robot.frames(unix_s(header)).items()}
        if header.frame_id not in frames:
            raise InputError(f"The frame {header.frame_id[:80]!r} is unknown. Use {', '.join(frames)}.")
        return frames[header.frame_id]


def _captured_unix_s(header: Any) -> float:
    if not (captured_s := unix_s(header)):
        raise InputError("It has no stamp. Stamp it with the time of its capture.")
    return captured_s


def _is_along_z(axis: Sequence[float]) -> bool:
    return math.hypot(axis[0], axis[1]) < 1e-6 * axis[2]
