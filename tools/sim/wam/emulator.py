"""Everything on a WAM's CAN bus."""

import math
import operator
from collections import Counter
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..world import CanFrame, Emulator
from . import board, puck, wire
from .board import SafetyBoard
from .physics import ARM_JOINTS, MOTOR_FROM_JOINT
from .puck import Puck
from .wire import Options

SPEED_CHECK_S = 0.0095
GROUPS = 32
_ARM_FROM_MOTORS = np.linalg.inv(MOTOR_FROM_JOINT[:ARM_JOINTS, :ARM_JOINTS])
_ANNOUNCEMENT_ID = wire.reply_id(wire.BOARD, 0)
_COMMAND = operator.attrgetter("command")
_GET_POSITION = bytes([wire.P])


class Arm(Protocol):
    """What the Pucks are bolted to."""

    def sense(self, now_s: float) -> tuple[list[float], list[float]]:
        """Motor angles and joint angles, as the encoders give them."""
        ...

    def drive(self, motor_torques_nm: list[float]) -> None: ...

    def brake(self, braked: list[bool]) -> None: ...


class WamEmulator(Emulator[CanFrame]):
    def __init__(self, arm: Arm, zero_angles_rad: Sequence[float], options: Options) -> None:
        super().__init__()
        self.options = options
        self.pucks = [Puck(index + 1, options, angle) for index, angle in enumerate(zero_angles_rad)]
        self.board = SafetyBoard(options, self._switch_motors)
        self.misuse: Counter[str] = Counter()
        """What the host did that it never should."""
        self.torques_s = -math.inf
        """When the last torque frame came."""
        self._arm = arm
        self._listeners = {wire.TO_GROUP | g: [p for p in self.pucks if g in p.groups] for g in range(GROUPS)}
        self._listeners |= {p.node: [p] for p in self.pucks}
        # When each part of a whole control cycle was last seen: the positions, and each group's torques.
        self._cycle_s = dict.fromkeys({wire.POSITION_GROUP} | {p.groups[1] for p in self.pucks}, -math.inf)
        self._located_s, self._answered_s = [-math.inf] * len(self.pucks), [-math.inf] * len(self.pucks)
        """When each motor last sent its position, and any other reply."""
        self._now_s = self._bus_free_s = 0.0
        self._speed_checked_s = self._whole_cycle_s = -math.inf
        self._chatter_s = options.chatter_period_s
        self._waking: list[Puck] = []
        self._commanded = False
        self._update_brakes()

    def power_cycle(self) -> None:
        """As when just switched on: stopped, unzeroed, with the stored limits."""
        self.board.press_estop()
        self.board.release_estop()
        self.board.zeroed = False
        self.board.limits.update(board.STORED_LIMITS)

    def reboot_puck(self, node: int) -> None:
        self.pucks[node - 1].reboot()
        self._update_brakes()

    def advance(self, now_s: float) -> None:
        self._now_s = now_s
        self.board.watch(now_s, self._whole_cycle_s, self._heard_s)
        if self._waking:
            self._finish_waking(now_s)
        elif now_s >= self._chatter_s:
            self._chatter_s = now_s + self.options.chatter_period_s
            self._announce()
        if self._commanded:
            self._commanded = False
            self._arm.drive([p.torque_nm() for p in self.pucks])

    def receive(self, packet: CanFrame, now_s: float) -> None:
        can_id, data = packet.can_id, packet.data
        self._now_s = now_s
        self._bus_free_s = max(self._bus_free_s, now_s) + wire.FRAME_S[len(data)]
        if not data or packet.is_remote or packet.is_error:
            return
        if self._waking and data[0] != wire.SET | wire.STAT:
            self.misuse["traffic while a Puck wakes"] += 1
            if self.options.traffic_while_waking_is_bus_off:
                self.outbox.append((self._bus_free_s, wire.BUS_OFF_FRAME))
                return
        if can_id == wire.BOARD:
            self._to_board(data)
        elif len(data) == 8 and data[0] == wire.SET | wire.T and can_id & wire.TO_GROUP:
            self._take_torques(can_id, data)
        elif pucks := [p for p in self._listeners.get(can_id, ()) if p.on_bus]:
            self._to_pucks(pucks, data)

    def _heard_s(self) -> float:
        """Motors speak only when asked, so the host is never the quietest node."""
        return min(map(max, self._located_s, self._answered_s))

    def _to_board(self, data: bytes) -> None:
        number = data[0] & ~wire.SET
        if len(data) == 1 and number == data[0]:
            self._reply(wire.BOARD, number, self.board.get(number))
        elif data[0] & wire.SET and (value := wire.set_value(data)) is not None:
            if number == wire.MODE and value > self.board.mode:
                self.misuse["raising the board's mode"] += 1
            self.board.set(number, value)

    def _to_pucks(self, pucks: list[Puck], data: bytes) -> None:
        number = data[0] & ~wire.SET
        motors_rad, joints_rad = self._arm.sense(self._now_s)
        if data == _GET_POSITION:
            self._send_positions([p for p in pucks if p.awake], motors_rad, joints_rad)
        elif len(data) == 1 and number == data[0]:
            for p in pucks:
                self._answered_s[p.node - 1] = self._now_s
                if number == wire.JP and p.awake:
                    can_id = wire.reply_id(p.node, wire.JOINT_ENCODER_GROUP)
                    self._send(can_id, p.joint_encoder_data(joints_rad[p.node - 1]))
                else:
                    self._reply(p.node, number, p.get(number, motors_rad[p.node - 1], self.board.supply_v))
        elif data[0] & wire.SET and (value := wire.set_value(data)) is not None:
            if number == wire.MODE and value != puck.IDLE:
                self.misuse["setting a motor's mode"] += 1
            for p in pucks:
                p.set(number, value, motors_rad[p.node - 1], self._now_s)
            self._waking = [p for p in self.pucks if p.ready_s < math.inf]
            self._update_brakes()

    def _send_positions(self, pucks: list[Puck], motors_rad: list[float], joints_rad: list[float]) -> None:
        now_s, located_s, post = self._now_s, self._located_s, self.outbox.append
        free_s = max(self._bus_free_s, now_s)
        for p in pucks:
            index = p.node - 1
            data, located_s[index] = p.position_data(motors_rad[index], joints_rad[index]), now_s
            free_s += wire.FRAME_S[len(data)]
            post((free_s, CanFrame(p.position_id, data)))
        self._bus_free_s = free_s
        self._cycle_s[wire.POSITION_GROUP] = min(located_s)
        self._whole_cycle_s = min(self._cycle_s.values())
        if now_s - self._speed_checked_s >= SPEED_CHECK_S and min(located_s[:ARM_JOINTS]) == now_s:
            self._speed_checked_s = self._now_s
            reported_rad = [p.counts * math.tau / p.counts_per_turn for p in self.pucks[:ARM_JOINTS]]
            self.board.see_pose((_ARM_FROM_MOTORS @ reported_rad).tolist(), self._now_s)

    def _take_torques(self, can_id: int, data: bytes) -> None:
        slots = wire.torque_slots(data)
        for p in self._listeners.get(can_id, ()):
            p.command = slots[p.slot]
        if (group := can_id & wire.ADDRESS_MASK) in self._cycle_s:
            self._cycle_s[group] = self._now_s
            self._whole_cycle_s = min(self._cycle_s.values())
        self._commanded, self.torques_s = True, self._now_s
        self.board.see_command(max(map(abs, map(_COMMAND, self.pucks))))

    def _switch_motors(self, before: int, mode: int) -> None:
        for p in self.pucks:
            if board.ESTOP in (before, mode):
                p.reboot()
                p.on_bus = mode != board.ESTOP
            elif p.awake:
                p.mode = puck.TORQUE if mode == board.ACTIVE else puck.IDLE
        self._update_brakes()
        if self.options.announces_modes:
            self._announce()

    def _announce(self) -> None:
        motor_mode = puck.TORQUE if self.board.mode == board.ACTIVE else puck.IDLE
        self._send(_ANNOUNCEMENT_ID, wire.property_data(wire.MODE, motor_mode, long=False))

    def _finish_waking(self, now_s: float) -> None:
        for p in self._waking:
            if now_s >= p.ready_s:
                p.finish_waking(self._arm.sense(now_s)[0][p.node - 1])
        self._waking = [p for p in self._waking if p.ready_s < math.inf]

    def _update_brakes(self) -> None:
        self._arm.brake([p.mode != puck.TORQUE for p in self.pucks])
        self._commanded = True

    def _reply(self, node: int, number: int, value: int | None) -> None:
        if value is not None:
            data = wire.property_data(number, value, self.options.long_replies)
            self._send(wire.reply_id(node, wire.PROPERTY_GROUP), data)

    def _send(self, can_id: int, data: bytes) -> None:
        self._bus_free_s = max(self._bus_free_s, self._now_s) + wire.FRAME_S[len(data)]
        self.outbox.append((self._bus_free_s, CanFrame(can_id, data)))
