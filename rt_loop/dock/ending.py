"""Where a docking run stands, and how it ended. Recordings store these numbers: never renumber."""

from enum import IntEnum


class Stage(IntEnum):
    IDLE = 0
    LOOK = 1
    SEARCH = 2
    REVERSE = 3
    TURN_AWAY = 4
    TRANSIT = 5
    TURN_BACK = 6
    APPROACH = 7
    ALIGN = 8


class Ending(IntEnum):
    NONE = 0
    DOCKED = 1
    BLOCKED = 2
    CAMERA_LOST = 3
    NOT_FOUND = 4
    NO_DEPTH = 5
    NO_SURFACE = 6
    UNREACHABLE = 7
    INACCURATE = 8
    TIMED_OUT = 9
    CANCELLED = 10
    NO_MOTION = 11


ENDINGS = {
    Ending.NONE: "",
    Ending.DOCKED: "Docked.",
    Ending.BLOCKED: (
        "Something is in the way, or too near the camera to measure. Clear it and dock again. If the way is "
        "clear, check devices.camera.position_m, pitch_deg and floor_has_depth."
    ),
    Ending.CAMERA_LOST: "The camera sends no frames. See what `gazed status` says of it, then dock again.",
    Ending.NOT_FOUND: "The target is not in sight. Check devices.camera.color and target_radius_m.",
    Ending.NO_DEPTH: "The camera has no depth at the target. Start 0.5 to 4.5 m from it.",
    Ending.NO_SURFACE: "The target is on no upright, flat surface. Mount it on one, or set dock.law=image.",
    Ending.UNREACHABLE: (
        "The dock cannot be reached from here within dock.reverse_limit_m. "
        "Start further away and more squarely, or set dock.turn_away=true."
    ),
    Ending.INACCURATE: "Every approach ended outside dock.tolerance_m. Steady the target, or widen it.",
    Ending.TIMED_OUT: "Docking took longer than dock.timeout_s. Check that the wheels turn freely.",
    Ending.CANCELLED: "Another goal, a stop or a fault ended the run. See `gazed status`.",
    Ending.NO_MOTION: (
        "The wheels turn, but the camera sees no motion. The rover may be beached, or its wheels slipping. "
        "Free it and dock again."
    ),
}
