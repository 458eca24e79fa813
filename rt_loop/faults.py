"""Why a robot stops. `safety/causes.py` has the stop and the remedy for each cause."""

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


class DeviceError(Exception):
    """Raised by a driver's `read` or `write`. The message says what happened and what to do about it."""

    def __init__(self, message: str, cause: Cause = Cause.DEVICE_FAULT) -> None:
        super().__init__(message)
        self.cause = cause
