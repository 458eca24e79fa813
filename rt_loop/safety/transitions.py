"""The table of transitions. docs/safety.md shows the same table."""

from enum import IntEnum

from ..tick import Mode, State

Activity = IntEnum("Activity", "OFF ARMING WORKING PAUSED HOLDING LOCKED WAITING PARKING")
OFF, ARMING, WORKING, PAUSED, HOLDING, LOCKED, WAITING, PARKING = Activity

# What status calls each while no fault is latched, and the modes of the joints and of the wheels.
OUTPUTS = {
    OFF: (State.DISARMED, (Mode.OFF, Mode.OFF)),
    ARMING: (State.ARMING, (Mode.HOLD, Mode.HOLD)),
    WORKING: (State.ARMED, (Mode.RUN, Mode.RUN)),
    PAUSED: (State.HOLDING, (Mode.HOLD, Mode.HOLD)),
    HOLDING: (State.HOLDING, (Mode.HOLD, Mode.HOLD)),
    LOCKED: (State.FAULT, (Mode.HOLD, Mode.HOLD)),
    WAITING: (State.STOPPING, (Mode.HOLD, Mode.PARK)),
    PARKING: (State.STOPPING, (Mode.PARK, Mode.PARK)),
}
_AT_WORK = (ARMING, WORKING, PAUSED)
# Each event, the activities that it ends, and the one that follows. In any other it changes nothing.
TRANSITIONS = [
    ("arm", (OFF, HOLDING), ARMING),
    ("powered", (ARMING,), WORKING),
    ("daemon late", (WORKING,), PAUSED),
    ("daemon back", (PAUSED,), WORKING),
    ("disarm", (*_AT_WORK, HOLDING), PARKING),
    ("shutdown", _AT_WORK, PARKING),
    ("shutdown", (HOLDING,), WAITING),
    ("fault", _AT_WORK, HOLDING),
    ("fault", (PARKING,), WAITING),
    ("locking fault", (*_AT_WORK, HOLDING, WAITING, PARKING), LOCKED),
    ("reset", (LOCKED, WAITING), HOLDING),
    ("waited", (WAITING,), PARKING),
    ("wheels would roll", (PARKING,), HOLDING),
    ("unpowered", (HOLDING, LOCKED, WAITING, PARKING), OFF),
]
NEXT = {(before, event): after for event, befores, after in TRANSITIONS for before in befores}
