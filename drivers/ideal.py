"""Joints and an IMU with no flaws, which exist only in the simulator. They stand in for a plugin's devices.

The host sends lines: its time to ask for a sample, its time and the efforts to drive, or `off`.
A reply starts with the time of its arrival on the host's clock.
"""

import contextlib
from abc import abstractmethod

from ..config.devices.plugin import IdealOptions, PluginSection
from ..config.errors import InputError
from ..rt_loop.compiler import Floats
from ..rt_loop.device import Link
from ..rt_loop.faults import Cause, DeviceError
from .budget import give_up_after_s
from .context import DriverContext
from .session import SessionDevice, Steps
from .slip import with_slip


def build_ideal(section: PluginSection, context: DriverContext) -> SessionDevice:
    if not (section.link and section.link.is_virtual and context.role != "wheels"):
        raise InputError(
            f"devices.{context.role}: only the simulator has an ideal device. Name a real driver."
        )
    return with_slip(IdealImu if context.role == "imu" else IdealJoints, context)(section, context)


class _Ideal(SessionDevice):
    def __init__(self, section: PluginSection, context: DriverContext) -> None:
        self._section, self._context, self._port = section, context, None
        self._options = IdealOptions(**section.options)
        self.period_s = context.rig.loop.period_s

    @abstractmethod
    def take(self, numbers: list[float]) -> None:
        """Raises ValueError on a damaged reply."""

    def tell(self, *efforts: float) -> None:
        assert self._port
        self._port.write(" ".join(map(repr, (float(self.now_s), *efforts))).encode() + b"\n")

    def session(self) -> Steps[None]:
        self._port = port = self._context.ports.open_serial(self._section.link)  # pyright: ignore[reportArgumentType]
        opened_s, pending = self.now_s, b""
        patience_s = give_up_after_s(self._section) + max(self._section.link_delay_ms) / 1e3
        self.note = f"an ideal device in place of {self._options.replaces}"
        while self.silent_s(max(self.heard_s, opened_s)) < patience_s:
            self.tell()
            *lines, pending = (pending + port.read()).split(b"\n")
            for line in lines:
                with contextlib.suppress(ValueError):
                    self.take(list(map(float, line.split())))
            if self.heard_s >= opened_s:
                self.link = Link.POWERED if self.wants_power else Link.READY
            yield
        raise DeviceError("the simulator does not answer. Start it again.", Cause.FEEDBACK_LOST)

    def hang_up(self) -> None:
        if self._port:
            with contextlib.suppress(DeviceError):
                self._port.write(b"off\n")
            self._port.close()
        self._port = None


class IdealJoints(_Ideal):
    def __init__(self, section: PluginSection, context: DriverContext) -> None:
        super().__init__(section, context)
        self._position_rad, self._captured_s = map(context.per_axis, ("position_rad", "captured_s"))
        self._delays_s = context.rig.link_delays_s()[context.rig.joint_axes]
        self._heard_s = [self.heard_s] * len(self._delays_s)
        context.per_axis("resolution_rad")[:] = self._options.resolution_rad

    def take(self, numbers: list[float]) -> None:
        arrived_s, index, angle_rad, has_timed_out = numbers
        if has_timed_out and self.link == Link.POWERED:
            raise DeviceError("the watchdog has cut the motors. Reset, and arm again.")
        j = range(len(self._delays_s)).index(int(index))
        captured_s = min(arrived_s - self._delays_s[j], self.now_s)
        if captured_s > self._captured_s[j]:
            self._position_rad[j], self._captured_s[j] = angle_rad, captured_s
            self._heard_s[j] = self.now_s
            self.heard_s = min(self._heard_s)

    def send(self, effort: Floats) -> None:
        assert self._port
        if self.wants_power and self.link == Link.POWERED:
            self.tell(*effort.tolist())
        else:
            self._port.write(b"off\n")


class IdealImu(_Ideal):
    def take(self, numbers: list[float]) -> None:
        arrived_s, w, x, y, z, p, q, r, ax, ay, az = numbers
        ticks = self._context.ticks
        ticks["imu_captured_s"] = min(arrived_s - self._section.link_delay_ms[0] / 1e3, self.now_s)
        ticks["imu_attitude"], ticks["imu_rate_rad_s"] = (x, y, z, w), (p, q, r)
        ticks["imu_acceleration_m_s2"], self.heard_s = (ax, ay, az), self.now_s
