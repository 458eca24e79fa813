"""The section of a VectorNav VN-100."""

from typing import Annotated, Literal

from pydantic import Field

from ..base import SerialLink
from .baud import baud_among
from .imu import ImuSection

BAUDS = (9600, 19200, 38400, 57600, 115200, 128000, 230400, 460800, 921600)


class Vn100Section(ImuSection):
    driver: Literal["vn100"]
    link: Annotated[SerialLink, baud_among(BAUDS)]
    rate_hz: Literal[50, 80, 100, 160, 200, 400] = 400
    """Samples a second. 400 needs 460800 baud or more."""
    output_port: Literal[1, 2] = 1
    """Which of the unit's two serial ports the cable is on."""
    stale_after_ms: float = Field(default=50.0, ge=1, le=5000)
    """The attitude counts as lost when nothing has arrived for this long."""
