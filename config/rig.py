"""A whole rig file."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from .base import MAX_AXES, MAX_DELAY_MS, CanLink, DeviceSection, Section, SerialLink
from .chassis import Chassis
from .daemon import DaemonSection
from .devices.camera import CameraSection
from .devices.client_imu import ClientImuSection
from .devices.dynamixel import DynamixelSection
from .devices.odrive import OdriveSection
from .devices.plugin import ImuPluginSection, JointsPluginSection, PluginSection
from .devices.roboclaw import RoboclawSection
from .devices.vn100 import Vn100Section
from .devices.wam import WamSection
from .dock import Dock
from .drive import Drive
from .gaze import Gaze
from .gaze_laws import BUILT_IN, BUILT_IN_FOR_SPEEDS
from .lens import Lens
from .loop import LoopSection
from .mechanism import Mechanism
from .recording import Recording

ByDriver = Field(discriminator="driver")
JointsSection = WamSection | OdriveSection | DynamixelSection | JointsPluginSection
WHEELS = 2
COMMANDED_SPEED_SHARE = 0.75
"""Of a joint's speed limit. The rest is room for its servo to overshoot."""


class Devices(Section):
    """Each key is a role, and `driver` says what fills it."""

    joints: Annotated[JointsSection, ByDriver] | None = None
    wheels: Annotated[RoboclawSection | PluginSection, ByDriver] | None = None
    imu: Annotated[Vn100Section | ClientImuSection | ImuPluginSection, ByDriver] | None = None
    camera: CameraSection | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _driver_in_any_case(cls, section: object) -> object:
        if isinstance(section, dict) and isinstance(section.get("driver"), str):
            return section | {"driver": section["driver"].lower()}
        return section

    def present(self) -> Iterator[tuple[str, DeviceSection]]:
        return ((role, section) for role, section in self if section is not None)

    def links(self) -> dict[str, CanLink | SerialLink]:
        found = {role: getattr(section, "link", None) for role, section in self.present()}
        return {role: link for role, link in found.items() if link is not None}


class Rig(Section):
    format: Literal[1] = 1
    """Version of this file's format."""
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")
    """Names this machine's weights and recordings: letters, digits, `_`, `.` and `-`."""
    simulated: bool = False
    """Written by `gazed sim`. Such a rig may arm without real-time priority, on virtual links only."""
    loop: LoopSection = LoopSection()
    devices: Devices
    mechanism: Mechanism | None = None
    gaze: Gaze = Gaze()
    lens: Lens = Lens()
    chassis: Chassis | None = None
    drive: Drive = Drive()
    dock: Dock = Dock()
    daemon: DaemonSection = DaemonSection()
    recording: Recording = Recording()

    @property
    def joint_axes(self) -> slice:
        """Joints come first in every per-axis array, then wheels."""
        return slice(0, self.mechanism.joints if self.mechanism else 0)

    @property
    def wheel_axes(self) -> slice:
        first = self.joint_axes.stop
        return slice(first, first + (WHEELS if self.chassis else 0))

    @property
    def axes(self) -> int:
        return self.wheel_axes.stop

    @property
    def takes_speeds(self) -> bool:
        """The joints close their own speed loops, so their command and effort are in rad/s."""
        return getattr(self.devices.joints, "command", None) == "speed"

    @property
    def joint_effort_unit(self) -> str:
        return "rad/s" if self.takes_speeds else "N·m"

    @property
    def joint_effort_limits(self) -> list[float]:
        assert self.mechanism
        if self.takes_speeds:
            return [COMMANDED_SPEED_SHARE * rad_s for rad_s in self.mechanism.speed_limit_rad_s]
        return self.mechanism.torque_limit_nm

    @property
    def joint_effort_rate_limits(self) -> list[float]:
        """A speed changes no faster than the torque limit could change it."""
        assert self.mechanism
        if self.takes_speeds:
            pairs = zip(self.mechanism.torque_limit_nm, self.mechanism.inertia_kg_m2, strict=True)
            return [nm / kg_m2 for nm, kg_m2 in pairs]
        return self.mechanism.torque_rate_limit_nm_s

    def axes_of(self, role: str) -> slice:
        return {"joints": self.joint_axes, "wheels": self.wheel_axes}.get(role, slice(0, 0))

    def axis_name(self, index: int) -> str:
        wheel = index - self.wheel_axes.start
        return f"joint {index + 1}" if wheel < 0 else ("the right wheel", "the left wheel")[wheel]

    def link_delays_s(self) -> list[float]:
        """The real delay of each axis's feedback."""
        delays_s: list[float] = []
        for role, section in self.devices.present():
            axes, given = self.axes_of(role), section.link_delay_ms
            delays_s += [given[i % len(given)] / 1e3 for i in range(axes.stop - axes.start)]
        return delays_s

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for role, body in (("joints", "mechanism"), ("wheels", "chassis")):
            if (getattr(self.devices, role) is None) != (getattr(self, body) is None):
                raise ValueError(f"[devices.{role}] and [{body}] go together: give both or neither")
        if not 0 < self.axes <= MAX_AXES:
            raise ValueError(f"a rig has 1 to {MAX_AXES} axes, from [devices.joints] and [devices.wheels]")
        for role, section in self.devices.present():
            axes = self.axes_of(role)
            if len(section.link_delay_ms) not in (1, axes.stop - axes.start):
                raise ValueError(f"devices.{role}.link_delay_ms takes one value, or one for each axis")
            if section.stale_after_ms < 2e3 * self.loop.period_s:
                raise ValueError(
                    f"devices.{role}.stale_after_ms must span two ticks, {2e3 * self.loop.period_s:g} ms"
                )
        if 1e3 * max(self.link_delays_s()) + self.loop.inject_delay_ms > MAX_DELAY_MS:
            raise ValueError(f"link_delay_ms plus loop.inject_delay_ms must be at most {MAX_DELAY_MS:g}")
        real = [role for role, link in self.devices.links().items() if not link.is_virtual]
        if self.simulated and real:
            raise ValueError(f"simulated is true, but devices.{real[0]}.link is a real one; remove simulated")
        return self

    @model_validator(mode="after")
    def _suits_its_command(self) -> Self:
        if self.takes_speeds and self.mechanism:
            if self.mechanism.carrier == "float":
                raise ValueError(
                    "joints that take speeds cannot float; set mechanism.carrier to hold or sway"
                )
            if self.gaze.law in BUILT_IN.keys() - BUILT_IN_FOR_SPEEDS.keys():
                raise ValueError(
                    f"gaze.law {self.gaze.law} commands torques, and these joints take speeds; "
                    f"choose from {', '.join(BUILT_IN_FOR_SPEEDS)}"
                )
        return self
