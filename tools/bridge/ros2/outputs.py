"""The robot's state as ROS topics."""

# pyright: reportMissingImports=false
import math
from collections.abc import Sequence
from typing import Any

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Header, String

from ....config.errors import GazedError
from ....daemon.client import Client
from ....daemon.frames import BODY, IMU, WHEEL_NAMES, WORLD, Description, Pose, in_parent, turned
from ....daemon.states import State
from ....daemon.status import Status

DEPTH = 50
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Outputs:
    """A topic appears with its first message, so a rig has only those of its devices."""

    def __init__(self, node: Node, frame_prefix: str, tf_message: Any) -> None:
        self._node, self._prefix, self._tf_message = node, frame_prefix, tf_message
        self._publishers: dict[str, Any] = {}
        self._stamped_s: dict[str, float] = {}

    def describe(self, robot: Description, unix_s: float) -> None:
        if robot["urdf"]:
            self._publish("robot_description", String(data=robot["urdf"]), LATCHED)
        fixed = [(e["parent"], e["child"], in_parent(e, {})) for e in robot["links"] if not e["joint"]]
        self._publish_frames("tf_static", fixed, unix_s, LATCHED)

    def publish(self, robot: Description, state: State) -> None:
        joints, imu, posed_s = state["joints"], state["imu"], state["pose_unix_s"]
        if joints and self._is_new("joint_states", at_s := next(iter(joints.values()))["captured_unix_s"]):
            message = JointState(header=self._header(at_s, ""), name=list(joints))
            message.position = [joint["position_rad"] for joint in joints.values()]
            message.velocity = [joint["speed_rad_s"] for joint in joints.values()]
            # A wheel's effort is a voltage, and the message has only torques.
            message.effort = [math.nan if name in WHEEL_NAMES else joints[name]["effort"] for name in joints]
            self._publish("joint_states", message)
        if imu and self._is_new("imu", imu["captured_unix_s"]):
            message = Imu(header=self._header(imu["captured_unix_s"], IMU))
            _fill(message.orientation, imu["attitude_xyzw"])
            _fill(message.angular_velocity, imu["rate_rad_s"])
            _fill(message.linear_acceleration, imu["acceleration_m_s2"])
            self._publish("imu", message)
        if state["odometry"] and all(name in joints for name in WHEEL_NAMES):
            self._publish_odometry(robot, state, state["odometry"])
        if posed_s and state["body_pose"] and self._is_new("tf", posed_s):
            angles_rad = state["angles_rad"] or {}
            moving = [
                (e["parent"], e["child"], in_parent(e, angles_rad)) for e in robot["links"] if e["joint"]
            ]
            self._publish_frames("tf", [(WORLD, BODY, state["body_pose"]), *moving], posed_s)
            if state["camera_pose"]:
                message = PoseStamped(header=self._header(posed_s, WORLD))
                _fill_pose(message.pose, state["camera_pose"])
                self._publish("camera_pose", message)

    def diagnose(self, robot: Client, unix_s: float) -> None:
        try:
            status = robot.status()
            rig, entries = status["rig"], _diagnoses(status)
        except GazedError as error:
            rig, entries = "", [("daemon", DiagnosticStatus.STALE, str(error), {})]
        message = DiagnosticArray(header=self._header(unix_s, ""))
        for name, level, text, values in entries:
            name = f"{self._node.get_fully_qualified_name()}: {name}"
            pairs = [
                KeyValue(key=key, value=str(value)) for key, value in values.items() if value is not None
            ]
            message.status.append(
                DiagnosticStatus(level=level, name=name, message=text, hardware_id=rig, values=pairs)
            )
        self._publish("/diagnostics", message)

    def _publish_odometry(self, robot: Description, state: State, odometry: Sequence[float]) -> None:
        right, left = (state["joints"][name] for name in WHEEL_NAMES)
        radius_m, half_track_m = robot["wheel_radius_m"], robot["half_track_m"]
        if radius_m and half_track_m and self._is_new("odom", right["captured_unix_s"]):
            message = Odometry(header=self._header(right["captured_unix_s"], WORLD))
            message.child_frame_id, twist = self._prefix + BODY, message.twist.twist
            _fill_pose(message.pose.pose, turned(odometry[2], (odometry[0], odometry[1], 0.0)))
            twist.linear.x = radius_m * (right["speed_rad_s"] + left["speed_rad_s"]) / 2
            twist.angular.z = radius_m * (right["speed_rad_s"] - left["speed_rad_s"]) / (2 * half_track_m)
            self._publish("odom", message)

    def _publish_frames(
        self, topic: str, frames: list[tuple[str, str, Pose]], unix_s: float, qos: Any = DEPTH
    ) -> None:
        if not self._tf_message:
            return
        transforms = []
        for parent, child, pose in frames:
            each = TransformStamped(header=self._header(unix_s, parent), child_frame_id=self._prefix + child)
            _fill(each.transform.translation, pose.position_m)
            _fill(each.transform.rotation, pose.quaternion_xyzw)
            transforms.append(each)
        self._publish(topic, self._tf_message(transforms=transforms), qos)

    def _publish(self, topic: str, message: Any, qos: Any = DEPTH) -> None:
        if topic not in self._publishers:
            self._publishers[topic] = self._node.create_publisher(type(message), topic, qos)
        self._publishers[topic].publish(message)

    def _is_new(self, topic: str, unix_s: float) -> bool:
        """Ticks repeat a sample until the next arrives, and its Unix time then differs by microseconds."""
        if abs(unix_s - self._stamped_s.get(topic, 0.0)) < 1e-4:
            return False
        self._stamped_s[topic] = unix_s
        return True

    def _header(self, unix_s: float, frame: str) -> Header:
        sec, nanosec = divmod(round(1e9 * unix_s), 10**9)
        return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame and self._prefix + frame)


def _diagnoses(status: Status) -> list[tuple[str, Any, str, dict[str, Any]]]:
    ok, warn, error = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
    faults = [f"{fault['cause']}: {fault['detail']}. {fault['remedy']}" for fault in status["faults"]]
    level = error if faults else warn if status["warnings"] else ok
    keys = ("state", "powered", "ticks", "missed_ticks", "dropped_ticks")
    values: dict[str, Any] = {key: status[key] for key in keys}
    entries = [("daemon", level, " ".join(faults or status["warnings"]) or status["state"], values)]
    for name, part in status["parts"].items():
        entries.append((name, warn if part["fallback"] else ok, part["phase"], dict(part)))
    for name, device in status["devices"].items():
        entries.append((name, warn if device["link"] == "connecting" else ok, device["note"], dict(device)))
    if dock := status.get("dock"):
        entries.append(("dock", ok, dock["message"] or dock["stage"], dict(dock)))
    return entries


def _fill(message: Any, values: Sequence[float]) -> None:
    for name, value in zip("xyzw", values, strict=False):
        setattr(message, name, float(value))


def _fill_pose(message: Any, pose: Pose) -> None:
    _fill(message.position, pose.position_m)
    _fill(message.orientation, pose.quaternion_xyzw)
