"""What the motor emulators share: a joint as its motor sees it, and a link that delays."""

import bisect
from collections import deque
from typing import Any, Protocol

from ....rt_loop.compiler import Floats


class Joints(Protocol):
    time_s: float
    position_rad: Floats
    speed_rad_s: Floats
    torque_nm: Floats
    powered: Floats


class Shaft:
    def __init__(self, joints: Joints, joint: int, motor_per_joint: float) -> None:
        self._joints, self._joint, self._ratio = joints, joint, motor_per_joint
        self.motor_sign = self.encoder_sign = 1
        """-1 miswires it."""
        drives = getattr(joints, "drives", None)
        self._rotors_rad_s = joints.speed_rad_s if drives is None else drives["motor_rad_s"]

    @property
    def rotor_rad_s(self) -> float:
        """Before any play and flex, whatever the encoder sees."""
        return self.motor_sign * self._ratio * self._rotors_rad_s.item(self._joint)

    @property
    def speed_rad_s(self) -> float:
        return self.encoder_sign * self._ratio * self._joints.speed_rad_s.item(self._joint)

    def angle_rad(self, time_s: float) -> float:
        """At a time within a step of the plant's."""
        ahead_s = time_s - self._joints.time_s
        joint_rad = self._joints.position_rad.item(self._joint)
        return self.encoder_sign * self._ratio * joint_rad + ahead_s * self.speed_rad_s

    def apply(self, torque_nm: float, is_powered: bool = True) -> None:
        self._joints.powered[self._joint] = is_powered
        self._joints.torque_nm[self._joint] = self.motor_sign * self._ratio * torque_nm


def post(outbox: deque[tuple[float, Any]], arrives_s: float, packet: Any) -> None:
    """Keeps the outbox in order of arrival, although axes may have different delays."""
    if outbox and arrives_s < outbox[-1][0]:
        bisect.insort(outbox, (arrives_s, packet), key=lambda entry: entry[0])
    else:
        outbox.append((arrives_s, packet))


def clamp(value: float, low: float, high: float) -> float:
    return max(low, min(value, high))
