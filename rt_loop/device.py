"""What the loop needs of a driver."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from enum import IntEnum

from ..config.errors import Refusal
from .compiler import Floats


class Link(IntEnum):
    CONNECTING = 0
    """Not usable yet, or not any more. `read` keeps trying, and never powers anything."""
    READY = 1
    """Samples flow and no motor is driven."""
    POWERED = 2
    """The motors obey `write`."""


class Device(ABC):
    """A sensor, or a set of motors with their encoders.

    A constructor checks its settings (raising InputError) and opens nothing. Every method returns well
    within a tick: slow procedures advance one step on each `read`. Samples go straight into the tick
    record, stamped with their capture time, and `heard_s` says when the last whole one arrived.

    `read` and `write` raise DeviceError when the device faults or goes away, having first moved `link`
    to what is then true. A single lost or damaged frame is no error: the loop judges staleness.
    """

    link = Link.CONNECTING
    heard_s = float("-inf")
    zeroed = True
    """False while positions lack their zero. Nothing arms until `home` has given one."""
    note = "connecting"
    """For the operator: what the device is, or what it is waiting for."""
    bad_frames = 0
    reports_load = False
    """It fills `load_nm` for joints that take speeds. Otherwise that is inferred from their motion."""
    coupling: Floats | None = None
    """J in motor angles = J · joint angles, where one motor turns several joints."""

    @abstractmethod
    def read(self, now_s: float) -> None: ...

    def constrain(self, effort: Floats) -> None:  # noqa: B027
        """Reduces its axes' `effort`, in place, to what the device may be sent."""

    def write(self, now_s: float, effort: Floats) -> None:  # noqa: B027
        """Called every tick. Sends no drive unless POWERED."""

    def power_on(self) -> None:  # noqa: B027
        """Starts the way from READY to POWERED, with zero effort and the device's watchdog set."""

    def power_off(self) -> None:  # noqa: B027
        """Cuts the drive by the next `write`, and cancels `power_on`. Safe in any state; never raises."""

    def home(self) -> None:
        """Takes the present pose as the rest pose. Only called while READY."""
        raise Refusal("This device needs no zeroing.")

    def doubt_zero(self) -> None:  # noqa: B027
        """An encoder has miscounted. A device that `home` zeroes needs that again."""

    @abstractmethod
    def close(self) -> None:
        """Leaves the device undriven and releases the link. Never raises."""


def unready(devices: Mapping[str, Device]) -> str | None:
    """Why the first of them, by role, cannot be armed. A camera may come later."""
    for role, device in devices.items():
        if role != "camera" and device.link == Link.CONNECTING:
            return f"devices.{role} is not ready: {device.note}"
        if not device.zeroed:
            return f"devices.{role} has no zero. Put the robot in its rest pose and run `gazed home`."
    return None


def require_zeroable(joints: Device | None, is_powered: bool) -> Device:
    if joints is None:
        raise Refusal("This rig needs no zeroing.")
    if is_powered:
        raise Refusal("The motors are powered. Run `gazed disarm` first.")
    if joints.link != Link.READY:
        raise Refusal(f"devices.joints is not ready: {joints.note}")
    return joints
