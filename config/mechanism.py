"""The `[mechanism]` section: the serial chain that carries the camera, a WAM or a pan-tilt."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from .base import MAX_AXES, Angle, AnyCase, NonNegative, Positive, Section, Vector3, live

MAX_HEAD_AXES = 3
MAX_PATH_POSES = 16
ENDLESS_RAD = 1e6
"""Stands for a limit of `inf`, so that sums and JSON stay finite."""
MAX_LIMIT_RAD = 100.0
MAX_REST_BEYOND_RAD = 0.25
"""A mechanism rests on its stops, which lie a little beyond its limits."""
PARALLEL_RAD = 0.05
"""Two axes nearer to parallel than this do the work of one."""
SERVO_LAG_MS, SERVO_LAGS_MS = 30.0, (5.0, 300.0)
RECORDED = "recorded"
"""The validation context of a rig that has already run, which is read whether or not it makes sense."""


def _finite_limit(value: object) -> object:
    if not isinstance(value, int | float) or abs(value) == ENDLESS_RAD:
        return value
    if abs(value) == math.inf:
        return math.copysign(ENDLESS_RAD, value)
    if abs(value) > MAX_LIMIT_RAD:
        raise ValueError(f"must be within ±{MAX_LIMIT_RAD:g} radians (not degrees), or inf for no limit")
    return value


Pose = Annotated[list[Angle], Field(min_length=1, max_length=MAX_AXES)]
Limits = Annotated[
    list[Annotated[float, BeforeValidator(_finite_limit)]], Field(min_length=1, max_length=MAX_AXES)
]
Inertia = Annotated[list[Annotated[float, Field(ge=-1e3, le=1e3)]], Field(min_length=6, max_length=6)]


class Sway(Section):
    """Generated motion of the carrier joints: 40 sines of 0.1-2 Hz about the ready pose."""

    rms_rad: list[Annotated[float, Field(ge=0, le=0.3)]] = [0.10, 0.06, 0.08, 0.06]
    """Size of each carrier joint's motion."""
    seed: int = Field(default=0, ge=0, le=2**63 - 1)
    """Draws the frequencies and phases."""


