"""Subscriptions and services."""

# pyright: reportMissingImports=false
import math
import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PointStamped, PoseStamped, PoseWithCovarianceStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry, Path
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu
from std_msgs.msg import Empty
from std_srvs.srv import Trigger

from ....config.errors import GazedError
from ....daemon.status import Status
from .orders import Orders, unix_s
from .senders import Senders

WATCH_S, REPEAT_WARNING_S = 0.1, 5.0
# Best effort hears every kind of publisher. Neither takes what was latched before the bridge started.
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
RELIABLE = QoSProfile(depth=1)


class Inputs:
    def __init__(self, node: Node, orders: Orders, lifetime_s: float, detections: Any) -> None:
        self._node, self._lifetime_s = node, lifetime_s
        self._warned_s: dict[str, float] = {}
        self._watched_s, self._deaf_until_s = time.monotonic(), -math.inf
        self._twists = {Twist: orders.twist, TwistStamped: orders.twist_stamped}
        self._cmd_vel = self._subscribe("cmd_vel", Twist, orders.twist, NEWEST)
        self._subscribe("cmd_vel_stamped", TwistStamped, orders.twist_stamped, NEWEST)
        planners = Senders(node, lambda: node.get_publishers_info_by_topic(paths.topic_name))
        paths = self._subscribe("path", Path, lambda path: orders.path(path, planners), RELIABLE)
        self._subscribe("heartbeat", Empty, orders.lease.hear_heartbeat, NEWEST)
        self._subscribe("target", PointStamped, orders.target, RELIABLE)
        self._subscribe("detection", PointStamped, orders.detection, NEWEST)
        self._subscribe("map_pose", PoseStamped, orders.pose, NEWEST)
        self._subscribe("map_pose_with_covariance", PoseWithCovarianceStamped, orders.pose, NEWEST)
        self._subscribe("map_odometry", Odometry, orders.pose, NEWEST)
        self._subscribe("imu/data", Imu, orders.imu, NEWEST)
        if detections:
            self._subscribe("detections", detections, orders.detections, NEWEST)
        node.create_timer(WATCH_S, self._watch)
        node.create_timer(min(WATCH_S, lifetime_s / 5), orders.lease.renew)

    def _subscribe(self, topic: str, kind: Any, obey: Callable[[Any], object], qos: QoSProfile) -> Any:
        def take(message: Any) -> None:
            is_stamped = hasattr(message, "header") and unix_s(message.header)
            if not is_stamped and self._was_held_up():
                return self._warn(topic, "It may have waited too long, since the bridge was held up.")
            try:
                obey(message)
            except GazedError as error:
                self._warn(topic, str(error))
            return None

        return self._node.create_subscription(kind, topic, take, qos)

    def _was_held_up(self) -> bool:
        """A message with no stamp does not say how long it has been in the queue."""
        now_s = time.monotonic()
        if now_s - self._watched_s > WATCH_S + self._lifetime_s:
            self._deaf_until_s = now_s + WATCH_S
        return now_s < self._deaf_until_s

    def _watch(self) -> None:
        self._was_held_up()
        self._watched_s = time.monotonic()
        # A node can hold a topic in only one type, so `cmd_vel` takes that of its publishers.
        offered = {
            each.topic_type for each in self._node.get_publishers_info_by_topic(self._cmd_vel.topic_name)
        }
        kinds = [kind for kind in self._twists if f"geometry_msgs/msg/{kind.__name__}" in offered]
        if len(kinds) > 1:
            self._warn(
                "cmd_vel", "It has two types, and one is unheard. Send TwistStamped to cmd_vel_stamped."
            )
        elif kinds and kinds[0] is not self._cmd_vel.msg_type:
            self._node.destroy_subscription(self._cmd_vel)
            self._cmd_vel = self._subscribe("cmd_vel", kinds[0], self._twists[kinds[0]], NEWEST)

    def _warn(self, topic: str, text: str) -> None:
        if (now_s := time.monotonic()) - self._warned_s.get(topic, -math.inf) >= REPEAT_WARNING_S:
            self._warned_s[topic] = now_s
            self._node.get_logger().warning(f"Ignored a message on {topic}. {text}")


def offer(node: Node, name: str, command: Callable[[], Status]) -> None:
    def answer(_: Any, response: Any) -> Any:
        try:
            response.message, response.success = command()["state"], True
        except GazedError as error:
            response.message, response.success = str(error), False
        return response

    node.create_service(Trigger, name, answer)
