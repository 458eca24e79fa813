"""The slow procedures, a step a tick: finding and waking the Pucks, setting limits, zeroing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from ...config.devices.wam import WamSection
from ...rt_loop.compiler import Floats
from ...rt_loop.faults import Cause, DeviceError
from ..session import SessionDevice, Steps
from . import codec
from .bus import PuckBus
from .codec import BOARD, Board, BoardMode, Common, Motor
from .transmission import home_counts, signed_counts

ATTEMPTS = 4
BETWEEN_SETTINGS_S = 0.01
WAKE_SILENCE_S = 1.0
"""Traffic while a Puck's transceiver starts can drive the host bus-off."""
ESTOP_POLL_S = 0.25
WARNING_SHARE = 10 / 11
"""The board's warning levels over its fault levels, as in Barrett's stock torque limits."""
IGNORED_SPEED_FAULTS = 5
WRIST_MOTORS = (5, 6, 7)
WRIST_POLES = 6
FIRST_VERSION_WITH_MECH = 118
ZERO_TOLERANCE_TURNS = 0.005
STILL_FOR_S, STILLNESS_TIMEOUT_S = 0.1, 2.0


@dataclass(frozen=True)
class MotorInfo:
    node: int
    version: int
    role: int
    counts_per_turn: int
    units_per_nm: int
    groups: tuple[int, ...]
    """The CAN ids that it hears besides its own."""


def warning_level(fault_level: int) -> int:
    return round(WARNING_SHARE * fault_level)


def node_name(node: int) -> str:
    return "the WAM's safety board" if node == BOARD else f"WAM motor {node}"


def _differing(motors: Sequence[MotorInfo], counts: Sequence[int], others: Sequence[int]) -> list[int]:
    """The nodes whose two positions disagree."""
    return [
        motor.node
        for motor, a, b in zip(motors, counts, others, strict=True)
        if abs(a - b) > ZERO_TOLERANCE_TURNS * motor.counts_per_turn
    ]


