"""Keeps a path or a docking run going for as long as its sender lives. It imports no ROS."""

import math
import time
from collections.abc import Callable

from ....config.errors import GazedError
from ....daemon.client import Client
from ....daemon.status import Status

Presence = Callable[[], object]
"""Whether ROS still lists the sender. It lists one that was killed for many seconds more."""


class Lease:
    """The daemon brakes a lifetime after the last sign of life, so also if the bridge itself fails."""

    def __init__(self, robot: Client, lifetime_s: float) -> None:
        self._robot, self._lifetime_s = robot, lifetime_s
        self._held: tuple[Status, Presence | None] | None = None
        self._began_s = self._heartbeat_s = -math.inf

    def hold(self, answer: Status, sender: Presence | None) -> Status:
        self._held, self._began_s = (answer, sender), time.monotonic()
        return answer

    def hear_heartbeat(self, _: object = None) -> None:
        self._heartbeat_s = time.monotonic()

    def renew(self) -> None:
        if not self._held:
            return
        (answer, sender), left_s = self._held, self._lifetime_s
        if self._heartbeat_s > self._began_s - self._lifetime_s:
            left_s -= time.monotonic() - self._heartbeat_s
        if left_s > 0 and (sender is None or sender()):
            try:
                self._robot.renew(answer, left_s)
            except GazedError:  # The goal is over, and a new daemon may give its id to another.
                self._held = None
