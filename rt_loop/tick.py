"""The record of one tick: what drivers fill, laws read and write, and recordings store.

Per-axis fields hold joints first, then the right and left wheel. Times are on the loop's clock.
The body and world frames have x forward, y left, z up; the camera's has x right, y down, z ahead.
"""

from enum import IntEnum

import numpy as np

from ..config.base import MAX_AXES


class Part(IntEnum):
    """The two halves of a robot; each has a controller and indexes the per-part fields."""

    GAZE = 0
    DRIVE = 1


ROLES = {Part.GAZE: "joints", Part.DRIVE: "wheels"}
"""The device that drives each part."""


class State(IntEnum):
    DISARMED = 0
    ARMING = 1
    ARMED = 2
    STOPPING = 3
    FAULT = 4
    HOLDING = 5


class Mode(IntEnum):
    """What the state machine asks of a controller."""

    OFF = 0
    RUN = 1
    HOLD = 2
    PARK = 3


class Phase(IntEnum):
    """What a controller is doing. RESTING answers PARK: it is now safe to cut the power."""

    OFF = 0
    RESTING = 1
    BRAKING = 2
    HOLDING = 3
    UNFOLDING = 4
    TRACKING = 5
    PARKING = 6
    WAITING = 7
    DRIVING = 8
    FOLLOWING = 9
    SEARCHING = 10
    DOCKING = 11
    DOCKED = 12
    BLOCKED = 13
    GAVE_UP = 14


class Aim(IntEnum):
    """Where the camera stands with the operator's target."""

    NONE = 0
    SLEWING = 1
    SETTLED = 2
    OUT_OF_REACH = 3
    COASTING = 4
    LOST = 5


class Progress(IntEnum):
    """Of a camera's calibration of itself."""

    NEEDED = 0
    RUNNING = 1
    DONE = 2
    FAILED = 3


_AXES = (MAX_AXES,)
_PARTS = (len(Part),)

# A replay feeds these to the controllers, and they must depend on nothing else but goals and settings.
INPUTS = [
    ("index", "i8"),  # Counts periods, so it jumps over missed ticks.
    ("time_s", "f8"),  # When the devices had been read.
    ("mode", "i8", _PARTS),
    ("has_rung", "i8"),  # 1 from when a joint rang until work starts again: its link is later than stated.
    # The newest sample of each axis. It stays as it is, `captured_s` too, until another arrives.
    ("captured_s", "f8", _AXES),
    ("position_rad", "f8", _AXES),
    ("speed_rad_s", "f8", _AXES),  # From the newest samples, filtered.
    ("current_a", "f8", _AXES),
    ("load_nm", "f8", _AXES),  # What a joint that takes speeds exerts. 0 for any other axis.
    ("temperature_c", "f8", _AXES),  # 0 if the device does not say.
    ("supply_v", "f8", _AXES),  # Likewise.
    ("resolution_rad", "f8", _AXES),  # One encoder count.
    # The IMU, in its own axes turned to forward-left-up. Its mounting is applied by whoever reads these.
    ("imu_captured_s", "f8"),
    ("imu_attitude", "f8", (4,)),  # Quaternion x, y, z, w: IMU to world.
    ("imu_rate_rad_s", "f8", (3,)),
    ("imu_acceleration_m_s2", "f8", (3,)),  # Specific force: +9.81 on z at rest.
    # The newest camera frame, in the camera's frame.
    ("sighting_captured_s", "f8"),
    ("sighting_found", "i8"),
    ("sighting_ray", "f8", (2,)),  # The circle's centre as x/z, y/z.
    ("sighting_depth_m", "f8"),  # 0 if unknown.
    ("sighting_normal", "f8", (3,)),  # Of the target's plane, towards the camera; zeros if unknown.
    ("sighting_normal_sd_rad", "f8"),
    ("sighting_nearest_m", "f8", (32,)),  # Level distance to each strip's obstacle, from the left; or 0.
    ("sighting_stream_s", "f8"),  # When this camera process had its first frame.
    ("sighting_tracked", "i8"),  # 1 if it shows what `track` chose.
    ("sighting_tracked_ray", "f8", (2,)),  # Of that; or, while nothing is chosen, of a landmark. 0 for none.
    ("sighting_shift", "f8", (2,)),  # The ray of what lay on the axis one frame before; 0 if nothing moved.
    ("sighting_shift_s", "f8"),  # Since that frame; 0 if the shift is unknown.
]
# Inputs too, but filled between `control` and `learn`: in `control` they are still the last tick's.
SENT = [
    ("effort", "f8", _AXES),  # The command after the limits.
    ("written_s", "f8"),
]
OUTPUTS = [
    ("reference", "f8", _AXES),  # Wanted angle of a joint, or speed of a wheel.
    ("command", "f8", _AXES),  # What the controller asks: N·m or rad/s for a joint, V for a wheel.
    ("phase", "i8", _PARTS),
    ("alarm", "i8", _PARTS),  # Only in old recordings: a `Cause` that the controller raised.
    ("error", "f8", _PARTS),  # From the line of sight to the target in rad; of wheel speed in rad/s.
    ("fallback", "i8", _PARTS),  # 1 while plain feedback stands in for a learner.
    ("learner_r2", "f8", _PARTS),
    ("learner_mse", "f8", _PARTS),
    ("learner_variance", "f8", _PARTS),  # Largest weight variance, over its prior.
    ("head_delay_s", "f8"),  # From the head's torque to its samples, as the law has found it; or 0.
    ("wheel_delay_s", "f8"),  # Likewise for the wheels.
    ("aim", "i8"),  # An `Aim`.
    ("camera_calibration", "i8"),  # Its `Progress`.
    ("camera_latency_s", "f8"),
    ("camera_scale", "f8"),  # The true focal length over the stated one.
    ("camera_roll_rad", "f8"),  # About its axis, from how it is said to be mounted.
    ("obstacle_m", "f8"),  # From the body's front to the nearest obstacle in its way; 0 if none is seen.
    ("odometry", "f8", (3,)),  # x, y and heading of the axle's centre.
    ("target_m", "f8", (3,)),  # Where the target is taken to be, in the world.
    ("dock_stage", "i8"),  # A `Stage` of the docking run.
    ("dock_ending", "i8"),  # The `Ending` of the last one.
]
BOOKKEEPING = [
    ("state", "i8"),
    ("fault", "i8"),  # The latched `Cause`, or 0.
    ("missed_ticks", "i8"),  # So far.
    ("wake_latency_s", "f8"),
    ("cpu_s", "f8"),
]
TICK = np.dtype(INPUTS + SENT + OUTPUTS + BOOKKEEPING)