class Setup:
    """Every question is asked again if its answer is lost, and every setting is read back."""

    def __init__(self, device: SessionDevice, bus: PuckBus, section: WamSection, motors: int) -> None:
        self._device, self._bus, self._section = device, bus, section
        self._nodes = range(1, motors + 1)
        self._timeout_s = (section.stale_after_ms + min(section.link_delay_ms)) / 1e3

    def probe(self, node: int, number: IntEnum, attempts: int = ATTEMPTS) -> Steps[int | None]:
        self._bus.drain()
        self._bus.values.pop((node, number), None)
        ticks = 0
        for _ in range(attempts):
            self._bus.get(node, number)
            until_s = self._device.now_s + self._timeout_s
            while self._device.now_s < until_s:
                yield
                ticks += 1
                self._bus.drain()
                if (node, number) in self._bus.values:
                    self._bus.is_prompt |= ticks == 1
                    return self._bus.values.pop((node, number))
        return None

    def ask(self, node: int, number: IntEnum) -> Steps[int]:
        value = yield from self.probe(node, number)
        if value is None:
            raise DeviceError(
                f"{node_name(node)} does not answer (asked for {number.name}). Check the arm's power, the "
                "CAN cable and that the rig file has the arm's number of joints.",
                Cause.FEEDBACK_LOST,
            )
        return value

    def tell(self, node: int, number: IntEnum, value: int) -> Steps[None]:
        self._bus.set(node, number, value)
        yield from self._device.pause(BETWEEN_SETTINGS_S)

    def ensure(self, node: int, number: IntEnum, value: int) -> Steps[None]:
        found = yield from self.ask(node, number)
        for _ in range(ATTEMPTS):
            if found != value:
                yield from self.tell(node, number, value)
                found = yield from self.ask(node, number)
        if found != value:
            raise DeviceError(
                f"{node_name(node)} keeps {number.name} at {found} when set to {value}. "
                "Check that no other program is using the bus."
            )

    def find_board(self) -> Steps[int]:
        """Returns its firmware version."""
        if (yield from self.ask(BOARD, Common.ROLE)) & codec.ROLE_MASK != codec.BOARD_ROLE:
            raise DeviceError(f"CAN node {BOARD} is not a WAM safety board. Check the link's channel.")
        return (yield from self._version(BOARD, codec.OLDEST_BOARD_VERSION))

    def await_power(self) -> Steps[None]:
        """The motors are silent until the operator has left E-stop."""
        while (yield from self.ask(BOARD, Common.MODE)) == BoardMode.ESTOP:
            self._device.note = "the WAM is stopped: release both emergency stops and press Shift-Idle"
            yield from self._device.pause(ESTOP_POLL_S)

    def find_motors(self) -> Steps[list[MotorInfo]]:
        yield from self._wake_motors()
        motors = []
        for node in self._nodes:
            role = yield from self.ask(node, Common.ROLE)
            if role & codec.ROLE_MASK not in codec.MOTOR_ROLES:
                raise DeviceError(f"CAN node {node} is not a motor (ROLE {role:#x}). Check the Pucks' ids.")
            version = yield from self._version(node, codec.OLDEST_MOTOR_VERSION)
            counts = yield from self.ask(node, Motor.CTS)
            units = yield from self.ask(node, Motor.IPNM)
            if min(counts, units) <= 0:
                raise DeviceError(
                    f"{node_name(node)} has CTS {counts} and IPNM {units}. Restore its defaults."
                )
            motors.append(MotorInfo(node, version, role, counts, units, (yield from self._groups(node))))
        yield from self._check_wrist()
        return motors

    def set_limits(self) -> Steps[None]:
        torque = self._section.board_torque_limit_puck_units
        speed = int(self._section.board_speed_limit_m_s * codec.SPEED_UNITS_PER_M_S)
        for fault, warning, level in ((Board.TL2, Board.TL1, torque), (Board.VL2, Board.VL1, speed)):
            yield from self.ensure(BOARD, fault, level)
            yield from self.ensure(BOARD, warning, warning_level(level))
        for node, limit in zip(self._nodes, self._section.motor_limits_puck_units, strict=False):
            yield from self.ensure(node, Motor.MT, limit)

    def excuse_jump(self) -> Steps[None]:
        """Keeps the board from taking new zeros, or motion that it did not see, for speed."""
        yield from self.ensure(BOARD, Board.IFAULT, IGNORED_SPEED_FAULTS)

    def zero(self, motors: Sequence[MotorInfo], J: Floats, home_rad: Sequence[float]) -> Steps[None]:
        offsets_rad = []
        for motor in motors:
            offsets_rad.append((yield from self._encoder_offset_rad(motor)))
        counts = home_counts(J, home_rad, [motor.counts_per_turn for motor in motors], offsets_rad)
        yield from self.excuse_jump()
        for motor, count in zip(motors, counts, strict=True):
            yield from self.tell(motor.node, Motor.P, count)
        yield from self.confirm_zero(motors, counts)

    def confirm_zero(self, motors: Sequence[MotorInfo], counts: Sequence[int]) -> Steps[None]:
        """A setting is never acknowledged, so a lost one would leave a motor with its old zero."""
        for attempt in range(ATTEMPTS):
            wrong = _differing(motors, counts, (yield from self._read_counts()))
            if not wrong:
                break
            if attempt == ATTEMPTS - 1:
                raise DeviceError(
                    f"{node_name(wrong[0])} did not take its zero. Keep the arm still and run `gazed home`."
                )
            for node in wrong:
                yield from self.tell(node, Motor.P, counts[node - 1])
        yield from self.ensure(BOARD, Board.ZERO, 1)

    def await_stillness(self, motors: Sequence[MotorInfo]) -> Steps[None]:
        """Motors are zeroed one after another, so on a moving arm each would get a different pose."""
        give_up_s = self._device.now_s + STILLNESS_TIMEOUT_S
        while self._device.now_s < give_up_s:
            before = yield from self._read_counts()
            yield from self._device.pause(STILL_FOR_S)
            if not _differing(motors, before, (yield from self._read_counts())):
                return
        raise DeviceError("the arm kept moving, so it is not zeroed. Let it rest, then run `gazed home`.")

    def _read_counts(self) -> Steps[list[int]]:
        bus, heard = self._bus, 0
        for _ in range(ATTEMPTS):
            heard |= bus.request_positions()
            if heard != bus.all_motors:
                yield from self._device.pause(self._timeout_s)
                heard |= bus.drain()
            if heard == bus.all_motors:
                yield
                return [signed_counts(word) for word in bus.words.tolist()]
        raise DeviceError("a WAM motor gives no position. Check the CAN cable.", Cause.FEEDBACK_LOST)

    def _encoder_offset_rad(self, motor: MotorInfo) -> Steps[float | None]:
        angles_rad = self._section.zero_angles_rad
        # Barrett's calibration marks a motor that it could not measure with an angle outside one turn.
        if not angles_rad or not 0 <= angles_rad[motor.node - 1] <= math.tau:
            return None
        if motor.version < FIRST_VERSION_WITH_MECH or not motor.role & codec.ABSOLUTE_ENCODER:
            return None
        counts = yield from self.ask(motor.node, Motor.MECH)
        return math.tau * counts / motor.counts_per_turn - angles_rad[motor.node - 1]

    def _groups(self, node: int) -> Steps[tuple[int, ...]]:
        """A torque frame is addressed by group and slot, so wrong ones would give it another's torque."""
        numbers = []
        for setting in (Common.GRPA, Common.GRPB, Common.GRPC):
            numbers.append((yield from self.ask(node, setting)))
        groups = tuple(codec.GROUP | number for number in numbers)
        frame, slot = divmod(node - 1, codec.MOTORS_PER_FRAME)
        if set(groups) & set(codec.TORQUE_GROUPS) != {codec.TORQUE_GROUPS[frame]}:
            raise DeviceError(
                f"{node_name(node)} is in groups {', '.join(map(str, numbers))}, but takes its torque from "
                f"group {frame + 1} alone. Restore its defaults."
            )
        if (index := (yield from self.ask(node, Motor.PIDX))) != slot + 1:
            raise DeviceError(f"{node_name(node)} has PIDX {index}, not {slot + 1}. Restore its defaults.")
        return groups

    def _version(self, node: int, oldest: int) -> Steps[int]:
        version = yield from self.ask(node, Common.VERS)
        if version < oldest:
            raise DeviceError(f"{node_name(node)} has firmware {version}. Update it to {oldest} or later.")
        return version

    def _wake_motors(self) -> Steps[None]:
        for attempt in range(ATTEMPTS):
            asleep = []
            for node in self._nodes:
                if (yield from self.ask(node, Common.STAT)) != codec.STAT_READY:
                    asleep.append(node)
            if not asleep:
                return
            if attempt == ATTEMPTS - 1:
                raise DeviceError(f"{node_name(asleep[0])} does not wake. Switch the arm off and on.")
            self._device.note = "waking the WAM's motors"
            # A motor that has rebooted has lost its position, whatever the board remembers.
            yield from self.ensure(BOARD, Board.ZERO, 0)
            for node in asleep:
                yield from self.tell(node, Common.STAT, codec.STAT_READY)
            yield from self._device.pause(WAKE_SILENCE_S)

    def _check_wrist(self) -> Steps[None]:
        if WRIST_MOTORS[-1] in self._nodes:
            if (yield from self.ask(WRIST_MOTORS[-1], Motor.POLES)) != WRIST_POLES:
                raise DeviceError("this WAM carries the gimbals, which gazed cannot drive. Fit the wrist.")
            return
        for node in WRIST_MOTORS:
            if (yield from self.probe(node, Common.STAT, attempts=1)) is not None:
                raise DeviceError("this WAM has a wrist, but the rig file has 4 joints. Describe all 7.")
