"""Asks the nodes on a topic whether they live, since ROS lists a killed node for many seconds more."""

# pyright: reportMissingImports=false
import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rcl_interfaces.srv import GetParameterTypes
from rclpy.node import Node

_MAX_OPEN_QUESTIONS = 20


class Senders:
    """Calling it asks each node again, and gives the time of each one's last answer."""

    def __init__(self, node: Node, endpoints: Callable[[], list[Any]]) -> None:
        self._node, self._endpoints = node, endpoints
        self._asked: dict[str, _Asked] = {}

    def __call__(self) -> list[float]:
        names = {f"{each.node_namespace.rstrip('/')}/{each.node_name}" for each in self._endpoints()}
        for name in self._asked.keys() - names:
            self._node.destroy_client(self._asked.pop(name).client)
        for name in names - self._asked.keys():
            # ROS may not know a new node's name yet, and then gives a placeholder.
            service = f"/{name.lstrip('/')}/get_parameter_types"
            self._asked[name] = _Asked(self._node.create_client(GetParameterTypes, service))
        return [asked.ask() for asked in self._asked.values()]


class _Asked:
    """Nodes have this service by default, and answer while they spin. Asking changes nothing."""

    def __init__(self, client: Any) -> None:
        self.client, self._answered_s = client, -math.inf
        self._open: deque[Any] = deque()

    def ask(self) -> float:
        if len(self._open) == _MAX_OPEN_QUESTIONS:
            self.client.remove_pending_request(self._open.popleft())
        self._open.append(question := self.client.call_async(GetParameterTypes.Request()))
        question.add_done_callback(self._hear)
        return self._answered_s

    def _hear(self, _: Any) -> None:
        self._answered_s = time.monotonic()
