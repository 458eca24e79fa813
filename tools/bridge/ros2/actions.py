"""A goal of the daemon as a ROS action."""

# pyright: reportMissingImports=false
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.node import Node
from rclpy.task import Future

from ....config.errors import GazedError, Refusal
from ....daemon.client import goal_in
from ....daemon.status import GoalReport, Status
from .lease import Presence
from .orders import Orders
from .senders import Senders

POLL_S = 0.05


@dataclass(frozen=True)
class Kind:
    name: str
    action: Any
    start: Callable[[Any, Presence], Status]
    halt: Callable[[], Status]
    feedback: Callable[[Status, float], Any]
    """From the status and the goal's age."""
    result: Callable[[bool, str], Any]


def point_head(action: Any, orders: Orders) -> Kind:
    def feedback(status: Status, _: float) -> Any:
        return action.Feedback(pointing_angle_error=status["parts"]["gaze"]["error"] or 0.0)

    def start(goal: Any, _: Presence) -> Status:
        return orders.point_head(goal)

    return Kind("point_head", action, start, orders.halt_head, feedback, lambda *_: action.Result())


def dock_robot(action: Any, orders: Orders) -> Kind:
    def feedback(status: Status, age_s: float) -> Any:
        message, is_looking = action.Feedback(), status.get("dock", {}).get("stage") in ("look", "search")
        message.state = message.INITIAL_PERCEPTION if is_looking else message.CONTROLLING
        message.docking_time.sec, message.docking_time.nanosec = divmod(round(1e9 * age_s), 10**9)
        return message

    def result(is_done: bool, text: str) -> Any:
        message = action.Result(success=is_done, error_code=0 if is_done else action.Result.UNKNOWN)
        if hasattr(message, "error_msg") and not is_done:  # Since Kilted.
            message.error_msg = text
        return message

    def start(_: Any, senders: Presence) -> Status:
        return orders.dock(senders)

    return Kind("dock_robot", action, start, orders.halt_wheels, feedback, result)


class Server:
    def __init__(self, node: Node, kind: Kind, orders: Orders) -> None:
        self._node, self._kind, self._robot = node, kind, orders.robot
        self._waiting: list[Future] = []
        feedback = f"{kind.name}/_action/feedback"
        self._clients = Senders(node, lambda: node.get_subscriptions_info_by_topic(feedback))
        self._timer = node.create_timer(POLL_S, self._wake)
        self._server = ActionServer(
            node, kind.action, kind.name, self._execute, cancel_callback=lambda _: CancelResponse.ACCEPT
        )

    def _wake(self) -> None:
        waiting, self._waiting = self._waiting, []
        for future in waiting:
            future.set_result(None)

    async def _execute(self, handle: Any) -> Any:
        try:
            goal = await self._pursue(handle)
            is_done, text = goal["result"] == "done", goal["message"]
        except GazedError as error:
            is_done, text = False, str(error)
        if is_done:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            self._node.get_logger().warning(f"{self._kind.name}: {text}")
            handle.abort()
        return self._kind.result(is_done, text)

    async def _pursue(self, handle: Any) -> GoalReport:
        began_s, status = time.monotonic(), self._kind.start(handle.request, self._clients)
        assert "goal" in status
        goal, loop_pid = status["goal"], status["loop_pid"]
        while goal["result"] == "active":
            if handle.is_cancel_requested:
                # A part that is not at work refuses, and is not moving for this goal either.
                with contextlib.suppress(Refusal):
                    self._kind.halt()
                break
            handle.publish_feedback(self._kind.feedback(status, time.monotonic() - began_s))
            self._waiting.append(future := Future())
            await future
            if (status := self._robot.status())["loop_pid"] != loop_pid:
                raise Refusal("The daemon has restarted.")
            goal = goal_in(status, goal)
        return goal
