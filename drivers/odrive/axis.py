"""What the driver knows of one ODrive axis."""

import math
from collections import deque

from ...rt_loop.faults import Cause, DeviceError
from . import codec
from .codec import Command, Heartbeat

RESTART_GAP_S = 0.1
NEAR_ZERO_TURNS = 0.002
TORQUE_TOLERANCE = 0.15
SMALL_CURRENT_A = 0.1
REMEMBERED_POLLS = 8
MAX_MISMATCHES = 10
_CLAMP_REMEDY = (
    "Turn off its enable_torque_mode_vel_limit, check its current limit, "
    "and copy its torque_constant to torque_constant_nm_a."
)
_GIMBAL_REMEDY = (
    "With the gimbal motor type it applies a voltage and regulates no current. "
    "Use the high-current type, with a motor that suits it."
)
_CALIBRATION_REMEDY = (
    "Calibrate and save it with odrivetool. An encoder that is not absolute needs more after every boot: "
    "give its kind in devices.joints.encoder, and run `gazed home`."
)


class Axis:
    def __init__(self, joint: int, node: int, torque_constant_nm_a: float, encoder: str) -> None:
        self.joint, self.node = joint, node
        self.calibration = codec.CALIBRATION_OF.get(encoder)
        """The state that its encoder has to go through after a boot, if any."""
        self.polarity = 1
        """The sign of Iq for a positive torque. It follows from the wiring, and CAN cannot read it."""
        self.torque_id = codec.frame_id(node, Command.SET_INPUT_TORQUE)
        self.torque_nm = 0.0
        self.turns = self.turns_s = 0.0
        self.estimated_s = -math.inf
        self.awaits_zero = False
        self._torque_constant_nm_a = torque_constant_nm_a
        self.forget_session()

    def forget_session(self) -> None:
        self.version = ""
        """Empty for firmware 0.5, which does not tell."""
        self.heartbeat = Heartbeat(0, ())
        self.heartbeat_s = -math.inf
        self.motor_errors: list[str] | None = None
        """What lies behind a 0.5 heartbeat's MOTOR_FAILED, once the axis has said."""
        self.estimates = 0
        self.first_estimated_s = 0.0
        self._sent_nm = deque([(0.0, 0.0)], REMEMBERED_POLLS)
        """The least and greatest torque between each two polls, since a late reply may tell of any."""
        self._least_nm = self._greatest_nm = 0.0
        self._mismatches = 0

    @property
    def is_running(self) -> bool:
        return self.heartbeat.state == codec.CLOSED_LOOP and not self.heartbeat.errors

    @property
    def is_heard(self) -> bool:
        return self.heartbeat_s > -math.inf

    @property
    def is_calibrating(self) -> bool:
        return self.heartbeat.state in codec.CALIBRATING

    @property
    def errors(self) -> list[str]:
        return [*self.heartbeat.errors, *(self.motor_errors or ())]

    @property
    def is_blind(self) -> bool:
        """From power-up until closed loop is first entered, the estimates are exactly zero."""
        return self.turns == 0 and self.turns_s == 0

    @property
    def estimate_rate_hz(self) -> float:
        span_s = self.estimated_s - self.first_estimated_s
        return (self.estimates - 1) / span_s if self.estimates > 1 and span_s > 0 else 0.0

    def take_estimate(self, turns: float, turns_s: float, captured_s: float) -> bool:
        """Says whether the board seems to have restarted: after a silence, it counts from zero again."""
        was_silent = captured_s - self.estimated_s > RESTART_GAP_S
        went_to_zero = abs(turns) < NEAR_ZERO_TURNS <= abs(self.turns)
        self.turns, self.turns_s, self.estimated_s = turns, turns_s, captured_s
        if not self.estimates:
            self.first_estimated_s = captured_s
        self.estimates += 1
        return was_silent and (went_to_zero or self.is_blind)

    def note_torque(self, torque_nm: float) -> None:
        self.torque_nm = torque_nm
        if torque_nm < self._least_nm:
            self._least_nm = torque_nm
        elif torque_nm > self._greatest_nm:
            self._greatest_nm = torque_nm

    def note_current_poll(self) -> None:
        self._sent_nm.append((self._least_nm, self._greatest_nm))
        self._least_nm = self._greatest_nm = self.torque_nm

    def check_setpoint(self, setpoint_a: float) -> None:
        """The board clamps torque without a word; only its current setpoint shows it."""
        constant = self._torque_constant_nm_a
        for polarity in (self.polarity, -self.polarity):
            if self._was_asked_for(polarity * setpoint_a):
                self.polarity, self._mismatches = polarity, max(0, self._mismatches - 1)
                return
        self._mismatches += 1
        if self._mismatches >= MAX_MISMATCHES:
            raise DeviceError(
                f"ODrive node {self.node} aims at {abs(setpoint_a):.2f} A, "
                f"not {abs(self.torque_nm) / constant:.2f} A. "
                + (_CLAMP_REMEDY if setpoint_a else _GIMBAL_REMEDY)
            )

    def _was_asked_for(self, current_a: float) -> bool:
        constant = self._torque_constant_nm_a
        for least_nm, greatest_nm in self._sent_nm:
            wanted_a = min(max(current_a, least_nm / constant), greatest_nm / constant)
            if abs(current_a - wanted_a) <= TORQUE_TOLERANCE * abs(wanted_a) + SMALL_CURRENT_A:
                return True
        return False

    def fault(self, event: str) -> DeviceError:
        state, errors = self.heartbeat.state, self.errors
        remedy = "Look at it with odrivetool."
        if codec.NOT_CALIBRATED in errors:
            remedy = _CALIBRATION_REMEDY
        reason = ", ".join(errors) or f"state {state} with no error, as when its motor is unplugged"
        is_hot = any("hot" in error for error in errors)
        return DeviceError(
            f"ODrive node {self.node} {event}: {reason}. {remedy}",
            Cause.OVERHEATING if is_hot else Cause.DEVICE_FAULT,
        )
