"""The documents that the daemon answers with. A number that is not finite comes as None."""

from typing import Any, Literal, NotRequired, TypedDict

StateName = Literal["disarmed", "arming", "armed", "stopping", "fault"]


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


class PartReport(TypedDict):
    law: str
    phase: str
    error: float | None
    """Line of sight in rad for `gaze`, wheel speed in rad/s for `drive`, as the controller sees it."""
    fallback: bool
    learner_r2: float | None
    learner_mse: float | None
    learner_variance: float | None


class DockReport(TypedDict):
    stage: str
    ending: str
    message: str


class Status(TypedDict):
    rig: str
    simulated: bool
    state: StateName
    powered: bool
    exiting: bool
    faults: list[FaultReport]
    """Latched, first cause first."""
    warnings: list[str]
    daemon_pid: int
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
    supply_v: list[float | None]
    temperature_c: list[float | None]
    target_m: NotRequired[list[float | None]]
    odometry: NotRequired[list[float | None]]
    dock: NotRequired[DockReport]
    camera: NotRequired[dict[str, Any]]
    recording: dict[str, Any]


class Sample(Status):
    sequence: int
    """Counts from 0. A jump means that the backlog overflowed."""
    captured_unix_s: float
