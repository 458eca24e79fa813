"""The table of causes: how each stops the robot, and its remedy. docs/safety.md shows the same table."""

from dataclasses import dataclass
from enum import Enum

from ..faults import Cause


class Stop(Enum):
    HOLD = "hold"  # A passing cause: a shutdown may still park.
    LOCK = "hold and lock"  # It may mean contact: nothing moves before the operator's `reset`.
    CUT = "cut its part"  # Holding is impossible or harmful. The other part holds.
    CUT_ALL = "cut all"


_MODEL, _REZERO = "a wrong mass, zero or rest pose", "zero the rig again with `gazed home`"
CAUSES = {
    Cause.ESTOP: (Stop.LOCK, "Make sure that the robot is clear"),
    Cause.NOT_FOLLOWING: (Stop.LOCK, f"Look for an obstacle, a jam, a frozen encoder, or {_MODEL}"),
    Cause.POSITION_LIMIT: (Stop.LOCK, f"Look for a push, a reversed motor, a misstated delay, or {_MODEL}"),
    Cause.SPEED_LIMIT: (Stop.LOCK, f"Look for a push, a reversed motor, a misstated delay, or {_MODEL}"),
    Cause.RINGING: (Stop.LOCK, "Measure the link delay with `gazed check`, or lower the servo gains"),
    Cause.SUSTAINED_EFFORT: (Stop.LOCK, f"Look for an obstacle, an overload, or {_MODEL}"),
    Cause.TRACKING_ERROR: (Stop.LOCK, f"Look for an obstacle, a misstated delay, or {_MODEL}"),
    Cause.HEAD_MOTOR_STUCK: (Stop.LOCK, f"Run `gazed estop --cut`, check the motor's encoder, and {_REZERO}"),
    Cause.SOFTWARE_ERROR: (Stop.LOCK, "Report this message with the recording"),
    Cause.OVERRUN: (Stop.HOLD, "Give the loop real-time priority and a quiet core, or lower loop.rate_hz"),
    Cause.SENSOR_LOST: (Stop.HOLD, "Check the sensor's power and cable"),
    Cause.NOT_FINITE: (Stop.HOLD, "Find the value that went wrong with `gazed report`"),
    Cause.SUPPLY_VOLTAGE: (Stop.HOLD, "Charge the battery or check the supply"),
    Cause.LEARNER_UNHEALTHY: (Stop.HOLD, "Measure the link delay with `gazed check`, or choose a plain law"),
    Cause.ARMING_TIMEOUT: (Stop.HOLD, "Release the emergency stops; a WAM needs Shift-Activate after `arm`"),
    Cause.DAEMON_LOST: (Stop.HOLD, "Read the daemon's log"),
    Cause.UNCLEAN_EXIT: (Stop.HOLD, "Inspect the robot and read the last recording with `gazed report`"),
    Cause.FEEDBACK_LOST: (Stop.CUT, "Check the device's power and cable"),
    Cause.DEVICE_FAULT: (Stop.CUT, "Clear the fault that the device reports"),
    Cause.POWER_LOST: (Stop.CUT, "Check the device's emergency stop and supply"),
    Cause.ENCODER_JUMP: (Stop.CUT, f"Check the encoder and its cable, and {_REZERO}"),
    Cause.ENCODER_FROZEN: (Stop.CUT, f"Check the encoder, look for a jam, and {_REZERO}"),
    Cause.HOLD_FAILING: (Stop.CUT, f"Look for a reversed motor or encoder, an overload, or {_MODEL}"),
    Cause.OVERHEATING: (Stop.CUT, f"Let the motor cool, and look for an overload or {_MODEL}"),
    Cause.ESTOP_CUT: (Stop.CUT_ALL, "Make sure that the robot is clear"),
    Cause.LOOP_LOST: (Stop.CUT_ALL, "Read the daemon's log"),
}


@dataclass(frozen=True)
class Fault:
    cause: Cause
    detail: str
    time_s: float

    def describe(self) -> dict[str, str | float]:
        report = {"cause": self.cause.name.lower(), "detail": self.detail, "time_s": self.time_s}
        return report | {"remedy": f"{CAUSES[self.cause][1]}, then run `gazed reset` and `gazed arm`."}
