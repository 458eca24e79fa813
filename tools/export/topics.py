"""A recording as the standard topics of ROS 2."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ...daemon.recording.layout import DEFAULT_QOS, QOS_KEY
from . import messages
from .bag import BagWriter, Batch
from .frames import Frames, planar
from .poses import regular_times_s
from .signals import Timeline, Window

# Reliable and transient local, so that a listener who starts late gets it. Numbers suit every rosbag2.
_LATCHED = {
    QOS_KEY: "- {history: 1, depth: 1, reliability: 1, durability: 1, deadline: {sec: 0, nsec: 0}, "
    "lifespan: {sec: 0, nsec: 0}, liveliness: 1, liveliness_lease_duration: {sec: 0, nsec: 0}, "
    "avoid_ros_namespace_conventions: false}"
}
_KINDS = {
    "/joint_states": "sensor_msgs/JointState",
    "/tf": "tf2_msgs/TFMessage",
    "/tf_static": "tf2_msgs/TFMessage",
    "/odom": "nav_msgs/Odometry",
    "/imu": "sensor_msgs/Imu",
    "/rosout": "rcl_interfaces/Log",
}


def write_topics(timeline: Timeline, file: BinaryIO, rate_hz: float) -> dict[str, int]:
    """Returns how many messages each topic got."""
    bag, frames = BagWriter(file), Frames(timeline.rig)
    for window in timeline:
        batches = list(_batches(timeline, frames, window, rate_hz))
        if batches and frames.fixed and not bag.counts:
            first_ns = np.array([min(batch.stamps_ns[0] for batch in batches)])
            batches.insert(0, Batch("/tf_static", first_ns, messages.tf(first_ns, frames.fixed)))
        for topic, *_ in batches:
            if topic not in bag.counts:
                kind, qos = _KINDS[topic], _LATCHED if topic == "/tf_static" else DEFAULT_QOS
                bag.add_topic(topic, kind.replace("/", "/msg/"), messages.definition(kind), qos)
        bag.add_chunk(batches)
    bag.finish()
    return bag.counts


def _batches(timeline: Timeline, frames: Frames, window: Window, rate_hz: float) -> Iterator[Batch]:
    rig = timeline.rig
    times_s = window.axes[0].times_s[window.holds(window.axes[0].times_s)]
    if len(times_s):
        positions, speeds = np.stack([axis.at(times_s) for axis in window.axes]).T
        # A wheel's effort is a voltage, and the message has only torques.
        efforts = window.effort.at(times_s)[:, : rig.axes if rig.mechanism else 0]
        efforts[:, rig.wheel_axes] = np.nan
        stamps_ns = timeline.unix_ns(times_s)
        rows = messages.joint_states(stamps_ns, frames.axis_names, positions, speeds, efforts)
        yield Batch("/joint_states", stamps_ns, rows)

    times_s = regular_times_s(window, timeline.first_s, rate_hz)
    known, transforms = frames.moving(window, times_s)
    if transforms:
        stamps_ns = timeline.unix_ns(times_s[known])
        yield Batch("/tf", stamps_ns, messages.tf(stamps_ns, transforms))

    if (held := window.holds(window.imu.times_s)).any():
        stamps_ns = timeline.unix_ns(window.imu.times_s[held])
        yield Batch("/imu", stamps_ns, messages.imu(stamps_ns, window.imu.values[held]))

    held = window.holds(window.odometry.times_s) & np.isfinite(window.odometry.values).all(axis=1)
    if rig.chassis and held.any():
        times_s = window.odometry.times_s[held]
        right, left = (rig.chassis.wheel_radius_m * w.at(times_s)[:, 1] for w in window.axes[rig.wheel_axes])
        twist = (right + left) / 2, (right - left) / (2 * rig.chassis.half_track_m)
        stamps_ns = timeline.unix_ns(times_s)
        yield Batch(
            "/odom", stamps_ns, messages.odometry(stamps_ns, planar(window.odometry.values[held]), *twist)
        )

    for time_s, fault in window.faults:
        stamps_ns = timeline.unix_ns(np.array([time_s]))
        text = f"{fault.cause}: {fault.detail}. {fault.remedy}"
        yield Batch("/rosout", stamps_ns, messages.logged_error(stamps_ns, text))