class Mechanism(Section):
    """Every list has one entry for each joint, base first. The last `head_axes` joints aim the camera."""

    head_axes: Literal[0, 1, 2, 3]
    """3 for a wrist or gimbal, 2 for a pan-tilt, 1 for a turntable, 0 for an arm that only holds."""
    carrier: Annotated[Literal["hold", "sway", "float"], AnyCase] = live("hold")
    """What the joints before the head do: keep the ready pose, follow `sway`, or yield to a hand."""
    sway: Sway = Sway()

    dh_a_m: list[Annotated[float, Field(ge=-5, le=5)]] = Field(min_length=1, max_length=MAX_AXES)
    """Standard Denavit-Hartenberg link lengths."""
    dh_d_m: list[Annotated[float, Field(ge=-5, le=5)]]
    """Link offsets."""
    dh_alpha_deg: list[Annotated[float, Field(ge=-180, le=180)]]
    """Link twists."""
    dh_theta_deg: list[Annotated[float, Field(ge=-360, le=360)]] | None = None
    """Joint zeros: at the angle q a link is Rz(q + theta) Tz(d) Tx(a) Rx(alpha). Unset, all are 0."""
    base_position_m: Vector3 = [0.0, 0.0, 0.0]
    """Where the chain's base sits on the body (x forward, y left, z up)."""
    base_rpy_deg: Vector3 = [0.0, 0.0, 0.0]
    """Roll, pitch and yaw of the chain's base on the body."""
    camera_position_m: Vector3 = [0.0, 0.0, 0.0]
    """The camera's optical centre in the last link's frame."""
    camera_rpy_deg: Vector3 = [0.0, 0.0, 0.0]
    """The camera's frame (x right, y down, z along its axis) in the last link's frame."""
    camera_trim_deg: list[Annotated[float, Field(ge=-45, le=45)]] = Field(
        default=[0.0, 0.0, 0.0], min_length=3, max_length=3
    )
    """A further small turn about the camera's own axes, as a rotation vector. `gazed calibrate` sets it."""

    mass_kg: list[Annotated[float, Field(ge=0, le=100)]]
    """Link masses, for gravity compensation."""
    centre_of_mass_m: list[Vector3]
    """Each in its link's frame."""
    link_inertia_kg_m2: list[Inertia] | None = None
    """Each link's xx, yy, zz, xy, xz, yz about its centre of mass, in its frame. Unset, it is estimated."""
    payload_kg: float = Field(default=0.0, ge=0, le=10)
    """The camera's mass."""
    payload_centre_m: Vector3 = [0.0, 0.0, 0.0]
    """The camera's centre of mass in the last link's frame."""
    inertia_kg_m2: list[Positive]
    """The smallest inertia each joint sees, drive included. Plain feedback takes its gains from it."""
    friction_nm: list[NonNegative] | None = None
    """Each joint's dry friction, for the simulator. Unset, that of a typical drive."""
    backlash_rad: list[Annotated[float, Field(ge=0, le=0.2)]] | None = None
    """Each joint's whole free play, likewise."""
    servo_lag_ms: list[Annotated[float, Field(ge=SERVO_LAGS_MS[0], le=SERVO_LAGS_MS[1])]] | None = None
    """How long a joint that takes speeds needs to reach 63% of a step. Unset, 30."""
    servo_kp_nm_rad: list[Positive]
    """Stiffness when holding, unfolding and parking. It is lowered to suit a link delay."""
    servo_kd_nm_s_rad: list[Positive]
    """Damping, likewise."""

    rest_rad: Pose
    """Where the mechanism rests unpowered, and where `gazed home` expects it."""
    path_rad: list[Pose] = Field(default=[], max_length=MAX_PATH_POSES)
    """Poses passed on the way from rest to ready; parking passes them in reverse."""
    ready_rad: Pose
    """Where tracking starts."""
    move_speed_rad_s: float = Field(default=0.5, gt=0, le=2)
    """Peak joint speed when unfolding and parking."""

    position_min_rad: Limits
    """Lower limits, or `-inf` for an endless joint. From beyond a limit only inward motion is allowed."""
    position_max_rad: Limits
    """Upper limits, or `inf`."""
    speed_limit_rad_s: list[Positive]
    """A joint faster than this is a fault."""
    torque_limit_nm: list[Positive]
    """Commands are clamped to this."""
    torque_rate_limit_nm_s: list[Positive]
    """And their change to this."""
    sustained_torque_nm: list[NonNegative]
    """More than this for long is a fault."""
    breakaway_nm: list[Positive] | None = None
    """A change of torque that surely turns the encoder: over twice the friction. Unset, the torque limit."""

    @property
    def joints(self) -> int:
        return len(self.dh_a_m)

    @property
    def zeros_rad(self) -> list[float]:
        return [math.radians(theta) for theta in self.dh_theta_deg or [0.0] * self.joints]

    @property
    def servo_lags_s(self) -> list[float]:
        return [ms / 1e3 for ms in self.servo_lag_ms or [SERVO_LAG_MS] * self.joints]

    @property
    def camera_mount_rpy_deg(self) -> list[float]:
        """`camera_rpy_deg` with the trim applied. Everything that places the camera reads this."""
        if not any(self.camera_trim_deg):
            return self.camera_rpy_deg
        import numpy as np  # Slow to import, and few rigs have a trim.

        def turn(rotvec_deg: Sequence[float]) -> Any:
            K, angle_rad = np.cross(np.eye(3), np.radians(rotvec_deg)), math.radians(math.hypot(*rotvec_deg))
            return (
                np.eye(3) + np.sinc(angle_rad / math.pi) * K + np.sinc(angle_rad / math.tau) ** 2 / 2 * K @ K
            )

        roll, pitch, yaw = map(turn, np.diag(self.camera_rpy_deg).tolist())
        R = yaw @ pitch @ roll @ turn(self.camera_trim_deg)
        yaw_deg = math.degrees(math.atan2(R[1, 0], R[0, 0]))  # At a pitch of 90° any yaw will do.
        R = turn([0.0, 0.0, -yaw_deg]) @ R
        return [
            math.degrees(math.atan2(-R[1, 2], R[1, 1])),
            math.degrees(math.atan2(-R[2, 0], R[0, 0])),
            yaw_deg,
        ]

    @property
    def endless(self) -> list[bool]:
        """For each joint, whether angles that are whole turns apart are the same to it."""
        limits = zip(self.position_min_rad, self.position_max_rad, strict=True)
        return [high - low == 2 * ENDLESS_RAD for low, high in limits]

    @property
    def carrier_axes(self) -> slice:
        return slice(0, self.joints - self.head_axes)

    @property
    def head(self) -> slice:
        return slice(self.joints - self.head_axes, self.joints)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        not_per_joint = ("path_rad", "base_", "camera_", "payload_")
        lists = {k: v for k, v in self if isinstance(v, list) and not k.startswith(not_per_joint)}
        path = {f"path_rad[{i}]": pose for i, pose in enumerate(self.path_rad)}
        for key, values in (lists | path).items():
            if len(values) != self.joints:
                raise ValueError(f"{key} has {len(values)} entries; give {self.joints}, one for each joint")
        if self.head_axes > self.joints:
            raise ValueError(f"head_axes must be at most {self.joints}, the number of joints")
        if self.carrier == "sway" and len(self.sway.rms_rad) != self.joints - self.head_axes:
            raise ValueError(
                f"sway.rms_rad needs {self.joints - self.head_axes} entries, one per carrier joint"
            )
        for joint, (low, high) in enumerate(zip(self.position_min_rad, self.position_max_rad, strict=True)):
            if low >= high:
                raise ValueError(f"position_min_rad[{joint}] must be below position_max_rad[{joint}]")
            for key, pose in ({"ready_rad": self.ready_rad} | path).items():
                if not low <= pose[joint] <= high:
                    raise ValueError(f"{key}[{joint}] must lie within that joint's limits, {low} to {high}")
        return self

    @model_validator(mode="after")
    def _plausible(self, info: ValidationInfo) -> Self:
        if info.context == RECORDED:
            return self
        path = {f"path_rad[{i}]": pose for i, pose in enumerate(self.path_rad)}
        for joint, (low, high) in enumerate(zip(self.position_min_rad, self.position_max_rad, strict=True)):
            for key, pose in ({"rest_rad": self.rest_rad, "ready_rad": self.ready_rad} | path).items():
                if abs(pose[joint]) > math.tau + MAX_REST_BEYOND_RAD:
                    raise ValueError(f"{key}[{joint}] is more than a whole turn; give radians, not degrees")
            if not low - MAX_REST_BEYOND_RAD <= self.rest_rad[joint] <= high + MAX_REST_BEYOND_RAD:
                raise ValueError(
                    f"rest_rad[{joint}] lies more than {MAX_REST_BEYOND_RAD} rad outside that joint's "
                    f"limits, {low} to {high}; give both in radians from the same zero"
                )
        self._check_aims()
        return self

    def _check_aims(self) -> None:
        """Each axis that is not parallel to the next, or to the camera's, gives the aim a freedom."""
        roll, pitch, yaw = map(math.radians, self.camera_mount_rpy_deg)
        ahead_y = math.sin(yaw) * math.sin(pitch) * math.cos(roll) - math.cos(yaw) * math.sin(roll)
        ahead_z = math.cos(pitch) * math.cos(roll)
        cosines = [math.cos(math.radians(alpha)) for alpha in self.dh_alpha_deg]
        cosines[-1] = cosines[-1] * ahead_z + math.sin(math.radians(self.dh_alpha_deg[-1])) * ahead_y
        idle = [j + 1 for j in range(self.joints)[self.head] if abs(cosines[j]) > math.cos(PARALLEL_RAD)]
        if self.head_axes - len(idle) < min(self.head_axes, 2):
            reasons = [
                f"the camera looks along joint {j}, which only rolls it (see camera_rpy_deg)"
                if j == self.joints
                else f"joints {j} and {j + 1} are parallel (see dh_alpha_deg)"
                for j in idle
            ]
            raise ValueError(
                f"this head cannot aim: {', and '.join(reasons)}. Correct that, or change head_axes"
            )
