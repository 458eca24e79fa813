"""What the checks know of each axis, and how they report a finding."""

from typing import Annotated

from ...config.base import MAX_AXES
from ..compiler import Floats, kernel
from ..faults import Cause
from ..state import State

FINDINGS: list[tuple[Cause, str]] = []


def _finding(cause: Cause, text: str) -> int:
    FINDINGS.append((cause, text))
    return len(FINDINGS) - 1


# In the texts x is what was measured, and b its bound.
NO_NUMBER = _finding(Cause.NOT_FINITE, "a sample or command of {axis} is not a finite number")
NO_HOLD = _finding(Cause.HOLD_FAILING, "the command that should hold {axis} is not a finite number")
SILENT = _finding(Cause.FEEDBACK_LOST, "no sample from {axis} for {x:.0f} ms; the limit is {b:.0f}")
JUMP = _finding(Cause.ENCODER_JUMP, "{axis} jumped by {x:.3f} rad; it could have moved {b:.3f}")
OUTSIDE = _finding(Cause.POSITION_LIMIT, "{axis} is at {x:.3f} rad, past its limit of {b:.3f}")
FAST = _finding(Cause.SPEED_LIMIT, "{axis} turns at {x:.2f} rad/s; the limit is {b:g}")
RUNAWAY = _finding(Cause.HOLD_FAILING, "{axis} runs away at {x:.2f} rad/s; its limit is {b:g}")
BLOCKED = _finding(Cause.NOT_FOLLOWING, "{axis} does not yield to {x:.2f} N·m more; {b:.2f} should move it")
LAGS = _finding(Cause.NOT_FOLLOWING, "{axis} stays {x:.2f} rad from its reference; the limit is {b:.2f}")
STALLED = _finding(Cause.NOT_FOLLOWING, "{axis} does not obey {x:.1f} V; {b:.1f} should turn it")
UNHELD = _finding(Cause.HOLD_FAILING, "{axis} cannot be held: it defies {x:.1f} V, and {b:.1f} should do")
RINGS = _finding(Cause.RINGING, "{axis} swings back every {x:.0f} ms; within {b:.0f} is an oscillation")
FROZEN = _finding(Cause.ENCODER_FROZEN, "{axis} gives no count for {x:.2f} N·m; {b:.2f} should turn it")
LET_GO = _finding(Cause.HEAD_MOTOR_STUCK, FINDINGS[FROZEN][1] + ". Its motor was let go")
HOT = _finding(Cause.OVERHEATING, "{axis} is at {x:.0f} °C; the limit is {b:g}")
LOADED = _finding(Cause.SUSTAINED_EFFORT, "{axis} bears {x:.2f} {load} RMS; its sustained limit is {b:g}")
OVERLOADED = _finding(Cause.OVERHEATING, FINDINGS[LOADED][1] + ", and holding has not eased it")
SUPPLY = _finding(Cause.SUPPLY_VOLTAGE, "the supply of {axis} is at {x:.1f} V; the limit is {b:g}")
ASTRAY = _finding(Cause.TRACKING_ERROR, "{axis} stays {x:.2f} {error} off its reference; the limit is {b:g}")
DIVERGED = _finding(Cause.LEARNER_UNHEALTHY, "the {part} learner's variance grew {x:.3g}-fold, past {b:g}")
EachFinding = Annotated[Floats, len(FINDINGS)]


class Sample(State):
    rad: float
    rad_s: float
    captured_s: float


class Axis(State):
    # From the rig. Effort is in N·m for a joint and in V for a wheel; load is in N·m or A.
    part: int
    is_head: bool
    range_rad: Annotated[Floats, 2]
    supply_v: Annotated[Floats, 2]
    rest_rad: float
    speed_limit_rad_s: float
    effort_limit: float
    effort_step: float
    sustained_load: float
    error_limit: float
    blocked_effort: float  # This much surely moves it.
    blocked_after_s: float
    delay_s: float
    stale_after_s: float
    good: Sample  # The newest that was accepted,
    earlier: Sample  # and the one before.
    wild_samples: int
    fast_samples: int
    has_zero: bool
    stall_s: float  # A recent stall of the host, which leaves a gap in the samples.
    stalled_at_s: float
    allowed_rad: Annotated[Floats, 2]
    mean_effort: float
    usual_effort: float  # While it followed its reference.
    stuck_at_rad: float
    stuck_s: float
    swings: int
    swing_sign: float
    swung_at_s: float
    heat: float  # The filtered square of the load.
    # The motor with this index, which may turn several joints.
    motor_per_joint_rad: Annotated[Floats, MAX_AXES]
    motor_per_joint_nm: Annotated[Floats, MAX_AXES]
    breakaway_nm: float
    motor_rad: float
    counted_at_nm: float
    turns_head_only: bool
    is_let_go: bool
    # A bit for each finding that holds in this tick, held in the last, and has lasted long enough.
    seen: int
    seen_before: int
    found: int
    now_s: float
    since_s: EachFinding
    measured: EachFinding
    bound: EachFinding


@kernel
def find(axis: Axis, finding: int, measured: float, bound: float, lasting_s: float) -> None:
    """A bound is passed in this tick. That is a fault once it has been so in every tick for `lasting_s`."""
    if not axis.seen_before >> finding & 1:
        axis.since_s[finding] = axis.now_s
    axis.seen |= 1 << finding
    if axis.now_s - axis.since_s[finding] >= lasting_s:
        axis.found |= 1 << finding
        axis.measured[finding], axis.bound[finding] = measured, bound
