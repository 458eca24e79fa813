"""Runs the bridge: one thread takes orders, one publishes, and one waits only for an emergency stop."""

# pyright: reportMissingImports=false
import contextlib
import importlib
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import rclpy
from rclpy.exceptions import InvalidNamespaceException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from ....config.errors import GazedError, InputError, Refusal
from ....daemon.client import Client
from ....daemon.status import Status
from . import actions
from .inputs import Inputs, offer
from .orders import Orders
from .outputs import Outputs

RETRY_S, DIAGNOSE_S, SPIN_S = 0.5, 1.0, 0.2
BACKLOG_S = 0.5
# By default an order would wait up to 5 ms for the thread that publishes, several times over.
SWITCH_INTERVAL_S = 0.0002


@dataclass(frozen=True)
class Settings:
    namespace: str
    frame_prefix: str
    allow_arming: bool
    rate_hz: float
    lifetime_s: float
    ros_arguments: list[str]


def run_bridge(settings: Settings, on_ready: Callable[[str], None]) -> int:
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    ended = threading.Event()
    node, estop_node = _nodes(settings)
    # Set without the event's lock, which the thread that a signal interrupts may hold.
    signalled: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signalled.append(number))
    orders = Orders(Client(lifetime_s=settings.lifetime_s), settings.frame_prefix, settings.lifetime_s)
    outputs = Outputs(node, settings.frame_prefix, _optional(node, "tf2_msgs.msg.TFMessage", "tf"))
    _connect(node, settings, orders, outputs)
    offer(estop_node, "estop", Client().estop)
    threads = [
        threading.Thread(target=_spin, args=(estop_node, ended.is_set), daemon=True),
        threading.Thread(target=_publish, args=(outputs, settings.rate_hz, ended), daemon=True),
    ]
    for thread in threads:
        thread.start()
    on_ready(node.get_fully_qualified_name())
    try:
        _spin(node, lambda: bool(signalled) or not all(thread.is_alive() for thread in threads))
    finally:
        ended.set()
        with contextlib.suppress(GazedError):
            orders.withdraw()
        for thread in threads:
            thread.join(2 * RETRY_S)
        rclpy.try_shutdown()
    return 0 if signalled else 1


def _nodes(settings: Settings) -> tuple[Node, Node]:
    try:
        rclpy.init(args=["gazed", *settings.ros_arguments], signal_handler_options=SignalHandlerOptions.NO)
        node = Node("gazed", namespace=settings.namespace)
        return node, Node("gazed_estop", namespace=settings.namespace, start_parameter_services=False)
    except (InvalidNamespaceException, RuntimeError, ValueError) as error:
        raise InputError(
            f"ROS refuses to start the node: {error}. Check --namespace and --ros-args."
        ) from None


def _connect(node: Node, settings: Settings, orders: Orders, outputs: Outputs) -> None:
    robot = Client()
    detections = _optional(node, "vision_msgs.msg.Detection2DArray", "the topic detections")
    Inputs(node, orders, settings.lifetime_s, detections)
    offer(node, "arm", robot.arm if settings.allow_arming else _refuse_to_arm)
    offer(node, "disarm", robot.disarm)
    offer(node, "reset", robot.reset)
    offer(node, "dock", orders.dock)
    for name, kind in (
        ("control_msgs.action.PointHead", actions.point_head),
        ("nav2_msgs.action.DockRobot", actions.dock_robot),
    ):
        if action := _optional(node, name, f"the action {kind.__name__}"):
            actions.Server(node, kind(action, orders), orders)
    node.create_timer(DIAGNOSE_S, lambda: outputs.diagnose(robot, time.time()))


def _refuse_to_arm() -> Status:
    raise Refusal("Arming over ROS is off. Run `gazed arm`, or start the bridge with --allow-arming.")


def _optional(node: Node, name: str, purpose: str) -> Any:
    module, _, kind = name.rpartition(".")
    try:
        return getattr(importlib.import_module(module), kind)
    except (ImportError, AttributeError):
        node.get_logger().warning(f"This ROS lacks {name}, so {purpose} is left out. Install its package.")
        return None


def _spin(node: Node, is_over: Callable[[], bool]) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not is_over():
        executor.spin_once(timeout_sec=SPIN_S)


def _publish(outputs: Outputs, rate_hz: float, ended: threading.Event) -> None:
    """The bridge may start before the daemon, and outlives it."""
    while not ended.is_set():
        with contextlib.suppress(GazedError), Client() as client:
            robot = client.describe()
            outputs.describe(robot, time.time())
            for state in client.stream(max(1, round(robot["rate_hz"] / rate_hz)), BACKLOG_S):
                if ended.is_set():
                    return
                outputs.publish(robot, state)
        ended.wait(RETRY_S)
