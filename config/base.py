"""What every section of the rig file is built from."""

import ipaddress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MAX_AXES = 8
MAX_DELAY_MS = 250.0


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def live(*args: Any, **kwargs: Any) -> Any:
    """A `Field` that `gazed set` may change while the loop runs."""
    return Field(*args, json_schema_extra={"live": True}, **kwargs)


def _one_or_many(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


# Names from a fixed list may be typed in any case: Annotated[Literal[...], AnyCase].
AnyCase = BeforeValidator(_lower)
Positive = Annotated[float, Field(gt=0, le=1e6)]
NonNegative = Annotated[float, Field(ge=0, le=1e6)]
Angle = Annotated[float, Field(ge=-100, le=100)]
Vector3 = Annotated[list[Annotated[float, Field(ge=-1e6, le=1e6)]], Field(min_length=3, max_length=3)]
Delay = Annotated[float, Field(ge=0, le=MAX_DELAY_MS)]
Delays = Annotated[list[Delay], Field(min_length=1, max_length=MAX_AXES), BeforeValidator(_one_or_many)]


class CanLink(Section):
    interface: Annotated[Literal["socketcan", "socketcand", "slcan", "pcan", "unix"], AnyCase] = "socketcan"
    """python-can interface, or `unix`, the simulator's stand-in for SocketCAN."""
    channel: str = Field(default="can0", min_length=1, max_length=256)
    """Network interface, or the adapter's serial port for slcan."""
    bitrate_bit_s: int = Field(default=1_000_000, ge=10_000, le=1_000_000)
    """Bit rate of the bus. SocketCAN takes it from the network interface."""
    host: str = Field(default="127.0.0.1", max_length=64)
    """socketcand only: the server's address."""
    port: int = Field(default=29536, ge=1, le=65535)
    """socketcand only: the server's port."""

    @property
    def address(self) -> str:
        """Equal for two links exactly when they reach the same bus."""
        if self.interface == "socketcand":
            return f"{self.host}:{self.port}/{self.channel}"
        return self.channel

    @property
    def is_virtual(self) -> bool:
        if self.interface != "socketcand":
            return self.interface == "unix" or self.channel.startswith(("vcan", "/dev/pts/"))
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return False


class SerialLink(Section):
    port: str = Field(min_length=1, max_length=256)
    """A stable device name, such as one under /dev/serial/by-id."""
    baud: int = Field(default=115_200, ge=2400, le=4_500_000)
    """Line speed."""

    @property
    def address(self) -> str:
        return self.port

    @property
    def is_virtual(self) -> bool:
        return self.port.startswith("/dev/pts/")


class DeviceSection(Section):
    """Subclasses add `driver`, a Literal that selects them, and `link` if they have a wire."""

    link_delay_ms: Delays = [0.0]
    """Real delay from capture to arrival: one value, or one for each axis."""
    stale_after_ms: float = Field(default=20.0, ge=1, le=5000)
    """Feedback counts as lost when nothing has arrived for this long."""
