"""A ROS 2 node that a test controls: one JSON request on each line of stdin, one answer on stdout."""

import importlib
import json
import os
import select
import sys
import time
from collections import defaultdict

import rclpy
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger

PATIENCE_S = 30
ITEMS = {"poses": "geometry_msgs.msg.PoseStamped", "detections": "vision_msgs.msg.Detection2D"}


def kind_of(name):
    module, _, kind = name.rpartition(".")
    return getattr(importlib.import_module(module), kind)


def filled(message, fields):
    for name, value in fields.items():
        if name == "stamp":
            message.stamp.sec, message.stamp.nanosec = divmod(round(1e9 * value), 10**9)
        elif isinstance(value, dict):
            filled(getattr(message, name), value)
        elif name in ITEMS:
            setattr(message, name, [filled(kind_of(ITEMS[name])(), each) for each in value])
        else:
            setattr(message, name, float(value) if type(value) is int else value)
    return message


def plain(value):
    if hasattr(value, "nanosec"):
        return value.sec + value.nanosec / 1e9
    if hasattr(value, "get_fields_and_field_types"):
        return {name: getattr(value, name) for name in value.get_fields_and_field_types()}
    return ord(value) if isinstance(value, bytes) else value.tolist()


class Peer:
    def __init__(self):
        self.node, self.executor = rclpy.create_node(f"peer_{os.getpid()}"), SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.messages, self.publishers, self.timers, self.goals = defaultdict(list), {}, {}, []
        self.subscriptions = {}

    def until(self, condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline_s
            self.executor.spin_once(timeout_sec=0.01)

    def wait(self, duration_s):
        end_s = time.monotonic() + duration_s
        self.until(lambda: time.monotonic() > end_s)

    def outcome(self, future):
        self.until(future.done)
        return future.result()

    def has(self, kind):
        try:
            return bool(kind_of(kind))
        except ImportError:
            return False

    def listen(self, topic, kind, latched=False):
        qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL) if latched else 100
        take = self.messages[topic].append
        self.subscriptions[topic] = self.node.create_subscription(kind_of(kind), topic, take, qos)

    def stop_listening(self):
        for topic, subscription in self.subscriptions.items():
            self.node.destroy_subscription(subscription)
            self.messages[topic].clear()

    def heard(self, topic, last=0):
        self.until(lambda: self.messages[topic])
        return self.messages[topic][-last:]

    def send(self, topic, kind, fields, period_s=None, age_s=0.0):
        if topic not in self.publishers:
            self.publishers[topic] = self.node.create_publisher(kind_of(kind), topic, 10)
        publisher = self.publishers[topic]
        self.until(publisher.get_subscription_count)

        def publish():
            message = filled(kind_of(kind)(), fields)
            if hasattr(message, "header"):
                filled(message.header, {"stamp": time.time() - age_s})
            publisher.publish(message)

        if period_s:
            self.timers[topic] = self.node.create_timer(period_s, publish)
        sent_unix_s = time.time()
        publish()
        return sent_unix_s

    def hush(self, *topics):
        for topic in topics or list(self.publishers):
            if topic in self.timers:
                self.node.destroy_timer(self.timers.pop(topic))
            self.node.destroy_publisher(self.publishers.pop(topic))

    def call(self, name):
        client = self.node.create_client(Trigger, name)
        self.until(client.service_is_ready)
        return self.outcome(client.call_async(Trigger.Request()))

    def begin(self, name, kind, fields):
        client = ActionClient(self.node, kind_of(kind), name)
        self.until(client.server_is_ready)
        goal, feedback = filled(kind_of(kind).Goal(), fields), self.messages[name].append
        self.goals.append(self.outcome(client.send_goal_async(goal, lambda each: feedback(each.feedback))))
        return len(self.goals) - 1

    def cancel(self, goal):
        self.outcome(self.goals[goal].cancel_goal_async())

    def end(self, goal):
        return self.outcome(self.goals[goal].get_result_async())


if __name__ == "__main__":
    rclpy.init()
    peer = Peer()
    while True:
        while not select.select([sys.stdin], [], [], 0)[0]:
            peer.executor.spin_once(timeout_sec=0.02)
        if not (line := sys.stdin.readline()):
            break
        name, arguments, options = json.loads(line)
        print(json.dumps(getattr(peer, name)(*arguments, **options), default=plain), flush=True)
