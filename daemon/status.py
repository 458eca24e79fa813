"""The documents that the daemon answers with. A number that is not finite comes as None."""

from typing import Any, Literal, TypedDict

StateName = Literal["disarmed", "arming", "armed", "stopping", "holding", "fault"]


class FaultReport(TypedDict):
    cause: str
    detail: str
    remedy: str
    time_s: float


class DeviceReport(TypedDict):
    link: Literal["connecting", "ready", "powered"]
    note: str
    zeroed: bool
    age_s: float | None
    """Since it was last heard; None if it never was."""
    bad_frames: int


class _Aiming(TypedDict, total=False):
    aim: Literal["slewing", "settled", "out_of_reach", "coasting", "lost"] | None
    """Only `gaze` has it. None while the head is not at work."""


class PartReport(_Aiming):
    law: str
    phase: str
    powered: bool
    error: float | None
    """For `gaze` the angle from the camera's axis to the target, in rad; for `drive` of speed, in rad/s."""
    delay_ms: float | None
    """The link's delay, if the law has measured it."""
    fallback: bool
    learner_r2: float | None
    learner_mse: float | None
    learner_variance: float | None


class DockReport(TypedDict):
    stage: str
    ending: str
    message: str


class GoalReport(TypedDict):
    id: int
    name: str
    result: Literal["active", "done", "failed", "cancelled"]
    message: str


class _WhereItApplies(TypedDict, total=False):
    goal: GoalReport
    """In the answer to a goal: that goal."""
    target_m: list[float | None]
    odometry: list[float | None]
    obstacle_m: float | None
    """From the body's front to the nearest obstacle in its way; None if the camera sees none."""
    dock: DockReport
    camera: dict[str, Any]


class Status(_WhereItApplies):
    rig: str
    simulated: bool
    state: StateName
    activity: str
    """The row of the table of transitions in docs/safety.md."""
    powered: bool
    release: str | None
    """While the robot holds until its operator acts: how to release it."""
    was_cut: bool
    """A fault has cut a part's power since the last `arm`."""
    exiting: bool
    """The daemon exits as soon as nothing is powered."""
    goals: list[GoalReport]
    """The last few of the head and of the wheels, oldest first."""
    pauses: int
    """How often the robot has held because the daemon was late."""
    faults: list[FaultReport]
    """Latched, first cause first."""
    warnings: list[str]
    daemon_pid: int
    """0 when a loop answers whose daemon has died."""
    loop_pid: int
    grants: dict[str, Any]
    rate_hz: float
    ticks: int
    missed_ticks: int
    dropped_ticks: int
    """Ticks that ran but whose records did not reach the daemon."""
    wake_latency_us: dict[str, float]
    tick_cpu_us: dict[str, float]
    read_to_write_us: dict[str, float]
    captured_s: float
    """When the newest tick ran, on the robot's monotonic clock."""
    devices: dict[str, DeviceReport]
    parts: dict[str, PartReport]
    position_rad: list[float | None]
    speed_rad_s: list[float | None]
    reference: list[float | None]
    effort: list[float | None]
    effort_limit: list[float]
    effort_unit: list[str]
    """N·m, V for a wheel, or rad/s for a joint that takes speeds."""
    supply_v: list[float | None]
    temperature_c: list[float | None]
    recording: dict[str, Any]


class Sample(Status):
    sequence: int
    """Counts from 0. A jump means that the backlog overflowed."""
    captured_unix_s: float
