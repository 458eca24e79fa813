"""The WAM through libbarrett, which identifies the Pucks, zeroes the arm and runs the control cycle.

Waking, limits and the watch on the safety board stay with `WamDriver`: libbarrett would sleep through
the first and does not do the others.
"""

import importlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...config.devices.wam import WamSection
from ...config.errors import InputError
from ...rt_loop.compiler import Floats
from ...rt_loop.faults import Cause, DeviceError
from ..can_frames import data_frame
from ..context import DriverContext
from ..session import Steps
from . import codec
from .bus import PuckBus
from .codec import BOARD, Board, Common, Motor
from .driver import WamDriver
from .setup import ATTEMPTS, MotorInfo, Setup, node_name
from .transmission import motor_from_joint, stamp_fresh

BINDING = "gazed_libbarrett"
_GET_POSITION = codec.encode_get(Motor.P)
_SET_ZEROED = codec.encode_set(Board.ZERO, 1)


class DeadlineBus:
    """What libbarrett sees of the bus: every wait ends, and a lost position is no error."""

    def __init__(self, bus: PuckBus, timeout_s: float) -> None:
        self.fresh = 0
        """The motors that answered the last position request. The others repeat their last position."""
        self.already_requested = False
        self.zero_counts: dict[int, int] = {}
        """The positions that libbarrett has set, by node."""
        self._bus, self._timeout_s = bus, timeout_s
        self._asked = 0

    def send(self, can_id: int, data: bytes) -> None:
        bus = self._bus
        if can_id == codec.ALL_MOTORS and data == _GET_POSITION:
            if not self.already_requested:
                self.fresh = bus.request_positions()
            return
        if len(data) == 1:
            self._asked = data[0]
            bus.values.pop((can_id, self._asked), None)
        elif can_id == BOARD and data == _SET_ZEROED:
            return  # The driver says so once it has read the new positions back.
        elif can_id < BOARD and (setting := codec.decode_reply(data)) and setting[0] == Motor.P:
            self.zero_counts[can_id] = setting[1]
        bus.send(data_frame(can_id, data))

    def receive(self, can_id: int) -> bytes:
        node = codec.sender(can_id)
        if can_id == codec.reply_id(node, codec.POSITION_REPLIES):
            return int(self._bus.words[node - 1]).to_bytes(3)
        for _ in range(ATTEMPTS):
            value = self._bus.await_value(node, self._asked, self._timeout_s / ATTEMPTS)
            if value is None:
                self._bus.send(data_frame(node, codec.encode_get(self._asked)))
            elif self._asked == Common.STAT and value != codec.STAT_READY:
                # libbarrett would wake it, sleeping for a second, and keep the old zero.
                raise DeviceError(f"{node_name(node)} has rebooted. Check the arm's supply.")
            else:
                return codec.encode_set(self._asked, value)
        raise DeviceError(f"{node_name(node)} does not answer. Check the CAN cable.", Cause.FEEDBACK_LOST)


class LibbarrettDriver(WamDriver):
    def __init__(self, section: WamSection, context: DriverContext) -> None:
        super().__init__(section, context)
        try:
            self._binding = importlib.import_module(BINDING)
        except ImportError as error:
            raise InputError(
                f'devices.joints.backend is "libbarrett", which cannot be loaded ({error}). '
                "Install libbarrett, then `pip install ./drivers/libbarrett` in gazed's source; "
                'or choose "builtin".'
            ) from None
        self._arm: Any = None
        self._pucks: dict[int, Any] = {}
        self._torque_nm = np.zeros(self.joints)
        stamp_fresh(self.axes, 0, 0.0, self.captured_s)

    def attach(self, bus: PuckBus, motors: list[MotorInfo]) -> Steps[None]:
        timeout_s = (self.section.stale_after_ms + min(self.section.link_delay_ms)) / 1e3
        self._wire = DeadlineBus(bus, timeout_s)
        wire = self._binding.Bus(self._wire.send, self._wire.receive)
        for node in (BOARD, *(motor.node for motor in motors)):
            self._pucks[node] = puck = self._binding.Puck(wire, node)
            if puck.kind != ("Safety" if node == BOARD else "Motor"):
                raise DeviceError(
                    f"libbarrett takes {node_name(node)} for a {puck.kind} Puck. Check its ROLE."
                )
            yield
        self._arm = self._build_arm(board=None)

    def zero(self, setup: Setup, motors: list[MotorInfo]) -> Steps[None]:
        yield from setup.excuse_jump()
        self._wire.zero_counts.clear()
        self._arm = self._build_arm(board=self._pucks[BOARD])
        if len(self._wire.zero_counts) != len(motors):
            raise DeviceError(
                "libbarrett did not zero the arm. Check that no other program is using the bus."
            )
        yield from setup.confirm_zero(motors, [self._wire.zero_counts[motor.node] for motor in motors])

    def sample(self, bus: PuckBus) -> None:
        if late := bus.drain():
            self._wire.fresh = late
            self._update(bus, already_requested=True)
        if bus.may_request():
            self._update(bus, already_requested=False)

    def send_torques(self, bus: PuckBus, torque_nm: Floats) -> None:
        # libbarrett would clamp only at the frame's range, and make a number of NaN.
        self._torque_nm[:] = torque_nm[: self.joints]
        self.constrain(self._torque_nm)
        self._arm.set_torques(self._torque_nm.tolist())

    def _update(self, bus: PuckBus, already_requested: bool) -> None:
        self._wire.already_requested = already_requested
        position_rad = self._arm.update()
        self._wire.already_requested = False
        before_s = self.captured_s.tolist()
        self.heard_s = stamp_fresh(self.axes, self._wire.fresh, bus.requested_s, self.captured_s)
        for joint, captured_s in enumerate(self.captured_s.tolist()):
            if captured_s != before_s[joint]:
                self.position_rad[joint] = position_rad[joint]

    def _build_arm(self, board: Any) -> Any:
        """Takes a few milliseconds, with the motors idle. Only with a board does libbarrett zero the arm."""
        motors = [self._pucks[node] for node in range(1, self.joints + 1)]
        return getattr(self._binding, f"Arm{self.joints}")(
            motors, board, arm_settings(self.section, self.home_rad)
        )


def arm_settings(section: WamSection, home_rad: Sequence[float]) -> str:
    """What libbarrett would read from its configuration file."""
    joints = len(home_rad)
    rows = ", ".join(map(_list, motor_from_joint(section.gear_ratios[:joints])))
    settings = f"home = {_list(home_rad)}; j2mp = ({rows}); joint_encoder_counts = {_list([0] * joints)};"
    if angles_rad := section.zero_angles_rad[:joints]:
        settings += f"zeroangle = {_list(angles_rad)};"
    return f"low_level: {{ {settings} }};"


def _list(values: Iterable[float]) -> str:
    """In libconfig's syntax."""
    return f"({', '.join(f'{value:.17e}' for value in values)})"
