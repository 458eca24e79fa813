"""Keeps a path or a docking run going for as long as its sender lives. It imports no ROS."""

import math
import time
from collections.abc import Callable

from ....config.errors import GazedError
from ....daemon.client import Client
from ....daemon.status import Status

PLANNING_S = 2.0
"""A node may be this busy before it counts as dead."""
Presence = Callable[[], list[float]]
"""For each node that may have sent the goal, when it last answered."""


class Lease:
    """The daemon brakes when the renewals end, so also if the bridge itself fails."""

    def __init__(self, robot: Client, lifetime_s: float) -> None:
        self._robot, self._lifetime_s = robot, lifetime_s
        self._held: tuple[Status, Presence | None] | None = None
        self._began_s = self._heartbeat_s = -math.inf

    def hold(self, answer: Status, senders: Presence | None) -> Status:
        self._held, self._began_s = (answer, senders), time.monotonic()
        return answer

    def hear_heartbeat(self, _: object = None) -> None:
        self._heartbeat_s = time.monotonic()

    def renew(self) -> None:
        if not self._held:
            return
        answer, senders = self._held
        if (left_s := self._alive_until_s(senders) - time.monotonic()) > 0:
            try:
                self._robot.renew(answer, min(left_s, self._lifetime_s))
            except GazedError:  # The goal is over, and a new daemon may give its id to another.
                self._held = None

    def _alive_until_s(self, senders: Presence | None) -> float:
        """A sign of life counts only if it was being given when the goal began, or has been since."""
        if (until_s := self._heartbeat_s + self._lifetime_s) > self._began_s:
            return until_s
        if senders is None:
            return math.inf
        if not (answers_s := senders()):
            return -math.inf
        patience_s = max(PLANNING_S, self._lifetime_s)
        oldest_s = min((at_s for at_s in answers_s if at_s + patience_s > self._began_s), default=math.inf)
        # Nobody is asked between two goals.
        return max(oldest_s, self._began_s) + patience_s
