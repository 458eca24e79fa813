"""Standard ROS 2 messages in CDR, many at once: a row of bytes for each."""

import struct
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...daemon.frames import BODY, IMU, WORLD
from ...daemon.recording.layout import CDR_LITTLE_ENDIAN
from ...rt_loop.compiler import Floats
from .frames import Pose, Transforms

Stamps = NDArray[np.int64]
Rows = NDArray[np.uint8]
LOG_ERROR = 40
_XYZ = "float64 x; float64 y; float64 z"
_HEADER = "std_msgs/Header header"
_FIELDS = {
    "builtin_interfaces/Time": "int32 sec; uint32 nanosec",
    "std_msgs/Header": "builtin_interfaces/Time stamp; string frame_id",
    "geometry_msgs/Point": _XYZ,
    "geometry_msgs/Vector3": _XYZ,
    "geometry_msgs/Quaternion": f"{_XYZ}; float64 w",
    "geometry_msgs/Pose": "geometry_msgs/Point position; geometry_msgs/Quaternion orientation",
    "geometry_msgs/PoseWithCovariance": "geometry_msgs/Pose pose; float64[36] covariance",
    "geometry_msgs/Twist": "geometry_msgs/Vector3 linear; geometry_msgs/Vector3 angular",
    "geometry_msgs/TwistWithCovariance": "geometry_msgs/Twist twist; float64[36] covariance",
    "geometry_msgs/Transform": "geometry_msgs/Vector3 translation; geometry_msgs/Quaternion rotation",
    "geometry_msgs/TransformStamped": f"{_HEADER}; string child_frame_id; geometry_msgs/Transform transform",
    "tf2_msgs/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "sensor_msgs/JointState": f"{_HEADER}; string[] name; float64[] position; float64[] velocity; "
    "float64[] effort",
    "sensor_msgs/Imu": f"{_HEADER}; geometry_msgs/Quaternion orientation; float64[9] orientation_covariance; "
    "geometry_msgs/Vector3 angular_velocity; float64[9] angular_velocity_covariance; "
    "geometry_msgs/Vector3 linear_acceleration; float64[9] linear_acceleration_covariance",
    "nav_msgs/Odometry": f"{_HEADER}; string child_frame_id; geometry_msgs/PoseWithCovariance pose; "
    "geometry_msgs/TwistWithCovariance twist",
    "rcl_interfaces/Log": "uint8 DEBUG=10; uint8 INFO=20; uint8 WARN=30; uint8 ERROR=40; uint8 FATAL=50; "
    "builtin_interfaces/Time stamp; uint8 level; string name; string msg; string file; string function; "
    "uint32 line",
}


def definition(kind: str) -> str:
    """A message type and those that it holds, as the schema of a bag."""
    texts = {name: _FIELDS[name].replace("; ", "\n") + "\n" for name in _held_in(kind)}
    return texts.pop(kind) + "".join(f"{'=' * 80}\nMSG: {name}\n{text}" for name, text in texts.items())


def _held_in(kind: str) -> Iterator[str]:
    yield kind
    for field in _FIELDS[kind].split("; "):
        if (held := field.split()[0].removesuffix("[]")) in _FIELDS:
            yield from _held_in(held)


def joint_states(stamps_ns: Stamps, names: Sequence[str], *columns: Floats) -> Rows:
    """The columns are positions, velocities and efforts."""
    message = _Cdr(stamps_ns).header("").count(len(names)).strings(*names)
    for values in columns:
        message.count(values.shape[1]).floats(values)
    return message.rows()


def tf(stamps_ns: Stamps, transforms: Transforms) -> Rows:
    message = _Cdr(stamps_ns).count(len(transforms))
    for (parent, child), pose in transforms.items():
        message.header(parent).strings(child).floats(pose.columns())
    return message.rows()


def imu(stamps_ns: Stamps, samples: Floats) -> Rows:
    message = _Cdr(stamps_ns).header(IMU)
    for values in np.hsplit(samples, [4, 7]):
        message.floats(values).floats(np.zeros(9))  # A covariance of zeros stands for an unknown one.
    return message.rows()


def odometry(stamps_ns: Stamps, pose: Pose, speed_m_s: Floats, turn_rad_s: Floats) -> Rows:
    twist = np.zeros((len(stamps_ns), 6))
    twist[:, 0], twist[:, 5] = speed_m_s, turn_rad_s
    message = _Cdr(stamps_ns).header(WORLD).strings(BODY)
    return message.floats(pose.columns()).floats(np.zeros(36)).floats(twist).floats(np.zeros(36)).rows()


def logged_error(stamps_ns: Stamps, text: str) -> Rows:
    # The level is one byte, and the padding after it makes it a count.
    return _Cdr(stamps_ns).stamp().count(LOG_ERROR).strings("gazed", text, "", "").count(0).rows()


class _Cdr:
    """Each method adds a field, which is the same in every message or has a row for each."""

    def __init__(self, stamps_ns: Stamps) -> None:
        self._stamps = np.column_stack(np.divmod(stamps_ns, 10**9)).astype("<u4")
        self._fields: list[tuple[int, Rows]] = [(0, np.frombuffer(CDR_LITTLE_ENDIAN, np.uint8))]
        self._size = len(CDR_LITTLE_ENDIAN)

    def stamp(self) -> Self:
        return self._add(self._stamps.view(np.uint8), 4)

    def header(self, frame: str) -> Self:
        return self.stamp().strings(frame)

    def count(self, count: int) -> Self:
        return self._add(np.frombuffer(struct.pack("<I", count), np.uint8), 4)

    def strings(self, *texts: str) -> Self:
        for text in texts:
            encoded = text.replace("\0", " ").encode(errors="replace") + b"\0"
            self.count(len(encoded))._add(np.frombuffer(encoded, np.uint8), 1)
        return self

    def floats(self, values: ArrayLike) -> Self:
        values = np.ascontiguousarray(values, "<f8")
        return self._add(values.view(np.uint8), 8) if values.size else self

    def rows(self) -> Rows:
        rows = np.zeros((len(self._stamps), self._size), np.uint8)
        for offset, field in self._fields:
            rows[:, offset : offset + field.shape[-1]] = field
        return rows

    def _add(self, field: Rows, alignment: int) -> Self:
        self._size += (len(CDR_LITTLE_ENDIAN) - self._size) % alignment
        self._fields.append((self._size, field))
        self._size += field.shape[-1]
        return self
