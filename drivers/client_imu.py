"""An IMU that another program reads. Its samples are ordinary inputs of the tick, so they replay."""

from collections.abc import Sequence

from ..config.devices.client_imu import ClientImuSection
from ..config.errors import Refusal
from ..rt_loop.device import Device, Link
from .context import DriverContext

CLOCKS_AGREE_S = 0.005
_WAITING = "no samples come from `Client.feed_imu` or the ROS bridge"


class ClientImu(Device):
    note = _WAITING

    def __init__(self, section: ClientImuSection, context: DriverContext) -> None:
        self._clock, self._stale_s = context.clock, section.stale_after_ms / 1e3
        self._delay_s, ticks = section.link_delay_ms[0] / 1e3, context.ticks
        self._captured_s, self._attitude = ticks["imu_captured_s"], ticks["imu_attitude"][0]
        self._rate_rad_s, self._force_m_s2 = ticks["imu_rate_rad_s"][0], ticks["imu_acceleration_m_s2"][0]

    def take(
        self,
        captured_s: float,
        attitude_xyzw: Sequence[float],
        rate_rad_s: Sequence[float],
        acceleration_m_s2: Sequence[float],
    ) -> None:
        """Between two ticks. The numbers are finite and in range."""
        now_s = self._clock.now()
        if not -CLOCKS_AGREE_S <= (age_s := now_s - captured_s) <= self._stale_s:
            self.bad_frames += 1
            raise Refusal(
                f"That sample's age is {age_s:.3g} s, and must be 0 to {self._stale_s:g} s. "
                "Give its capture time by the robot's clock, or raise devices.imu.stale_after_ms."
            )
        if (captured_s := captured_s - self._delay_s) <= self._captured_s[0]:
            self.bad_frames += 1
            raise Refusal("That sample is no newer than the last. Send samples in order, from one source.")
        self._captured_s[0], self._attitude[:] = captured_s, attitude_xyzw
        self._rate_rad_s[:], self._force_m_s2[:] = rate_rad_s, acceleration_m_s2
        self.heard_s, self.link, self.note = now_s, Link.READY, "fed by a client"

    def read(self, now_s: float) -> None:
        if now_s - self.heard_s > self._stale_s:
            self.link, self.note = Link.CONNECTING, _WAITING

    def close(self) -> None:
        self.link = Link.CONNECTING
