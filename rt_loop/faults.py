"""Why a robot stops: each cause, the stop it calls for and its remedy."""

from dataclasses import dataclass
from enum import IntEnum


class Cause(IntEnum):
    """Recordings store these numbers: add new ones, never renumber."""

    NONE = 0
    ESTOP = 1
    ESTOP_CUT = 2
    FEEDBACK_LOST = 3
    DEVICE_FAULT = 4
    POWER_LOST = 5
    NOT_FINITE = 6
    POSITION_LIMIT = 7
    SPEED_LIMIT = 8
    ENCODER_JUMP = 9
    OVERRUN = 10
    HOLD_FAILING = 11
    NOT_FOLLOWING = 12
    SENSOR_LOST = 13
    DAEMON_LOST = 14
    LOOP_LOST = 15
    UNCLEAN_EXIT = 16
    SUSTAINED_EFFORT = 17
    OVERHEATING = 18
    SUPPLY_VOLTAGE = 19
    TRACKING_ERROR = 20
    LEARNER_UNHEALTHY = 21
    ARMING_TIMEOUT = 22
    SOFTWARE_ERROR = 23
    ENCODER_FROZEN = 24
    HEAD_MOTOR_STUCK = 25
    RINGING = 26


# After these a mechanism cannot be trusted to hold, so its power is cut. After any other it holds.
CUTS_POWER = frozenset(
    {
        Cause.ESTOP_CUT,
        Cause.FEEDBACK_LOST,
        Cause.DEVICE_FAULT,
        Cause.POWER_LOST,
        Cause.ENCODER_JUMP,
        Cause.ENCODER_FROZEN,
        Cause.HOLD_FAILING,
        Cause.OVERHEATING,
        Cause.LOOP_LOST,
    }
)

REMEDIES = {
    Cause.ESTOP: "Make sure that the robot is clear",
    Cause.ESTOP_CUT: "Make sure that the robot is clear",
    Cause.FEEDBACK_LOST: "Check the device's power and cable",
    Cause.DEVICE_FAULT: "Clear the fault that the device reports",
    Cause.POWER_LOST: "Check the device's emergency stop and supply",
    Cause.NOT_FINITE: "Look at the recording with `gazed report` to see which value went wrong",
    Cause.POSITION_LIMIT: "Move the target or widen the limit",
    Cause.SPEED_LIMIT: "Check for a reversed motor, a wrong mass or a wrongly stated delay",
    Cause.ENCODER_JUMP: "Check the encoder and its cable, and zero the rig again with `gazed home`",
    Cause.ENCODER_FROZEN: "Check the encoder, look for a jam, and zero the rig again with `gazed home`",
    Cause.HEAD_MOTOR_STUCK: (
        "That motor has been let go. Support the mechanism and run `gazed estop --cut`; "
        "check the encoder, look for a jam, and zero the rig again with `gazed home`"
    ),
    Cause.OVERRUN: "Give the loop real-time priority and a quiet core, or lower loop.rate_hz",
    Cause.HOLD_FAILING: "Check for a reversed motor, an overload or a wrong mass",
    Cause.NOT_FOLLOWING: "Check for an obstacle, a jammed or reversed motor, or a frozen encoder",
    Cause.RINGING: "Measure link_delay_ms with `gazed check`, or lower the mechanism's servo gains",
    Cause.SENSOR_LOST: "Check the sensor's power and cable",
    Cause.DAEMON_LOST: "Read the daemon's log",
    Cause.LOOP_LOST: "Read the daemon's log",
    Cause.UNCLEAN_EXIT: "Inspect the robot and read the last recording with `gazed report`",
    Cause.SUSTAINED_EFFORT: "Check for an obstacle or an overload, and let the motor cool",
    Cause.OVERHEATING: "Let the motor cool and lighten its load",
    Cause.SUPPLY_VOLTAGE: "Charge the battery or check the supply",
    Cause.TRACKING_ERROR: "Check for an obstacle, and that link_delay_ms is right",
    Cause.LEARNER_UNHEALTHY: "Check that link_delay_ms is right, or choose a plain law",
    Cause.ARMING_TIMEOUT: "Release the emergency stops; on a WAM press Shift-Activate after `gazed arm`",
    Cause.SOFTWARE_ERROR: "Report this message with the recording",
}


@dataclass(frozen=True)
class Fault:
    cause: Cause
    detail: str
    time_s: float

    def describe(self) -> dict[str, str | float]:
        remedy = f"{REMEDIES[self.cause]}, then run `gazed reset` and `gazed arm`."
        name = self.cause.name.lower()
        return {"cause": name, "detail": self.detail, "remedy": remedy, "time_s": self.time_s}


class DeviceError(Exception):
    """Raised by a driver's `read` or `write`. The message says what happened and what to do about it."""

    def __init__(self, message: str, cause: Cause = Cause.DEVICE_FAULT) -> None:
        super().__init__(message)
        self.cause = cause
