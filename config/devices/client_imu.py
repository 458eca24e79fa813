"""The section of an IMU whose samples come through the control socket."""

from typing import Literal

from pydantic import Field

from .imu import ImuSection


class ClientImuSection(ImuSection):
    driver: Literal["client"]
    stale_after_ms: float = Field(default=100.0, ge=1, le=5000)
    """The attitude counts as lost when nothing has arrived for this long. An older sample is refused."""
